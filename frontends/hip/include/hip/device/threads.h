// The built-in variables, barriers, fences and clocks.
#pragma once

#define __HIP_COORDINATES(name, query)                                                                                 \
  struct __hip_##name {                                                                                                \
    __declspec(property(get = __x)) unsigned x;                                                                        \
    __declspec(property(get = __y)) unsigned y;                                                                        \
    __declspec(property(get = __z)) unsigned z;                                                                        \
    static __HIP_DEVICE unsigned __x() { return query##_x(); }                                                         \
    static __HIP_DEVICE unsigned __y() { return query##_y(); }                                                         \
    static __HIP_DEVICE unsigned __z() { return query##_z(); }                                                         \
    __HIP_DEVICE operator dim3() const { return dim3(__x(), __y(), __z()); }                                           \
    __HIP_DEVICE operator uint3() const { return uint3(__x(), __y(), __z()); }                                         \
  };                                                                                                                   \
  static constexpr __hip_##name name{};
__HIP_COORDINATES(threadIdx, __gpu_thread_id)
__HIP_COORDINATES(blockIdx, __gpu_block_id)
__HIP_COORDINATES(blockDim, __gpu_num_threads)
__HIP_COORDINATES(gridDim, __gpu_num_blocks)
#undef __HIP_COORDINATES

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#ifdef __OFFLOAD_HIP_LANES__
static constexpr int warpSize = __OFFLOAD_HIP_LANES__;
#else
// One Vulkan image runs on devices of any width. `offload hipcc` makes each use ask the device.
extern const __device__ int warpSize __asm__("__hip_lanes");
#endif

// clang has a built-in function of this name, which is for NVIDIA's GPUs alone.
#define __syncthreads __hip_syncthreads
__HIP_DEVICE void __syncthreads() { __gpu_sync_threads(); }

__HIP_DEVICE int __syncthreads_count(int __condition) {
#ifdef __NVPTX__
  return __nvvm_bar0_popc(__condition);
#else
  // Any thread may have ended, so each one clears it.
  __shared__ int __count;
  __scoped_atomic_store_n(&__count, 0, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  __syncthreads();
  if (__condition) __scoped_atomic_fetch_add(&__count, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  __syncthreads();
  int __total = __count;
  __syncthreads();
  return __total;
#endif
}
__HIP_DEVICE int __syncthreads_or(int __condition) { return __syncthreads_count(__condition) != 0; }
__HIP_DEVICE int __syncthreads_and(int __condition) { return __syncthreads_count(!__condition) == 0; }

// For NVIDIA's GPUs clang would widen every scope to the system.
#ifdef __NVPTX__
#define __HIP_FENCE(scope, level) __nvvm_membar_##level()
#else
#define __HIP_FENCE(scope, level) __scoped_atomic_thread_fence(__ATOMIC_SEQ_CST, __MEMORY_SCOPE_##scope)
#endif
__HIP_DEVICE void __threadfence_block() { __HIP_FENCE(WRKGRP, cta); }
__HIP_DEVICE void __threadfence() { __HIP_FENCE(DEVICE, gl); }
__HIP_DEVICE void __threadfence_system() { __HIP_FENCE(SYSTEM, sys); }
#undef __HIP_FENCE

__HIP_DEVICE __attribute__((__noreturn__)) void __trap() { abort(); }

__HIP_DEVICE long long clock64() { return clock(); }
__HIP_DEVICE long long __clock64() { return clock(); }
__HIP_DEVICE long long __clock() { return clock(); }

#ifdef __OFFLOAD_HIP_CPU__
extern "C" __device__ int clock_gettime(clockid_t, timespec *);
#endif

// It counts at the rate of hipDeviceAttributeWallClockRate.
__HIP_DEVICE long long wall_clock64() {
#if defined(__OFFLOAD_HIP_CPU__)
  timespec __now;
  clock_gettime(CLOCK_MONOTONIC, &__now);
  return __now.tv_sec * 1000000000ll + __now.tv_nsec;
#elif defined(__NVPTX__)
  return __nvvm_read_ptx_sreg_globaltimer();
#else
  return __builtin_readsteadycounter();
#endif
}

// It may return at once, as it may on CUDA.
__HIP_DEVICE void __nanosleep(unsigned) { __gpu_thread_suspend(); }
