/* The functions of <math.h> that Vulkan lacks, built on those that it has. <math.h> declares them
 * all under these names, and the translator supplies or refuses those not defined here. */

#ifndef __OFFLOAD_VULKAN_MATH_H
#define __OFFLOAD_VULKAN_MATH_H

#ifdef __cplusplus
extern "C" {
#endif

/* These need only arithmetic, so they come in both types. All but hypot are exact. */
#define __OFFLOAD_EXACT(T, Bits, fraction, top, t, f)                                              \
  __OFFLOAD_MATH T __offload_math_ldexp##t(T __x, int __n) {                                       \
    int __exponent;                                                                                \
    T __part = __offload_frexp##t(__x, &__exponent);                                               \
    if (!__offload_has_exponent##t(__x))                                                           \
      return __x;                                                                                  \
    __n = __n < -2 * top ? -2 * top : __n > 2 * top ? 2 * top : __n;                               \
    int __field = __exponent + __n + (top / 2 - 1);                                                \
    if (__field >= top)                                                                            \
      return __builtin_copysign##f(__builtin_inf##f(), __x);                                       \
    if (__field > 0)                                                                               \
      return __offload_with_field##t(__part, __field);                                             \
    /* One product rounds it to a subnormal number. */                                             \
    __field = __field > -fraction - 2 ? __field : -fraction - 2;                                   \
    return __offload_with_field##t(__part, __field + 64) * (T)0x1p-64;                             \
  }                                                                                                \
  __OFFLOAD_MATH T __offload_math_scalbn##t(T __x, int __n) {                                      \
    return __offload_math_ldexp##t(__x, __n);                                                      \
  }                                                                                                \
  __OFFLOAD_MATH T __offload_math_logb##t(T __x) {                                                 \
    int __exponent;                                                                                \
    __offload_frexp##t(__x, &__exponent);                                                          \
    if (__offload_has_exponent##t(__x))                                                            \
      return (T)(__exponent - 1);                                                                  \
    return __offload_magnitude##t(__x) ? __builtin_fabs##f(__x) : -__builtin_inf##f();             \
  }                                                                                                \
  __OFFLOAD_MATH T __offload_math_fdim##t(T __x, T __y) { return __x <= __y ? 0 : __x - __y; }     \
  __OFFLOAD_MATH T __offload_math_nextafter##t(T __x, T __y) {                                     \
    Bits __from = __builtin_bit_cast(Bits, __x), __to = __builtin_bit_cast(Bits, __y);             \
    if (__builtin_isnan(__x) || __builtin_isnan(__y))                                              \
      return __x + __y;                                                                            \
    if (__from == __to || !((__from | __to) << 1))                                                 \
      return __y;                                                                                  \
    if (!(__from << 1))                                                                            \
      return __builtin_copysign##f(__builtin_bit_cast(T, (Bits)1), __y);                           \
    int __grows = __builtin_signbit(__x) == __builtin_signbit(__y) && __to > __from;               \
    return __builtin_bit_cast(T, __grows ? __from + 1 : __from - 1);                               \
  }                                                                                                \
  /* The remainder of the magnitudes, by long division, and whether the quotient is odd. */        \
  __OFFLOAD_MATH T __offload_divide##t(T __x, T __y, int *__is_odd) {                              \
    *__is_odd = 0;                                                                                 \
    if (!__builtin_isfinite(__x) || __builtin_isnan(__y) || !__offload_magnitude##t(__y))          \
      return __builtin_nan##f("");                                                                 \
    if (__offload_magnitude##t(__x) < __offload_magnitude##t(__y))                                 \
      return __builtin_fabs##f(__x);                                                               \
    int __high, __low;                                                                             \
    Bits __one = (Bits)1 << fraction;                                                              \
    Bits __rest = __one | (__builtin_bit_cast(Bits, __offload_frexp##t(__x, &__high)) % __one);    \
    Bits __by = __one | (__builtin_bit_cast(Bits, __offload_frexp##t(__y, &__low)) % __one);       \
    for (; __high > __low; --__high)                                                               \
      __rest = (__rest >= __by ? __rest - __by : __rest) << 1;                                     \
    *__is_odd = __rest >= __by;                                                                    \
    return __offload_math_ldexp##t((T)(*__is_odd ? __rest - __by : __rest), __low - fraction - 1); \
  }                                                                                                \
  __OFFLOAD_MATH T __offload_math_fmod##t(T __x, T __y) {                                          \
    int __is_odd;                                                                                  \
    return __builtin_copysign##f(__offload_divide##t(__x, __y, &__is_odd), __x);                   \
  }                                                                                                \
  __OFFLOAD_MATH T __offload_math_remainder##t(T __x, T __y) {                                     \
    int __is_odd;                                                                                  \
    T __below = __offload_divide##t(__x, __y, &__is_odd);                                          \
    T __above = __builtin_fabs##f(__y) - __below;                                                  \
    T __nearest = __above < __below || (__above == __below && __is_odd) ? -__above : __below;      \
    return __builtin_signbit(__x) ? -__nearest : __nearest;                                        \
  }                                                                                                \
  /* A power of two keeps the squares within range, and adds no error. */                          \
  __OFFLOAD_MATH T __offload_math_hypot##t(T __x, T __y) {                                         \
    T __larger = __builtin_fmax##f(__builtin_fabs##f(__x), __builtin_fabs##f(__y));                \
    int __shift = __larger > __offload_with_field##t(1, top / 2 + top / 8)   ? -(top / 3)          \
                  : __larger < __offload_with_field##t(1, top / 2 - top / 8) ? top / 3             \
                                                                             : 0;                  \
    __x *= __offload_with_field##t(1, top / 2 + __shift);                                          \
    __y *= __offload_with_field##t(1, top / 2 + __shift);                                          \
    T __root = __builtin_sqrt##f(__x * __x + __y * __y);                                           \
    __root *= __offload_with_field##t(1, top / 2 - __shift);                                       \
    return __builtin_isinf(__larger) ? __larger : __root;                                          \
  }
__OFFLOAD_FORMATS(__OFFLOAD_EXACT)

__OFFLOAD_MATH double __offload_math_rsqrt(double __x) { return 1 / __builtin_sqrt(__x); }

float __offload_math_exp_f32(float __x);
float __offload_math_exp2_f32(float __x);
float __offload_math_log_f32(float __x);

/* Vulkan's exp and exp2 lose accuracy as the operand grows. So these two take a power of two out
 * first, by a constant in two parts, of which the first is short enough to multiply exactly. */
__OFFLOAD_MATH float __offload_exp_of_sum(float __large, float __small) {
  float __n = __builtin_rintf(__large * 1.44269504f);
  float __rest = (__large - __n * 0x1.62ep-1f) - __n * 3.19461849e-5f;
  return __offload_math_ldexp_f32(__offload_math_exp_f32(__rest + __small), (int)__n);
}

__OFFLOAD_MATH float __offload_math_exp10_f32(float __x) {
  float __limited = __builtin_fminf(__builtin_fmaxf(__x, -50), 50);
  float __n = __builtin_rintf(__limited * 3.32192809f);
  float __rest = (__limited - __n * 0x1.344p-2f) - __n * 4.60503898e-6f;
  float __power = __offload_math_ldexp_f32(__offload_math_exp2_f32(__rest * 3.32192809f), (int)__n);
  return __builtin_isnan(__x) ? __x : __power;
}

/* Near zero, Taylor's series avoids the cancellation. */
__OFFLOAD_MATH float __offload_math_expm1_f32(float __x) {
  if (__builtin_fabsf(__x) < 1) {
    float __sum = 1;
    _Pragma("unroll") for (int __k = 11; __k > 1; --__k) __sum = 1 + __sum * __x * (1.0f / __k);
    return __x * __sum;
  }
  float __power = __offload_exp_of_sum(__builtin_fminf(__builtin_fmaxf(__x, -100), 100), 0);
  return __builtin_isnan(__x) ? __x : __power - 1;
}

/* Vulkan's log has only an absolute bound near 1. There, log(1 + x) = 2 atanh(x / (2 + x)). */
__OFFLOAD_MATH float __offload_math_log1p_f32(float __x) {
  if (!(__x > -0.5f && __x < 1))
    return __x < -1 ? __builtin_nanf("") : __offload_math_log_f32(1 + __x);
  float __s = __x / (2 + __x), __sum = 0;
  _Pragma("unroll") for (int __k = 15; __k > 1; __k -= 2) __sum = (__sum + 2.0f / __k) * __s * __s;
  return __builtin_copysignf(__x - __s * (__x - __sum), __x);
}

/* An estimate for the fraction, and one step of Newton's method. */
__OFFLOAD_MATH float __offload_math_cbrt_f32(float __x) {
  int __exponent;
  float __part = __offload_frexp_f32(__x, &__exponent);
  int __third = (__exponent + 300) / 3 - 100;
  float __cube = __builtin_fabsf(__part) * (float)(1 << (__exponent - 3 * __third));
  float __root = __offload_math_exp_f32(__offload_math_log_f32(__cube) * (1.0f / 3));
  __root += (__cube / (__root * __root) - __root) * (1.0f / 3);
  __root *= __offload_with_field_f32(1, 127 + __third);
  return __offload_has_exponent_f32(__x) ? __builtin_copysignf(__root, __x) : __x;
}

/* The coefficients of these two interpolate at Chebyshev's nodes. This one is erf(x) / x as a
 * polynomial in x * x, for |x| <= 1. */
__OFFLOAD_MATH float __offload_small_erf(float __x) {
  float __u = __x * __x, __p = 7.87587505e-5f;
  __p = __p * __u - 8.01686428e-4f;
  __p = __p * __u + 5.18908742e-3f;
  __p = __p * __u - 2.6854212e-2f;
  __p = __p * __u + 0.112835947f;
  __p = __p * __u - 0.376126267f;
  return __x * (__p * __u + 1.12837917f);
}

/* erfc(x) exp(x * x) (x + 2) as a polynomial in (x - 2) / (x + 2), for x from 0.5 on. Past 10.1 the
 * result is zero. */
__OFFLOAD_MATH float __offload_large_erfc(float __x) {
  __x = __builtin_fminf(__x, 11);
  float __t = (__x - 2) / (__x + 2), __p = -5.18650002e-4f;
  __p = __p * __t - 7.87707414e-4f;
  __p = __p * __t + 3.03733527e-3f;
  __p = __p * __t + 6.46157429e-3f;
  __p = __p * __t - 2.15027111e-2f;
  __p = __p * __t - 3.64400168e-2f;
  __p = __p * __t + 0.279471692f;
  __p = __p * __t - 0.687160759f;
  __p = __p * __t + 1.02158271f;
  /* The square of the leading 12 bits is exact. */
  float __head = __builtin_bit_cast(float, __builtin_bit_cast(unsigned, __x) & ~0xfffu);
  return __p / (__x + 2) * __offload_exp_of_sum(-__head * __head, (__head - __x) * (__head + __x));
}

__OFFLOAD_MATH float __offload_math_erf_f32(float __x) {
  if (!(__builtin_fabsf(__x) > 1))
    return __offload_small_erf(__x);
  return __builtin_copysignf(1 - __offload_large_erfc(__builtin_fabsf(__x)), __x);
}

__OFFLOAD_MATH float __offload_math_erfc_f32(float __x) {
  if (!(__builtin_fabsf(__x) > 0.5f))
    return 1 - __offload_small_erf(__x);
  float __tail = __offload_large_erfc(__builtin_fabsf(__x));
  return __x < 0 ? 2 - __tail : __tail;
}

#ifdef __cplusplus
}
#endif

#endif
