/* The part of gpuintrin.h for Vulkan. prelude.slang defines the functions declared here. */

#ifndef __SPIRVINTRIN_H
#define __SPIRVINTRIN_H

#define __gpu_private
#define __gpu_global
#define __gpu_generic
#define __gpu_constant
#define __gpu_local __attribute__((address_space(3)))

#define __OFFLOAD_PURE __attribute__((__const__, __nothrow__))
#define __OFFLOAD_COLLECTIVE __attribute__((__convergent__, __nothrow__))

#ifdef __cplusplus
extern "C" {
#endif
__OFFLOAD_PURE uint32_t __offload_vk_num_groups(uint32_t __axis);
__OFFLOAD_PURE uint32_t __offload_vk_group_id(uint32_t __axis);
__OFFLOAD_PURE uint32_t __offload_vk_group_size(uint32_t __axis);
__OFFLOAD_PURE uint32_t __offload_vk_item_id(uint32_t __axis);
__OFFLOAD_PURE uint32_t __offload_vk_num_lanes(void);
__OFFLOAD_PURE uint32_t __offload_vk_lane_id(void);
__OFFLOAD_PURE uint32_t __offload_vk_is_shared(uint64_t __address);
__OFFLOAD_PURE uint32_t __offload_vk_is_private(uint64_t __address);
__OFFLOAD_COLLECTIVE uint64_t __offload_vk_ballot(uint32_t __x);
__OFFLOAD_COLLECTIVE uint32_t __offload_vk_shuffle(uint32_t __x, uint32_t __lane);
__OFFLOAD_COLLECTIVE void __offload_vk_sync_group(void);
__OFFLOAD_COLLECTIVE void __offload_vk_sync_lanes(void);
/* These two end the work-item, so the translator writes them itself. */
__attribute__((__nothrow__)) void __offload_vk_exit(void);
__attribute__((__noreturn__, __nothrow__, __cold__)) void
__offload_vk_fail(const char *__expression, const char *__file, uint32_t __line,
                  const char *__function);
#ifdef __cplusplus
}
#endif

/* Vulkan has no trap, so one is reported like a failed assert. */
#define __builtin_trap() __offload_vk_fail("__builtin_trap()", __FILE__, __LINE__, __func__)

#define __OFFLOAD_QUERY(name, value) __OFFLOAD_INLINE uint32_t name(void) { return value; }
#define __OFFLOAD_AXIS(axis, number)                                                               \
  __OFFLOAD_QUERY(__gpu_num_blocks_##axis, __offload_vk_num_groups(number))                        \
  __OFFLOAD_QUERY(__gpu_block_id_##axis, __offload_vk_group_id(number))                            \
  __OFFLOAD_QUERY(__gpu_num_threads_##axis, __offload_vk_group_size(number))                       \
  __OFFLOAD_QUERY(__gpu_thread_id_##axis, __offload_vk_item_id(number))
__OFFLOAD_AXIS(x, 0)
__OFFLOAD_AXIS(y, 1)
__OFFLOAD_AXIS(z, 2)
__OFFLOAD_QUERY(__gpu_num_lanes, __offload_vk_num_lanes())
__OFFLOAD_QUERY(__gpu_lane_id, __offload_vk_lane_id())

__OFFLOAD_INLINE uint64_t __gpu_lane_mask(void) { return __offload_vk_ballot(1); }

__OFFLOAD_INLINE uint64_t __gpu_ballot(uint64_t __mask, __offload_bool __x) {
  return __offload_vk_ballot(__x) & __mask;
}

__OFFLOAD_INLINE uint32_t __offload_read_lane(uint64_t __mask, uint32_t __source, uint32_t __x) {
  return __offload_vk_shuffle(__x, __source);
}

__OFFLOAD_INLINE void __gpu_sync_threads(void) { __offload_vk_sync_group(); }
__OFFLOAD_INLINE void __gpu_sync_lane(uint64_t __mask) { __offload_vk_sync_lanes(); }

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_local(void *__p) {
  return __offload_vk_is_shared((uint64_t)__p);
}

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_private(void *__p) {
  return __offload_vk_is_private((uint64_t)__p);
}

/* On a path that LLVM knows to end here, it drops a store that the other paths overwrite. */
__OFFLOAD_INLINE __attribute__((__noreturn__)) void __gpu_exit(void) {
  for (;;)
    __offload_vk_exit();
}

__OFFLOAD_INLINE void __gpu_thread_suspend(void) {}

#endif
