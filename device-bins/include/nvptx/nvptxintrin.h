/* The part of gpuintrin.h for NVIDIA GPUs. */

#ifndef __NVPTXINTRIN_H
#define __NVPTXINTRIN_H

#define __gpu_generic __attribute__((__address_space__(0)))
#define __gpu_global __attribute__((__address_space__(1)))
#define __gpu_local __attribute__((__address_space__(3)))
#define __gpu_constant __attribute__((__address_space__(4)))
#define __gpu_private __attribute__((__address_space__(5)))

#define __OFFLOAD_KERNEL __nvptx_kernel__

#define __OFFLOAD_REGISTER(name, register)                                                         \
  __OFFLOAD_INLINE uint32_t name(void) { return (uint32_t)__nvvm_read_ptx_sreg_##register(); }
#define __OFFLOAD_AXIS(axis)                                                                       \
  __OFFLOAD_REGISTER(__gpu_num_blocks_##axis, nctaid_##axis)                                       \
  __OFFLOAD_REGISTER(__gpu_block_id_##axis, ctaid_##axis)                                          \
  __OFFLOAD_REGISTER(__gpu_num_threads_##axis, ntid_##axis)                                        \
  __OFFLOAD_REGISTER(__gpu_thread_id_##axis, tid_##axis)
__OFFLOAD_AXIS(x)
__OFFLOAD_AXIS(y)
__OFFLOAD_AXIS(z)
__OFFLOAD_REGISTER(__gpu_lane_id, laneid)

__OFFLOAD_INLINE uint32_t __gpu_num_lanes(void) { return 32; }
__OFFLOAD_INLINE uint64_t __gpu_lane_mask(void) { return __nvvm_activemask(); }

/* The instruction may also report lanes that execute it at the same time with another mask. */
__OFFLOAD_INLINE uint64_t __gpu_ballot(uint64_t __mask, __offload_bool __x) {
  return __nvvm_vote_ballot_sync((uint32_t)__mask, __x) & (uint32_t)__mask;
}

__OFFLOAD_INLINE uint32_t __offload_read_lane(uint64_t __mask, uint32_t __source, uint32_t __x) {
  return (uint32_t)__nvvm_shfl_sync_idx_i32((uint32_t)__mask, (int)__x, (int)__source, 31);
}

#if __CUDA_ARCH__ >= 700
#define __offload_match_any_u32 __nvvm_match_any_sync_i32
#define __offload_match_any_u64 __nvvm_match_any_sync_i64
#define __OFFLOAD_MATCH_ANY(t, mask, x)                                                            \
  (__offload_match_any##t((uint32_t)(mask), x) & (uint32_t)(mask))
#endif

__OFFLOAD_INLINE void __gpu_sync_threads(void) { __syncthreads(); }
__OFFLOAD_INLINE void __gpu_sync_lane(uint64_t __mask) { __nvvm_bar_warp_sync((uint32_t)__mask); }

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_local(void *__p) {
  return __nvvm_isspacep_shared(__p);
}

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_private(void *__p) {
  return __nvvm_isspacep_local(__p);
}

/* On a path that LLVM knows to end here, it drops a store that the other paths overwrite. */
__OFFLOAD_INLINE __attribute__((__noreturn__)) void __gpu_exit(void) {
  for (;;)
    __asm__ __volatile__("exit;" ::: "memory");
}

__OFFLOAD_INLINE void __gpu_thread_suspend(void) {
#if __CUDA_ARCH__ >= 700
  __asm__ __volatile__("nanosleep.u32 64;" : : : "memory");
#endif
}

#endif
