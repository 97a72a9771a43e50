/* What the dialect's <math.h> has and the C library's may lack. A source may define any of these
 * itself: C lets it replace a gnu_inline function, and C++ prefers it to a template. It may also
 * have macros of these names, hence the parentheses and conditions. */

#ifndef __OFFLOAD_MORE_MATH_H
#define __OFFLOAD_MORE_MATH_H

#ifdef __cplusplus

extern "C++" {
template <class = void> inline double(rsqrt)(double __x) { return 1 / __builtin_sqrt(__x); }
template <class = void> inline float(rsqrtf)(float __x) { return 1 / __builtin_sqrtf(__x); }

/* These accept floats alone, so that an integer takes the double function without ambiguity. */
template <class... __T> struct __offload_float {};
template <> struct __offload_float<float> { typedef float __type; };

template <class... __T> inline typename __offload_float<__T...>::__type(rsqrt)(__T... __x) {
  return 1 / __builtin_sqrtf(__x...);
}

template <class... __T> inline typename __offload_float<__T...>::__type(exp10)(__T... __x) {
  return __builtin_exp10f(__x...);
}

template <class = void> inline void(sincos)(float __x, float *__sine, float *__cosine) {
  *__sine = __builtin_sinf(__x), *__cosine = __builtin_cosf(__x);
}
}

#else

#ifndef exp10
double exp10(double __x);
#endif
#ifndef exp10f
float exp10f(float __x);
#endif
#ifndef sincos
void sincos(double __x, double *__sine, double *__cosine);
#endif
#ifndef sincosf
void sincosf(float __x, float *__sine, float *__cosine);
#endif

#define __OFFLOAD_REPLACEABLE extern __inline__ __attribute__((__gnu_inline__, __always_inline__))
__OFFLOAD_REPLACEABLE double(rsqrt)(double __x) { return 1 / __builtin_sqrt(__x); }
__OFFLOAD_REPLACEABLE float(rsqrtf)(float __x) { return 1 / __builtin_sqrtf(__x); }

#endif

#endif
