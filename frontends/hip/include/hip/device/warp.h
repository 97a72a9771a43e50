// Votes, shuffles, matches and reductions. The forms without a mask are for the lanes that arrive together.
#pragma once

__HIP_DEVICE unsigned __lane_id() { return __gpu_lane_id(); }
__HIP_DEVICE uint64_t __lanemask_eq() { return uint64_t(1) << __lane_id(); }
__HIP_DEVICE uint64_t __lanemask_lt() { return __lanemask_eq() - 1; }
__HIP_DEVICE uint64_t __lanemask_gt() { return ~uint64_t(1) << __lane_id() & ~uint64_t(0) >> (64 - warpSize); }
__HIP_DEVICE unsigned long long __activemask() { return __gpu_lane_mask(); }
__HIP_DEVICE void __syncwarp(unsigned long long __mask = ~0ull) { __gpu_sync_lane(__mask); }

__HIP_DEVICE unsigned long long __ballot_sync(unsigned long long __mask, int __condition) {
  return __gpu_ballot(__mask, __condition);
}
__HIP_DEVICE int __any_sync(unsigned long long __mask, int __condition) { return __gpu_ballot(__mask, __condition) != 0; }
__HIP_DEVICE int __all_sync(unsigned long long __mask, int __condition) { return !__any_sync(__mask, !__condition); }
__HIP_DEVICE unsigned long long __ballot(int __condition) { return __ballot_sync(__activemask(), __condition); }
__HIP_DEVICE unsigned long long __ballot64(int __condition) { return __ballot(__condition); }
__HIP_DEVICE int __any(int __condition) { return __any_sync(__activemask(), __condition); }
__HIP_DEVICE int __all(int __condition) { return __all_sync(__activemask(), __condition); }

namespace __hip {
// Moves a value of any type, a word at a time.
template <unsigned (*__move)(unsigned long, unsigned, unsigned, unsigned), class _T>
__HIP_DEVICE _T __shuffle(uint64_t __mask, _T __x, unsigned __by, int __width) {
  unsigned __words[(sizeof(_T) + 3) / 4] = {};
  __builtin_memcpy(__words, &__x, sizeof(_T));
#pragma unroll
  for (unsigned &__word : __words) __word = __move(__mask, __by, __word, __width);
  __builtin_memcpy(&__x, __words, sizeof(_T));
  return __x;
}
} // namespace __hip

#define __HIP_SHUFFLE(name, kind)                                                                                      \
  template <class _T>                                                                                                  \
  __HIP_DEVICE _T name##_sync(unsigned long long __mask, _T __x, unsigned __by, int __width = warpSize) {              \
    return __hip::__shuffle<__gpu_shuffle_##kind##_u32>(__mask, __x, __by, __width);                                   \
  }
__HIP_SHUFFLE(__shfl, idx)
__HIP_SHUFFLE(__shfl_up, up)
__HIP_SHUFFLE(__shfl_down, down)
#undef __HIP_SHUFFLE

// Unlike the dialect's, it may read from an earlier segment.
template <class _T>
__HIP_DEVICE _T __shfl_xor_sync(unsigned long long __mask, _T __x, unsigned __bits, int __width = warpSize) {
  bool __is_later = __width < warpSize && (__lane_id() ^ __bits) > (__lane_id() | (__width - 1));
  return __hip::__shuffle<__gpu_shuffle_xor_u32>(__mask, __x, __is_later ? 0 : __bits, warpSize);
}

#define __HIP_UNMASKED(name)                                                                                           \
  template <class _T> __HIP_DEVICE _T name(_T __x, unsigned __by, int __width = warpSize) {                            \
    return name##_sync(__activemask(), __x, __by, __width);                                                            \
  }
__HIP_UNMASKED(__shfl) __HIP_UNMASKED(__shfl_up) __HIP_UNMASKED(__shfl_down) __HIP_UNMASKED(__shfl_xor)
#undef __HIP_UNMASKED

template <class _T> __HIP_DEVICE unsigned long long __match_any_sync(unsigned long long __mask, _T __x) {
  static_assert(sizeof(_T) <= 8, "a match compares values of at most 64 bits");
  uint64_t __bits = 0;
  __builtin_memcpy(&__bits, &__x, sizeof(_T));
  return sizeof(_T) > 4 ? __gpu_match_any_u64(__mask, __bits) : __gpu_match_any_u32(__mask, __bits);
}
template <class _T> __HIP_DEVICE unsigned long long __match_all_sync(unsigned long long __mask, _T __x, int *__agree) {
  uint64_t __lanes = __ballot_sync(__mask, 1);
  *__agree = __match_any_sync(__mask, __x) == __lanes;
  return *__agree ? __lanes : 0;
}
template <class _T> __HIP_DEVICE unsigned long long __match_any(_T __x) { return __match_any_sync(__activemask(), __x); }
template <class _T> __HIP_DEVICE unsigned long long __match_all(_T __x, int *__agree) {
  return __match_all_sync(__activemask(), __x, __agree);
}

// With its sign bit flipped, a signed number sorts like an unsigned one.
#define __HIP_REDUCE(kind, flip)                                                                                       \
  __HIP_DEVICE unsigned __reduce_##kind##_sync(unsigned long long __mask, unsigned __x) {                              \
    return __gpu_lane_##kind##_u32(__mask, __x);                                                                       \
  }                                                                                                                    \
  __HIP_DEVICE int __reduce_##kind##_sync(unsigned long long __mask, int __x) {                                        \
    return __gpu_lane_##kind##_u32(__mask, __x ^ flip) ^ flip;                                                         \
  }
__HIP_REDUCE(add, 0) __HIP_REDUCE(and, 0) __HIP_REDUCE(or, 0) __HIP_REDUCE(xor, 0)
__HIP_REDUCE(min, 0x80000000) __HIP_REDUCE(max, 0x80000000)
#undef __HIP_REDUCE
