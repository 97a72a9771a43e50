// The functions of gpuintrin.h that these headers are made of.
#pragma once

extern "C" {
#define __HIP_QUERY(name) __device__ __attribute__((__const__)) unsigned name();
#define __HIP_QUERIES(name) __HIP_QUERY(name##_x) __HIP_QUERY(name##_y) __HIP_QUERY(name##_z)
__HIP_QUERIES(__gpu_thread_id)
__HIP_QUERIES(__gpu_block_id)
__HIP_QUERIES(__gpu_num_threads)
__HIP_QUERIES(__gpu_num_blocks)
__HIP_QUERY(__gpu_lane_id)
#undef __HIP_QUERIES
#undef __HIP_QUERY

__device__ void __gpu_sync_threads();
__device__ void __gpu_thread_suspend();
__device__ bool __gpu_is_ptr_local(void *__pointer);
__device__ bool __gpu_is_ptr_private(void *__pointer);
__device__ unsigned long __gpu_mulhi_u64(unsigned long __a, unsigned long __b);
__device__ long __gpu_mulhi_i64(long __a, long __b);

__device__ unsigned long __gpu_lane_mask();
__device__ void __gpu_sync_lane(unsigned long __mask);
__device__ unsigned long __gpu_ballot(unsigned long __mask, bool __condition);
__device__ unsigned long __gpu_match_any_u32(unsigned long __mask, unsigned __x);
__device__ unsigned long __gpu_match_any_u64(unsigned long __mask, unsigned long __x);

#define __HIP_SHUFFLE(kind)                                                                                            \
  __device__ unsigned __gpu_shuffle_##kind##_u32(unsigned long __mask, unsigned __by, unsigned __x, unsigned __width);
__HIP_SHUFFLE(idx) __HIP_SHUFFLE(up) __HIP_SHUFFLE(down) __HIP_SHUFFLE(xor)
#undef __HIP_SHUFFLE

#define __HIP_REDUCTION(kind) __device__ unsigned __gpu_lane_##kind##_u32(unsigned long __mask, unsigned __x);
__HIP_REDUCTION(add) __HIP_REDUCTION(min) __HIP_REDUCTION(max)
__HIP_REDUCTION(and) __HIP_REDUCTION(or) __HIP_REDUCTION(xor)
#undef __HIP_REDUCTION
}
