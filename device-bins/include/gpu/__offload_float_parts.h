/* Takes floating-point numbers apart. That needs no library, and works on their bits, so it is
 * right for subnormal numbers even where arithmetic takes them for zero. */

#ifndef __OFFLOAD_FLOAT_PARTS_H
#define __OFFLOAD_FLOAT_PARTS_H

#define __OFFLOAD_MATH static __inline__ __attribute__((__always_inline__))

/* Calls X with a type, the integer of its size, the bits of its fraction, the exponent field of its
 * infinity, and the suffixes of the names here and of the compiler's builtins. */
#define __OFFLOAD_FORMATS(X)                                                                       \
  X(float, __UINT32_TYPE__, 23, 0xff, _f32, f) X(double, __UINT64_TYPE__, 52, 0x7ff, , )

#define __OFFLOAD_PARTS(T, Bits, fraction, top, t, f)                                              \
  __OFFLOAD_MATH Bits __offload_magnitude##t(T __x) {                                              \
    return __builtin_bit_cast(Bits, __x) << 1 >> 1;                                                \
  }                                                                                                \
  /* Whether it is neither zero, infinite nor a NaN. */                                            \
  __OFFLOAD_MATH int __offload_has_exponent##t(T __x) {                                            \
    return __offload_magnitude##t(__x) - 1 < ((Bits)top << fraction) - 1;                          \
  }                                                                                                \
  __OFFLOAD_MATH T __offload_with_field##t(T __x, int __field) {                                   \
    Bits __others = __builtin_bit_cast(Bits, __x) & ~((Bits)top << fraction);                      \
    return __builtin_bit_cast(T, __others | (Bits)__field << fraction);                            \
  }                                                                                                \
  __OFFLOAD_MATH T __offload_frexp##t(T __x, int *__exponent) {                                    \
    *__exponent = 0;                                                                               \
    if (!__offload_has_exponent##t(__x))                                                           \
      return __x;                                                                                  \
    Bits __bits = __offload_magnitude##t(__x);                                                     \
    int __shift = __builtin_clzg(__bits) - __builtin_clzg((Bits)1 << fraction);                    \
    __shift = __shift > 0 ? __shift : 0;                                                           \
    __bits <<= __shift;                                                                            \
    *__exponent = (int)(__bits >> fraction) - __shift - (top / 2 - 1);                             \
    T __size = __offload_with_field##t(__builtin_bit_cast(T, __bits), top / 2 - 1);                \
    return __builtin_copysign##f(__size, __x);                                                     \
  }                                                                                                \
  __OFFLOAD_MATH T __offload_modf##t(T __x, T *__whole) {                                          \
    T __rounded = __builtin_trunc##f(__x);                                                         \
    *__whole = __rounded;                                                                          \
    return __builtin_copysign##f(__builtin_isinf(__x) ? 0 : __x - __rounded, __x);                 \
  }
__OFFLOAD_FORMATS(__OFFLOAD_PARTS)

#endif
