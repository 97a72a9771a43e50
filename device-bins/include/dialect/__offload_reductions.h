/* Reductions and scans over any set of lanes, under the names that clang 23 gave them.
 *
 * Each step joins pairs of neighbouring blocks of 1, 2, 4... lanes. A lane reads one lane of the
 * other block, which holds that block's total. Choosing it among those that take part is all that
 * holes in the mask need, and a block without any is passed over, so no neutral element is used. */

#ifndef __OFFLOAD_REDUCTIONS_H
#define __OFFLOAD_REDUCTIONS_H

/* Places in a block of `size` lanes. If it is empty they give some place in it. */
__OFFLOAD_INLINE uint32_t __offload_lowest(uint32_t __block, uint32_t __size) {
  return (uint32_t)__builtin_ctz(__block | 1u << (__size - 1));
}

__OFFLOAD_INLINE uint32_t __offload_highest(uint32_t __block, uint32_t __size) {
  return (31 - (uint32_t)__builtin_clz(__block | 1)) & (__size - 1);
}

/* Combines each lane's value with those of the lanes in `wanted`. `holder` picks the lane that has
 * a block's total. */
#define __OFFLOAD_COMBINE(name, T, shuffle, combine, wanted, holder)                               \
  __OFFLOAD_INLINE T name(uint64_t __mask, T __x) {                                                \
    uint64_t __lanes = __gpu_ballot(__mask, 1) & (wanted);                                         \
    for (uint32_t __step = 1; __step < __gpu_num_lanes(); __step *= 2) {                           \
      uint32_t __first = (__gpu_lane_id() ^ __step) & -__step;                                     \
      uint32_t __others = __offload_lanes_from(__lanes, __first) & ~0u >> (32 - __step);           \
      T __y = shuffle(__mask, __first + holder(__others, __step), __x);                            \
      T __both = combine(__x, __y);                                                                \
      __x = __others ? __both : __x;                                                               \
    }                                                                                              \
    return __x;                                                                                    \
  }
#define __OFFLOAD_REDUCE(name, T, shuffle, combine)                                                \
  __OFFLOAD_COMBINE(name, T, shuffle, combine, ~0ull, __offload_lowest)
#define __OFFLOAD_PREFIX_SCAN(name, T, shuffle, combine)                                           \
  __OFFLOAD_COMBINE(name, T, shuffle, combine, ~(~0ull << __gpu_lane_id()), __offload_highest)
#define __OFFLOAD_SUFFIX_SCAN(name, T, shuffle, combine)                                           \
  __OFFLOAD_COMBINE(name, T, shuffle, combine, ~0ull << __gpu_lane_id(), __offload_lowest)

#define __OFFLOAD_LANE_ADD(a, b) ((a) + (b))
#define __OFFLOAD_LANE_AND(a, b) ((a) & (b))
#define __OFFLOAD_LANE_OR(a, b) ((a) | (b))
#define __OFFLOAD_LANE_XOR(a, b) ((a) ^ (b))
/* These pass over a NaN. */
#define __OFFLOAD_LANE_MIN(a, b) ((((b) < (a)) | ((a) != (a))) ? (b) : (a))
#define __OFFLOAD_LANE_MAX(a, b) ((((b) > (a)) | ((a) != (a))) ? (b) : (a))

#define __OFFLOAD_FAMILY(name, T, shuffle, combine)                                                \
  __OFFLOAD_REDUCE(__gpu_lane##name, T, shuffle, combine)                                          \
  __OFFLOAD_PREFIX_SCAN(__gpu_prefix_scan##name, T, shuffle, combine)                              \
  __OFFLOAD_SUFFIX_SCAN(__gpu_suffix_scan##name, T, shuffle, combine)

#define __OFFLOAD_SUMS(T, t)                                                                       \
  __OFFLOAD_INLINE T __gpu_lane_add_##t(uint64_t __mask, T __x) {                                  \
    return __gpu_lane_sum_##t(__mask, __x);                                                        \
  }                                                                                                \
  __OFFLOAD_INLINE T __gpu_prefix_scan_add_##t(uint64_t __mask, T __x) {                           \
    return __gpu_lane_scan_##t(__mask, __x);                                                       \
  }                                                                                                \
  __OFFLOAD_SUFFIX_SCAN(__gpu_suffix_scan_add_##t, T, __offload_shuffle_##t, __OFFLOAD_LANE_ADD)
__OFFLOAD_SUMS(uint32_t, u32)
__OFFLOAD_SUMS(uint64_t, u64)
__OFFLOAD_SUMS(float, f32)
__OFFLOAD_SUMS(double, f64)

#define __OFFLOAD_INTEGER_FAMILIES(T, t)                                                           \
  __OFFLOAD_FAMILY(_and_##t, T, __offload_shuffle_##t, __OFFLOAD_LANE_AND)                         \
  __OFFLOAD_FAMILY(_or_##t, T, __offload_shuffle_##t, __OFFLOAD_LANE_OR)                           \
  __OFFLOAD_FAMILY(_xor_##t, T, __offload_shuffle_##t, __OFFLOAD_LANE_XOR)                         \
  __OFFLOAD_FAMILY(_min_##t, T, __offload_shuffle_##t, __OFFLOAD_LANE_MIN)                         \
  __OFFLOAD_FAMILY(_max_##t, T, __offload_shuffle_##t, __OFFLOAD_LANE_MAX)
__OFFLOAD_INTEGER_FAMILIES(uint32_t, u32)
__OFFLOAD_INTEGER_FAMILIES(uint64_t, u64)

#define __OFFLOAD_FLOAT_FAMILIES(T, t)                                                             \
  __OFFLOAD_FAMILY(_minnum_##t, T, __offload_shuffle_##t, __OFFLOAD_LANE_MIN)                      \
  __OFFLOAD_FAMILY(_maxnum_##t, T, __offload_shuffle_##t, __OFFLOAD_LANE_MAX)
__OFFLOAD_FLOAT_FAMILIES(float, f32)
__OFFLOAD_FLOAT_FAMILIES(double, f64)

#endif
