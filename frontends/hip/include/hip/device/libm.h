// The functions of C's <math.h> in device code. C++'s overloads call them by these names.
#pragma once

extern "C" {
#define __HIP_UNARY(name) __device__ double name(double); __device__ float name##f(float);
#define __HIP_BINARY(name) __device__ double name(double, double); __device__ float name##f(float, float);
__HIP_UNARY(acos) __HIP_UNARY(acosh) __HIP_UNARY(asin) __HIP_UNARY(asinh) __HIP_UNARY(atan) __HIP_UNARY(atanh)
__HIP_UNARY(cbrt) __HIP_UNARY(ceil) __HIP_UNARY(cos) __HIP_UNARY(cosh) __HIP_UNARY(erf) __HIP_UNARY(erfc)
__HIP_UNARY(exp) __HIP_UNARY(exp10) __HIP_UNARY(exp2) __HIP_UNARY(expm1) __HIP_UNARY(fabs) __HIP_UNARY(floor)
__HIP_UNARY(lgamma) __HIP_UNARY(log) __HIP_UNARY(log10) __HIP_UNARY(log1p) __HIP_UNARY(log2) __HIP_UNARY(logb)
__HIP_UNARY(nearbyint) __HIP_UNARY(rint) __HIP_UNARY(round) __HIP_UNARY(sin) __HIP_UNARY(sinh) __HIP_UNARY(sqrt)
__HIP_UNARY(tan) __HIP_UNARY(tanh) __HIP_UNARY(tgamma) __HIP_UNARY(trunc)
__HIP_BINARY(atan2) __HIP_BINARY(copysign) __HIP_BINARY(fdim) __HIP_BINARY(fmax) __HIP_BINARY(fmin)
__HIP_BINARY(fmod) __HIP_BINARY(hypot) __HIP_BINARY(nextafter) __HIP_BINARY(pow) __HIP_BINARY(remainder)
#undef __HIP_BINARY
#undef __HIP_UNARY

// The dialect lacks Bessel's functions, but the C library and the GPUs' own libraries have them.
#if defined(__HIP_DEVICE_COMPILE__) && defined(__AMDGPU__)
#define __HIP_VENDOR(name, f, bits) __asm__("__ocml_" #name "_f" #bits)
#elif defined(__NVPTX__)
#define __HIP_VENDOR(name, f, bits) __asm__("__nv_" #name #f)
#else
#define __HIP_VENDOR(name, f, bits)
#endif

#define __HIP_LIBM(T, f, bits)                                                                                         \
  __device__ T fma##f(T, T, T);                                                                                        \
  __device__ T frexp##f(T, int *);                                                                                     \
  __device__ T ldexp##f(T, int);                                                                                       \
  __device__ T modf##f(T, T *);                                                                                        \
  __device__ T scalbn##f(T, int);                                                                                      \
  __device__ void sincos##f(T, T *, T *);                                                                              \
  __device__ T j0##f(T) __HIP_VENDOR(j0, f, bits);                                                                     \
  __device__ T j1##f(T) __HIP_VENDOR(j1, f, bits);                                                                     \
  __device__ T jn##f(int, T) __HIP_VENDOR(jn, f, bits);                                                                \
  __device__ T y0##f(T) __HIP_VENDOR(y0, f, bits);                                                                     \
  __device__ T y1##f(T) __HIP_VENDOR(y1, f, bits);                                                                     \
  __device__ T yn##f(int, T) __HIP_VENDOR(yn, f, bits);                                                                \
  __HIP_DEVICE T nan##f(const char *) { return __builtin_nan##f(""); }                                                 \
  __HIP_DEVICE long lrint##f(T __x) { return (long)rint##f(__x); }                                                     \
  __HIP_DEVICE long lround##f(T __x) { return (long)round##f(__x); }                                                   \
  __HIP_DEVICE long long llrint##f(T __x) { return (long long)rint##f(__x); }                                          \
  __HIP_DEVICE long long llround##f(T __x) { return (long long)round##f(__x); }                                        \
  __HIP_DEVICE T scalbln##f(T __x, long __n) {                                                                         \
    return scalbn##f(__x, __n < -65536 ? -65536 : __n > 65536 ? 65536 : (int)__n);                                     \
  }                                                                                                                    \
  __HIP_DEVICE int ilogb##f(T __x) {                                                                                   \
    return __builtin_isinf(__x) ? __INT_MAX__ : __x == 0 || __x != __x ? -__INT_MAX__ - 1 : (int)logb##f(__x);         \
  }                                                                                                                    \
  /* The quotient's lowest three bits are those of what is left of a division by eight times `y`. */                   \
  __HIP_DEVICE T remquo##f(T __x, T __y, int *__quotient) {                                                            \
    T __rest = remainder##f(__x, __y), __size = fabs##f(__y);                                                          \
    T __times = fmod##f(fabs##f(__x), 8 * __size) / __size - (__x < 0 ? -__rest : __rest) / __size;                    \
    int __bits = __times == __times ? (int)rint##f(__times) & 7 : 0;                                                   \
    *__quotient = (__x < 0) != (__y < 0) ? -__bits : __bits;                                                           \
    return __rest;                                                                                                     \
  }
__HIP_LIBM(double, , 64)
__HIP_LIBM(float, f, 32)
#undef __HIP_LIBM
}

// The C++ library's own overloads of these are not constexpr, and so are for the host alone.
__HIP_DEVICE float frexp(float __x, int *__exponent) { return frexpf(__x, __exponent); }
__HIP_DEVICE float modf(float __x, float *__whole) { return modff(__x, __whole); }
__HIP_DEVICE float remquo(float __x, float __y, int *__quotient) { return remquof(__x, __y, __quotient); }

// C++ would make doubles of both. The vendors' headers keep to floats.
__HIP_DEVICE float pow(float __x, int __n) { return powf(__x, __n); }
