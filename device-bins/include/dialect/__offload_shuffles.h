/* Every shuffle, in every type. Each works out the lane to read, and calls __offload_shuffle. */

#ifndef __OFFLOAD_SHUFFLES_H
#define __OFFLOAD_SHUFFLES_H

/* Defines NAME_u32, NAME_u64, NAME_f32 and NAME_f64 over an operation that moves 32 bits. */
#define __OFFLOAD_MOVE_EACH_TYPE(name, move)                                                       \
  __OFFLOAD_INLINE uint32_t name##_u32(uint64_t __mask, uint32_t __source, uint32_t __x) {         \
    return move(__mask, __source, __x);                                                            \
  }                                                                                                \
  __OFFLOAD_INLINE uint64_t name##_u64(uint64_t __mask, uint32_t __source, uint64_t __x) {         \
    uint64_t __low = move(__mask, __source, (uint32_t)__x);                                        \
    return (uint64_t)move(__mask, __source, (uint32_t)(__x >> 32)) << 32 | __low;                  \
  }                                                                                                \
  __OFFLOAD_MOVE_BITS(name##_f32, float, name##_u32, uint32_t)                                     \
  __OFFLOAD_MOVE_BITS(name##_f64, double, name##_u64, uint64_t)

#define __OFFLOAD_MOVE_BITS(name, T, move, Bits)                                                   \
  __OFFLOAD_INLINE T name(uint64_t __mask, uint32_t __source, T __x) {                             \
    Bits __bits;                                                                                   \
    __builtin_memcpy(&__bits, &__x, sizeof __x);                                                   \
    __bits = move(__mask, __source, __bits);                                                       \
    __builtin_memcpy(&__x, &__bits, sizeof __x);                                                   \
    return __x;                                                                                    \
  }

__OFFLOAD_MOVE_EACH_TYPE(__offload_shuffle, __offload_shuffle)

/* The last place in a segment of `width` lanes. No segment is wider than the warp. */
__OFFLOAD_INLINE uint32_t __offload_last_place(uint32_t __width) {
  return (__width - 1) & (__gpu_num_lanes() - 1);
}

__OFFLOAD_INLINE uint32_t __offload_source_idx(uint32_t __lane, uint32_t __idx, uint32_t __last) {
  return (__lane & ~__last) | (__idx & __last);
}

__OFFLOAD_INLINE uint32_t __offload_source_up(uint32_t __lane, uint32_t __delta, uint32_t __last) {
  return __lane - (__delta & -(uint32_t)(__delta <= (__lane & __last)));
}

__OFFLOAD_INLINE uint32_t __offload_source_down(uint32_t __lane, uint32_t __delta,
                                                uint32_t __last) {
  return __lane + (__delta & -(uint32_t)(__delta <= (~__lane & __last)));
}

__OFFLOAD_INLINE uint32_t __offload_source_xor(uint32_t __lane, uint32_t __bits, uint32_t __last) {
  return __lane ^ (__bits & -(uint32_t)(__bits <= __last));
}

/* Parts of names are pasted where they first appear, since a source may have macros like `u32`. */
#define __OFFLOAD_SHUFFLE_BY(name, T, shuffle, source)                                             \
  __OFFLOAD_INLINE T name(uint64_t __mask, uint32_t __by, T __x, uint32_t __width) {               \
    return shuffle(__mask, source(__gpu_lane_id(), __by, __offload_last_place(__width)), __x);     \
  }
#define __OFFLOAD_SHUFFLES(T, t)                                                                   \
  __OFFLOAD_SHUFFLE_BY(__gpu_shuffle_idx_##t, T, __offload_shuffle_##t, __offload_source_idx)      \
  __OFFLOAD_SHUFFLE_BY(__gpu_shuffle_up_##t, T, __offload_shuffle_##t, __offload_source_up)        \
  __OFFLOAD_SHUFFLE_BY(__gpu_shuffle_down_##t, T, __offload_shuffle_##t, __offload_source_down)    \
  __OFFLOAD_SHUFFLE_BY(__gpu_shuffle_xor_##t, T, __offload_shuffle_##t, __offload_source_xor)
__OFFLOAD_SHUFFLES(uint32_t, u32)
__OFFLOAD_SHUFFLES(uint64_t, u64)
__OFFLOAD_SHUFFLES(float, f32)
__OFFLOAD_SHUFFLES(double, f64)

#endif
