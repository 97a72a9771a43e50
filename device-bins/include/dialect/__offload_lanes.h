/* Lane operations, over a back end's __gpu_ballot and __offload_read_lane. A mask may name lanes
 * that do not exist or have ended, and hardware reads garbage from those, so each operation first
 * asks which lanes take part. */

#ifndef __OFFLOAD_LANES_H
#define __OFFLOAD_LANES_H

__OFFLOAD_INLINE uint64_t __gpu_first_lane_id(uint64_t __mask) {
  return (uint64_t)(__builtin_ffsll((long long)__mask) - 1);
}

__OFFLOAD_INLINE __offload_bool __gpu_is_first_in_lane(uint64_t __mask) {
  return __gpu_lane_id() == __gpu_first_lane_id(__mask);
}

/* The bits of `lanes` from `first` on. A 64-bit shift takes several instructions. */
__OFFLOAD_INLINE uint32_t __offload_lanes_from(uint64_t __lanes, uint32_t __first) {
  return __gpu_num_lanes() > 32 ? (uint32_t)(__lanes >> __first) : (uint32_t)__lanes >> __first;
}

#ifndef __offload_shuffle
__OFFLOAD_INLINE uint32_t __offload_shuffle(uint64_t __mask, uint32_t __source, uint32_t __x) {
  uint32_t __takes_part = __offload_lanes_from(__gpu_ballot(__mask, 1), __source) & 1;
  uint32_t __read = __offload_read_lane(__mask, __source, __x);
  return __takes_part ? __read : 0;
}
#endif

#define __OFFLOAD_DECLARE_SUMS(T, t)                                                               \
  __OFFLOAD_INLINE T __gpu_lane_sum_##t(uint64_t __mask, T __x);                                   \
  __OFFLOAD_INLINE T __gpu_lane_scan_##t(uint64_t __mask, T __x);
__OFFLOAD_DECLARE_SUMS(uint32_t, u32)
__OFFLOAD_DECLARE_SUMS(uint64_t, u64)
__OFFLOAD_DECLARE_SUMS(float, f32)
__OFFLOAD_DECLARE_SUMS(double, f64)

#include <__offload_portable.h>

__OFFLOAD_MOVE_EACH_TYPE(__offload_read_lane, __offload_read_lane)

/* It names a lane even for an empty mask. */
__OFFLOAD_INLINE uint32_t __offload_lowest_lane(uint64_t __lanes) {
  return (uint32_t)__builtin_ctzll(__lanes | 1ull << (__gpu_num_lanes() - 1));
}

__OFFLOAD_INLINE __offload_bool __offload_is_whole_warp(uint64_t __mask) {
  return __gpu_ballot(__mask, 1) == ~0ull >> (64 - __gpu_num_lanes());
}

#ifndef __OFFLOAD_SPARSE_SUM
#define __OFFLOAD_SPARSE_SUM(name, T, read) __OFFLOAD_REDUCE(name, T, read, __OFFLOAD_LANE_ADD)
#define __OFFLOAD_SPARSE_SCAN(name, T, read) __OFFLOAD_PREFIX_SCAN(name, T, read, __OFFLOAD_LANE_ADD)
#endif

/* A whole warp need not search for the lanes to read, and adds in the order that is promised. */
#define __OFFLOAD_LANE_OPERATIONS(T, t)                                                            \
  __OFFLOAD_INLINE T __gpu_read_first_lane_##t(uint64_t __mask, T __x) {                           \
    return __offload_read_lane_##t(__mask, __offload_lowest_lane(__gpu_ballot(__mask, 1)), __x);   \
  }                                                                                                \
  __OFFLOAD_SPARSE_SUM(__offload_sparse_sum_##t, T, __offload_read_lane_##t)                       \
  __OFFLOAD_INLINE T __gpu_lane_sum_##t(uint64_t __mask, T __x) {                                  \
    if (!__offload_is_whole_warp(__mask))                                                          \
      return __offload_sparse_sum_##t(__mask, __x);                                                \
    for (uint32_t __step = 1; __step < __gpu_num_lanes(); __step *= 2)                             \
      __x += __offload_read_lane_##t(~0ull, __gpu_lane_id() ^ __step, __x);                        \
    return __x;                                                                                    \
  }                                                                                                \
  __OFFLOAD_SPARSE_SCAN(__offload_sparse_scan_##t, T, __offload_read_lane_##t)                     \
  __OFFLOAD_INLINE T __gpu_lane_scan_##t(uint64_t __mask, T __x) {                                 \
    if (!__offload_is_whole_warp(__mask))                                                          \
      return __offload_sparse_scan_##t(__mask, __x);                                               \
    for (uint32_t __step = 1; __step < __gpu_num_lanes(); __step *= 2) {                           \
      uint32_t __source = (__gpu_lane_id() - __step) & (__gpu_num_lanes() - 1);                    \
      T __sum = __x + __offload_read_lane_##t(~0ull, __source, __x);                               \
      __x = __gpu_lane_id() >= __step ? __sum : __x;                                               \
    }                                                                                              \
    return __x;                                                                                    \
  }
__OFFLOAD_LANE_OPERATIONS(uint32_t, u32)
__OFFLOAD_LANE_OPERATIONS(uint64_t, u64)
__OFFLOAD_LANE_OPERATIONS(float, f32)
__OFFLOAD_LANE_OPERATIONS(double, f64)

/* The names that end in _impl are clang's for the forms that need no instruction of their own. The
 * search takes a round for each different value, and every lane stays for all rounds. */
#define __OFFLOAD_MATCHES(T, t)                                                                    \
  __OFFLOAD_INLINE uint64_t __gpu_match_any_##t##_impl(uint64_t __mask, T __x) {                   \
    uint64_t __found = 0;                                                                          \
    for (uint64_t __rest = __gpu_ballot(__mask, 1), __alike; __rest; __rest &= ~__alike) {         \
      T __sought = __offload_read_lane_##t(__mask, __offload_lowest_lane(__rest), __x);            \
      __alike = __gpu_ballot(__mask, __x == __sought);                                             \
      __found = __x == __sought ? __alike : __found;                                               \
    }                                                                                              \
    return __found;                                                                                \
  }                                                                                                \
  __OFFLOAD_INLINE uint64_t __gpu_match_all_##t##_impl(uint64_t __mask, T __x) {                   \
    uint64_t __lanes = __gpu_ballot(__mask, 1);                                                    \
    T __first = __offload_read_lane_##t(__mask, __offload_lowest_lane(__lanes), __x);              \
    return __gpu_ballot(__mask, __x != __first) ? 0 : __lanes;                                     \
  }                                                                                                \
  __OFFLOAD_INLINE uint64_t __gpu_match_any_##t(uint64_t __mask, T __x) {                          \
    return __OFFLOAD_MATCH_ANY(_##t, __mask, __x);                                                 \
  }                                                                                                \
  __OFFLOAD_INLINE uint64_t __gpu_match_all_##t(uint64_t __mask, T __x) {                          \
    return __gpu_match_all_##t##_impl(__mask, __x);                                                \
  }
#ifndef __OFFLOAD_MATCH_ANY
#define __OFFLOAD_MATCH_ANY(t, mask, x) __gpu_match_any##t##_impl(mask, x)
#endif
__OFFLOAD_MATCHES(uint32_t, u32)
__OFFLOAD_MATCHES(uint64_t, u64)

#endif
