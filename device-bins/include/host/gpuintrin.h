/* The interface of clang's gpuintrin.h, for the CPU device. Only `offload cc` can compile it: the
 * names that start with __offload come from the headers in offload/, after it has rewritten the
 * preprocessed source. */

#ifndef __GPUINTRIN_H
#define __GPUINTRIN_H

#include <stdint.h>

/* The rewriter looks for these two words. */
#define __gpu_kernel __offload_kernel_mark
#define __gpu_local __offload_local_mark

#define __gpu_private
#define __gpu_constant
#define __gpu_global
#define __gpu_generic

#define __GPU_X_DIM 0
#define __GPU_Y_DIM 1
#define __GPU_Z_DIM 2

/* Defines NAME_x, NAME_y, NAME_z and NAME(dimension), which is BEYOND for any other dimension. */
#define __OFFLOAD_DIMENSIONS(name, get, beyond)                                                    \
  __OFFLOAD_INLINE uint32_t name##_x(void) { return get(x); }                                      \
  __OFFLOAD_INLINE uint32_t name##_y(void) { return get(y); }                                      \
  __OFFLOAD_INLINE uint32_t name##_z(void) { return get(z); }                                      \
  __OFFLOAD_INLINE uint32_t name(int __dim) {                                                      \
    return __dim == 0 ? name##_x() : __dim == 1 ? name##_y() : __dim == 2 ? name##_z() : beyond;   \
  }
__OFFLOAD_DIMENSIONS(__gpu_num_blocks, __OFFLOAD_GROUPS, 1)
__OFFLOAD_DIMENSIONS(__gpu_block_id, __OFFLOAD_GROUP_ID, 0)
__OFFLOAD_DIMENSIONS(__gpu_num_threads, __OFFLOAD_GROUP_SIZE, 1)
__OFFLOAD_DIMENSIONS(__gpu_thread_id, __OFFLOAD_ITEM_ID, 0)
#undef __OFFLOAD_DIMENSIONS

__OFFLOAD_INLINE uint32_t __gpu_num_lanes(void) { return __OFFLOAD_LANES; }

__OFFLOAD_INLINE uint32_t __gpu_lane_id(void) {
  uint32_t __row = __gpu_thread_id_z() * __gpu_num_threads_y() + __gpu_thread_id_y();
  return (__row * __gpu_num_threads_x() + __gpu_thread_id_x()) % __OFFLOAD_LANES;
}

/* The rewriter turns direct calls into __offload_converge, each with a place of its own. */
__OFFLOAD_INLINE uint64_t __gpu_lane_mask(void) { return __offload_converge(0); }

__OFFLOAD_INLINE uint64_t __gpu_first_lane_id(uint64_t __mask) {
  return __builtin_ffsll(__mask) - 1;
}

__OFFLOAD_INLINE __offload_bool __gpu_is_first_in_lane(uint64_t __mask) {
  return __gpu_lane_id() == __gpu_first_lane_id(__mask);
}

__OFFLOAD_INLINE void __gpu_sync_threads(void) { __offload_barrier(); }

__OFFLOAD_INLINE void __gpu_sync_lane(uint64_t __mask) {
  __offload_exchange(__OFFLOAD_BALLOT, __mask, 0, 0);
}

__OFFLOAD_INLINE uint64_t __gpu_ballot(uint64_t __mask, __offload_bool __x) {
  return __offload_exchange(__OFFLOAD_BALLOT, __mask, __x, 0);
}

__OFFLOAD_INLINE uint32_t __offload_shuffle(uint64_t __mask, uint32_t __source, uint32_t __x) {
  return __offload_exchange(__OFFLOAD_SHUFFLE, __mask, __x, __source);
}

#define __OFFLOAD_LANE_OPERATIONS(suffix, type, kind)                                              \
  __OFFLOAD_INLINE type __offload_exchange_##suffix(int __operation, uint64_t __mask, type __x,    \
                                                    uint32_t __argument) {                         \
    uint64_t __bits = 0;                                                                           \
    __builtin_memcpy(&__bits, &__x, sizeof __x);                                                   \
    __bits = __offload_exchange(__operation, __mask, __bits, __argument);                          \
    __builtin_memcpy(&__x, &__bits, sizeof __x);                                                   \
    return __x;                                                                                    \
  }                                                                                                \
  __OFFLOAD_INLINE type __gpu_read_first_lane_##suffix(uint64_t __mask, type __x) {                \
    return __offload_exchange_##suffix(__OFFLOAD_READ_FIRST, __mask, __x, 0);                      \
  }                                                                                                \
  __OFFLOAD_INLINE type __gpu_lane_sum_##suffix(uint64_t __mask, type __x) {                       \
    return __offload_exchange_##suffix(__OFFLOAD_SUM, __mask, __x, kind);                          \
  }                                                                                                \
  __OFFLOAD_INLINE type __gpu_lane_scan_##suffix(uint64_t __mask, type __x) {                      \
    return __offload_exchange_##suffix(__OFFLOAD_SCAN, __mask, __x, kind);                         \
  }
__OFFLOAD_LANE_OPERATIONS(u32, uint32_t, __OFFLOAD_INTEGER)
__OFFLOAD_LANE_OPERATIONS(u64, uint64_t, __OFFLOAD_INTEGER)
__OFFLOAD_LANE_OPERATIONS(f32, float, __OFFLOAD_FLOAT)
__OFFLOAD_LANE_OPERATIONS(f64, double, __OFFLOAD_DOUBLE)
#undef __OFFLOAD_LANE_OPERATIONS

#include <__offload_portable.h>

#define __OFFLOAD_MATCHES(suffix, type)                                                            \
  __OFFLOAD_INLINE uint64_t __gpu_match_any_##suffix(uint64_t __mask, type __x) {                  \
    return __offload_exchange(__OFFLOAD_MATCH_ANY, __mask, __x, 0);                                \
  }                                                                                                \
  __OFFLOAD_INLINE uint64_t __gpu_match_all_##suffix(uint64_t __mask, type __x) {                  \
    return __offload_exchange(__OFFLOAD_MATCH_ALL, __mask, __x, 0);                                \
  }
__OFFLOAD_MATCHES(u32, uint32_t)
__OFFLOAD_MATCHES(u64, uint64_t)
#undef __OFFLOAD_MATCHES

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_local(void *__ptr) {
  return __offload_holds(__offload_tls_launch->group_memory, __ptr);
}

__OFFLOAD_INLINE __offload_bool __gpu_is_ptr_private(void *__ptr) {
  return __offload_holds(__offload_tls_launch->stack, __ptr) ||
         __offload_holds(__offload_tls_launch->item_stacks, __ptr);
}

__OFFLOAD_INLINE __attribute__((__noreturn__)) void __gpu_exit(void) { __offload_exit(); }

/* Lets the group's other work-items run, so that a loop can wait for them. */
__OFFLOAD_INLINE void __gpu_thread_suspend(void) {
  __offload_exchange(__OFFLOAD_SUSPEND, 0, 0, 0);
}

#endif
