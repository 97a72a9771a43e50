/* The part of gpuintrin.h for AMD GPUs. The lanes of a wavefront run in lockstep, so those that
 * reach a call are those that execute it. */

#ifndef __AMDGPUINTRIN_H
#define __AMDGPUINTRIN_H

#define __gpu_generic __attribute__((__address_space__(0)))
#define __gpu_global __attribute__((__address_space__(1)))
#define __gpu_local __attribute__((__address_space__(3)))
#define __gpu_constant __attribute__((__address_space__(4)))
#define __gpu_private __attribute__((__address_space__(5)))

#define __OFFLOAD_KERNEL __amdgpu_kernel__

#define __OFFLOAD_QUERY(name, value) __OFFLOAD_INLINE uint32_t name(void) { return value; }
/* A dispatch gives the grid's size in work-items. */
#define __OFFLOAD_AXIS(axis)                                                                       \
  __OFFLOAD_QUERY(__gpu_thread_id_##axis, __builtin_amdgcn_workitem_id_##axis())                   \
  __OFFLOAD_QUERY(__gpu_block_id_##axis, __builtin_amdgcn_workgroup_id_##axis())                   \
  __OFFLOAD_QUERY(__gpu_num_threads_##axis, __builtin_amdgcn_workgroup_size_##axis())              \
  __OFFLOAD_QUERY(__gpu_num_blocks_##axis,                                                         \
                  __builtin_amdgcn_grid_size_##axis() / __gpu_num_threads_##axis())
__OFFLOAD_AXIS(x)
__OFFLOAD_AXIS(y)
__OFFLOAD_AXIS(z)
__OFFLOAD_QUERY(__gpu_num_lanes, __builtin_amdgcn_wavefrontsize())

/* Counts the lanes below the caller's, in each half of the widest wavefront. */
__OFFLOAD_INLINE uint32_t __gpu_lane_id(void) {
  uint32_t __in_lower_half = __builtin_amdgcn_mbcnt_lo(UINT32_MAX, 0);
  return __builtin_amdgcn_mbcnt_hi(UINT32_MAX, __in_lower_half);
}

__OFFLOAD_INLINE uint64_t __gpu_lane_mask(void) { return __builtin_amdgcn_ballot_w64(1); }

__OFFLOAD_INLINE uint64_t __gpu_ballot(uint64_t __mask, __offload_bool __x) {
  return __builtin_amdgcn_ballot_w64(__x) & __mask;
}

/* The instruction addresses the lanes in bytes. */
__OFFLOAD_INLINE uint32_t __offload_read_lane(uint64_t __mask, uint32_t __source, uint32_t __x) {
  return (uint32_t)__builtin_amdgcn_ds_bpermute((int)(4 * __source), (int)__x);
}

/* Without the first fence, a wavefront's stores may still be on their way when the others go on. */
__OFFLOAD_INLINE void __gpu_sync_threads(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}

__OFFLOAD_INLINE void __gpu_sync_lane(uint64_t __mask) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_local(void *__p) {
  return __builtin_amdgcn_is_shared((__gpu_generic void *)__p);
}

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_private(void *__p) {
  return __builtin_amdgcn_is_private((__gpu_generic void *)__p);
}

/* src/amdgpu/exits.rs replaces the calls. */
__attribute__((__nothrow__)) void __offload_end_item(void) __asm__("__offload_end_item");

/* On a path that LLVM knows to end here, it drops a store that the other paths overwrite. */
__OFFLOAD_INLINE __attribute__((__noreturn__)) void __gpu_exit(void) {
  for (;;)
    __offload_end_item();
}

__OFFLOAD_INLINE void __gpu_thread_suspend(void) { __builtin_amdgcn_s_sleep(2); }

#endif
