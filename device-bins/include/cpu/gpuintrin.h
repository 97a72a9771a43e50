/* The interface of clang's gpuintrin.h, for the CPU device. Only `offload cc` can compile it: the
 * names that start with __offload come from the headers in offload/, after it has rewritten the
 * preprocessed source. */

#ifndef __GPUINTRIN_H
#define __GPUINTRIN_H

#include <stdint.h>

/* The rewriter looks for these three words. */
#define __gpu_kernel __offload_kernel_mark
#define __gpu_local __offload_local_mark
#define __gpu_launch_bounds(most_items, ...) __offload_bounds_mark(most_items)

#define __gpu_private
#define __gpu_constant
#define __gpu_global
#define __gpu_generic

#define __GPU_X_DIM 0
#define __GPU_Y_DIM 1
#define __GPU_Z_DIM 2

/* Defines NAME_x, NAME_y, NAME_z and NAME(dimension), which is BEYOND for any other dimension. */
#define __OFFLOAD_DIMENSIONS(name, get, beyond)                                                    \
  __OFFLOAD_INLINE uint32_t name##_x(void) { return get(0); }                                      \
  __OFFLOAD_INLINE uint32_t name##_y(void) { return get(1); }                                      \
  __OFFLOAD_INLINE uint32_t name##_z(void) { return get(2); }                                      \
  __OFFLOAD_INLINE uint32_t name(int __dim) {                                                      \
    return __dim == 0 ? name##_x() : __dim == 1 ? name##_y() : __dim == 2 ? name##_z() : beyond;   \
  }
__OFFLOAD_DIMENSIONS(__gpu_num_blocks, __offload_groups, 1)
__OFFLOAD_DIMENSIONS(__gpu_block_id, __offload_group_id, 0)
__OFFLOAD_DIMENSIONS(__gpu_num_threads, __offload_group_size, 1)
__OFFLOAD_DIMENSIONS(__gpu_thread_id, __offload_item_id, 0)
#undef __OFFLOAD_DIMENSIONS

__OFFLOAD_INLINE uint32_t __gpu_num_lanes(void) { return __OFFLOAD_LANES; }

__OFFLOAD_INLINE uint32_t __gpu_lane_id(void) { return __offload_lane_id(); }

/* Where work-items run on stacks, `offload cc` gives each call a place of its own. */
__OFFLOAD_INLINE uint64_t __gpu_lane_mask(void) { return __offload_converge(0); }

__OFFLOAD_INLINE void __gpu_sync_threads(void) { __offload_barrier(); }

__OFFLOAD_INLINE void __gpu_sync_lane(uint64_t __mask) { __offload_sync_lanes((uint32_t)__mask); }

__OFFLOAD_INLINE uint64_t __gpu_ballot(uint64_t __mask, __offload_bool __x) {
  return __offload_ballot((uint32_t)__mask, __x);
}

/* Here a lane that does not take part reads as zero anyway. */
#define __offload_shuffle __offload_read_lane

/* In a vector it is cheaper for all lanes to read one lane than for each to read its own. */
#define __OFFLOAD_ADD_IN_TURN(name, T, read, is_wanted)                                            \
  __OFFLOAD_INLINE T name(uint64_t __mask, T __x) {                                                \
    T __total = -(T)0;                                                                             \
    for (uint32_t __rest = __gpu_ballot(__mask, 1); __rest; __rest &= __rest - 1) {                \
      const uint32_t __lane = __builtin_ctz(__rest);                                               \
      const T __term = read(__mask, __lane, __x);                                                  \
      __total = is_wanted ? __total + __term : __total;                                            \
    }                                                                                              \
    return __total;                                                                                \
  }
#define __OFFLOAD_SPARSE_SUM(name, T, read) __OFFLOAD_ADD_IN_TURN(name, T, read, 1)
#define __OFFLOAD_SPARSE_SCAN(name, T, read)                                                       \
  __OFFLOAD_ADD_IN_TURN(name, T, read, __lane <= __gpu_lane_id())

#include <__offload_lanes.h>

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_local(void *__ptr) {
  return __offload_is_shared((__offload_address)__ptr);
}

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_private(void *__ptr) {
  return __offload_is_private((__offload_address)__ptr);
}

__OFFLOAD_INLINE __attribute__((__noreturn__)) void __gpu_exit(void) { __offload_exit(); }

/* Lets the group's other work-items run, so that a loop can wait for them. */
__OFFLOAD_INLINE void __gpu_thread_suspend(void) { __offload_suspend(); }

#endif
