/* <math.h> for GPU kernels, in float and double. What the hardware does in an instruction needs no
 * library. The rest calls the vendor's, which `offload cc` links when it is used. */

#ifndef __OFFLOAD_MATH_H
#define __OFFLOAD_MATH_H

#include <__offload_float_parts.h>

#if defined(__NVPTX__)
#define __OFFLOAD_LIBRARY(name) __nv_##name
#define __OFFLOAD_LIBRARY_FLOAT(name) __nv_##name##f
#elif defined(__AMDGPU__)
#define __OFFLOAD_LIBRARY(name) __ocml_##name##_f64
#define __OFFLOAD_LIBRARY_FLOAT(name) __ocml_##name##_f32
#elif defined(__SPIRV__)
#include <__offload_math.h>
#define __OFFLOAD_LIBRARY(name) __offload_math_##name
#define __OFFLOAD_LIBRARY_FLOAT(name) __offload_math_##name##_f32
#else
#error "<math.h> has no library for this target"
#endif

#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

/* A source may have a helper of its own with one of these names. `offload cc` then defines
 * __OFFLOAD_OWN_name as a comma and another name (see src/gpu/remedies.rs). */
#define __OFFLOAD_SECOND(first, second, ...) second
#define __OFFLOAD_SECOND_OF(...) __OFFLOAD_SECOND(__VA_ARGS__, )
#define __OFFLOAD_NAME(name) __OFFLOAD_SECOND_OF(__OFFLOAD_OWN_##name, name)

/* The signatures, by number of operands. N is a value and an exponent, and E a value and a place
 * for its exponent. */
#define __OFFLOAD_PARAMETERS_1(T) (T __x)
#define __OFFLOAD_PARAMETERS_2(T) (T __x, T __y)
#define __OFFLOAD_PARAMETERS_3(T) (T __x, T __y, T __z)
#define __OFFLOAD_PARAMETERS_N(T) (T __x, int __n)
#define __OFFLOAD_PARAMETERS_E(T) (T __x, int *__n)
#define __OFFLOAD_ARGUMENTS_1 (__x)
#define __OFFLOAD_ARGUMENTS_2 (__x, __y)
#define __OFFLOAD_ARGUMENTS_3 (__x, __y, __z)
#define __OFFLOAD_ARGUMENTS_N (__x, __n)
#define __OFFLOAD_ARGUMENTS_E (__x, __n)

#define __OFFLOAD_INSTRUCTIONS(X)                                                                  \
  X(ceil, 1) X(copysign, 2) X(fabs, 1) X(floor, 1) X(fma, 3) X(fmax, 2) X(fmin, 2)                 \
  X(nearbyint, 1) X(rint, 1) X(round, 1) X(sqrt, 1) X(trunc, 1)

#define __OFFLOAD_FUNCTIONS(X)                                                                     \
  X(acos, 1) X(acosh, 1) X(asin, 1) X(asinh, 1) X(atan, 1) X(atan2, 2) X(atanh, 1) X(cbrt, 1)      \
  X(cos, 1) X(cosh, 1) X(erf, 1) X(erfc, 1) X(exp, 1) X(exp10, 1) X(exp2, 1) X(expm1, 1)           \
  X(fdim, 2) X(fmod, 2) X(hypot, 2) X(ldexp, N) X(lgamma, 1) X(log, 1) X(log10, 1) X(log1p, 1)     \
  X(log2, 1) X(logb, 1) X(nextafter, 2) X(pow, 2) X(remainder, 2) X(rsqrt, 1) X(scalbn, N)         \
  X(sin, 1) X(sinh, 1) X(tan, 1) X(tanh, 1) X(tgamma, 1)

/* The parentheses keep a source's macro of that name from being expanded. */
#define __OFFLOAD_DEFINE(T, name) static __inline__ __attribute__((__always_inline__)) T(name)

#define __OFFLOAD_FORWARD(T, name, to, shape)                                                      \
  __OFFLOAD_DEFINE(T, __OFFLOAD_NAME(name)) __OFFLOAD_PARAMETERS_##shape(T) {                      \
    return to __OFFLOAD_ARGUMENTS_##shape;                                                         \
  }

#define __OFFLOAD_DECLARE(name, shape)                                                             \
  double __OFFLOAD_LIBRARY(name) __OFFLOAD_PARAMETERS_##shape(double);                             \
  float __OFFLOAD_LIBRARY_FLOAT(name) __OFFLOAD_PARAMETERS_##shape(float);

#define __OFFLOAD_DEFINE_FUNCTION(name, shape)                                                     \
  __OFFLOAD_FORWARD(double, name, __OFFLOAD_LIBRARY(name), shape)                                  \
  __OFFLOAD_FORWARD(float, name##f, __OFFLOAD_LIBRARY_FLOAT(name), shape)

#define __OFFLOAD_DEFINE_INSTRUCTION(name, shape)                                                  \
  __OFFLOAD_FORWARD(double, name, __builtin_##name, shape)                                         \
  __OFFLOAD_FORWARD(float, name##f, __builtin_##name##f, shape)

#ifdef __cplusplus
extern "C" {
#endif
__OFFLOAD_FUNCTIONS(__OFFLOAD_DECLARE)
#ifdef __NVPTX__
void __nv_sincos(double __x, double *__sine, double *__cosine);
void __nv_sincosf(float __x, float *__sine, float *__cosine);
#define __OFFLOAD_SINCOS(library) library(sincos)(__x, __sine, __cosine)
#else
#define __OFFLOAD_SINCOS(library) (*__sine = library(sin)(__x), *__cosine = library(cos)(__x))
#endif
#ifdef __cplusplus
}
#endif

__OFFLOAD_FUNCTIONS(__OFFLOAD_DEFINE_FUNCTION)
__OFFLOAD_INSTRUCTIONS(__OFFLOAD_DEFINE_INSTRUCTION)
__OFFLOAD_FORWARD(double, frexp, __offload_frexp, E)
__OFFLOAD_FORWARD(float, frexpf, __offload_frexp_f32, E)

__OFFLOAD_DEFINE(double, __OFFLOAD_NAME(modf))(double __x, double *__whole) {
  return __offload_modf(__x, __whole);
}

__OFFLOAD_DEFINE(float, __OFFLOAD_NAME(modff))(float __x, float *__whole) {
  return __offload_modf_f32(__x, __whole);
}

__OFFLOAD_DEFINE(void, __OFFLOAD_NAME(sincos))(double __x, double *__sine, double *__cosine) {
  __OFFLOAD_SINCOS(__OFFLOAD_LIBRARY);
}

__OFFLOAD_DEFINE(void, __OFFLOAD_NAME(sincosf))(float __x, float *__sine, float *__cosine) {
  __OFFLOAD_SINCOS(__OFFLOAD_LIBRARY_FLOAT);
}

#ifdef __cplusplus

/* The float overloads are templates that accept floats alone, so that integer and mixed operands
 * take the double function without ambiguity, as the standard has it. */
template <class... __T> struct __offload_shape_1 {};
template <class... __T> struct __offload_shape_2 {};
template <class... __T> struct __offload_shape_3 {};
template <class... __T> struct __offload_shape_N {};
template <class... __T> struct __offload_shape_E {};
template <class... __T> struct __offload_shape_W {};
template <class... __T> struct __offload_shape_S {};
template <> struct __offload_shape_1<float> { typedef float __result; };
template <> struct __offload_shape_2<float, float> { typedef float __result; };
template <> struct __offload_shape_3<float, float, float> { typedef float __result; };
template <> struct __offload_shape_N<float, int> { typedef float __result; };
template <class __P> struct __offload_shape_E<float, __P *> { typedef float __result; };
/* Those with a whole part, or a sine and a cosine, go by the type that they store. */
template <class __T> struct __offload_stores {};
template <> struct __offload_stores<float> { typedef float __result; };
template <> struct __offload_stores<float __attribute__((__address_space__(3)))> {
  typedef float __result;
};
template <class __X, class __T> struct __offload_shape_W<__X, __T *> : __offload_stores<__T> {};
template <class __X, class __T, class __U>
struct __offload_shape_S<__X, __T *, __U *> : __offload_stores<__T> {};

#define __OFFLOAD_OVERLOAD_AS(name, for_float, shape)                                              \
  template <class... __T, class = typename __offload_shape_##shape<__T...>::__result>              \
  static inline auto(name)(__T... __operands)->decltype((for_float)(__operands...)) {              \
    return (for_float)(__operands...);                                                             \
  }                                                                                                \
  namespace std {                                                                                  \
  using ::name;                                                                                    \
  using ::for_float;                                                                               \
  }
#define __OFFLOAD_OVERLOAD(name, shape)                                                            \
  __OFFLOAD_OVERLOAD_AS(__OFFLOAD_NAME(name), __OFFLOAD_NAME(name##f), shape)
__OFFLOAD_FUNCTIONS(__OFFLOAD_OVERLOAD)
__OFFLOAD_INSTRUCTIONS(__OFFLOAD_OVERLOAD)
__OFFLOAD_OVERLOAD(frexp, E)
__OFFLOAD_OVERLOAD(modf, W)
__OFFLOAD_OVERLOAD(sincos, S)

#define __OFFLOAD_CLASSIFY(name, test)                                                             \
  static inline bool(name)(float __x) { return test(__x); }                                        \
  static inline bool(name)(double __x) { return test(__x); }                                       \
  namespace std {                                                                                  \
  using ::name;                                                                                    \
  }
__OFFLOAD_CLASSIFY(__OFFLOAD_NAME(isfinite), __builtin_isfinite)
__OFFLOAD_CLASSIFY(__OFFLOAD_NAME(isinf), __builtin_isinf)
__OFFLOAD_CLASSIFY(__OFFLOAD_NAME(isnan), __builtin_isnan)
__OFFLOAD_CLASSIFY(__OFFLOAD_NAME(isnormal), __builtin_isnormal)
__OFFLOAD_CLASSIFY(__OFFLOAD_NAME(signbit), __builtin_signbit)

namespace std {
__OFFLOAD_DEFINE(float, __OFFLOAD_NAME(abs))(float __x) { return __builtin_fabsf(__x); }
__OFFLOAD_DEFINE(double, __OFFLOAD_NAME(abs))(double __x) { return __builtin_fabs(__x); }
__OFFLOAD_DEFINE(int, __OFFLOAD_NAME(abs))(int __x) { return __x < 0 ? -__x : __x; }
__OFFLOAD_DEFINE(long, __OFFLOAD_NAME(abs))(long __x) { return __x < 0 ? -__x : __x; }
__OFFLOAD_DEFINE(long long, __OFFLOAD_NAME(abs))(long long __x) { return __x < 0 ? -__x : __x; }
} // namespace std
using std::__OFFLOAD_NAME(abs);

#else

#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)

#endif

#endif
