// The mathematical functions that HIP adds to C's. They work on the host too.
#pragma once

namespace __hip {
template <class _T> constexpr _T __pi() { return _T(3.14159265358979323846); }
template <class _T> constexpr _T __two_over_root_pi() { return _T(1.12837916709551257390); }
template <class _T> constexpr _T __root_two() { return _T(1.41421356237309504880); }

// The operand is reduced exactly, to a quarter of a turn and a rest of at most an eighth.
template <class _T> __HIP_ANYWHERE void __sincospi(_T __x, _T *__sine, _T *__cosine) {
  _T __turn = __x - 2 * std::trunc(__x / 2), __quarters = std::rint(2 * __turn);
  _T __rest = (__turn - __quarters / 2) * __pi<_T>(), __s = std::sin(__rest), __c = std::cos(__rest);
  int __quarter = __quarters == __quarters ? int(__quarters) & 3 : 0;
  _T __odd = __quarter & 1 ? __c : __s, __even = __quarter & 1 ? -__s : __c;
  __odd = __quarter & 2 ? -__odd : __odd, __even = __quarter & 2 ? -__even : __even;
  *__sine = __odd == 0 ? std::copysign(_T(0), __x) : __odd;
  *__cosine = __even == 0 ? 0 : __even;
}

// exp(x * x), with the square's rounding error put back.
template <class _T> __HIP_ANYWHERE _T __exp_of_square(_T __x) {
#pragma clang fp contract(off)
  _T __square = __x * __x, __power = std::exp(__square);
  return std::isinf(__power) ? __power : __power + __power * std::fma(__x, __x, -__square);
}

template <class _T> __HIP_ANYWHERE _T __erfcx(_T __x) {
  if (!(__x > 4)) return __exp_of_square(__x) * std::erfc(__x);
  // Laplace's continued fraction.
  _T __fraction = __x;
  for (int __k = 32; __k > 0; --__k) __fraction = __x + _T(__k) / 2 / __fraction;
  return __two_over_root_pi<_T>() / 2 / __fraction;
}

// The x with erfc(x) = y, for y up to 1/2: Newton's method on the logarithm, which is concave.
template <class _T> __HIP_ANYWHERE _T __erfc_root(_T __y) {
  if (!(__y > 0)) return __y == 0 ? _T(INFINITY) : _T(NAN);
  _T __wanted = std::log(__y), __x = std::sqrt(-__wanted);
  for (int __step = 0; __step < 6; ++__step) {
    _T __scaled = __erfcx(__x);
    __x += (std::log(__scaled) - std::fma(__x, __x, __wanted)) * __scaled / __two_over_root_pi<_T>();
  }
  return __x;
}

template <class _T> __HIP_ANYWHERE _T __erfinv(_T __y) {
  if (!(std::fabs(__y) < _T(0.5))) return std::copysign(__erfc_root(1 - std::fabs(__y)), __y);
  _T __x = __y / __two_over_root_pi<_T>();
  for (int __step = 0; __step < 4 && __x != 0; ++__step)
    __x -= (std::erf(__x) - __y) * std::exp(__x * __x) / __two_over_root_pi<_T>();
  return __x;
}

template <class _T> __HIP_ANYWHERE _T __erfcinv(_T __y) { return __y <= _T(0.5) ? __erfc_root(__y) : __erfinv(1 - __y); }

// In the lower tail, the rounding error of x / sqrt(2) would be magnified.
template <class _T> __HIP_ANYWHERE _T __normcdf(_T __x) {
  _T __t = -__x / __root_two<_T>();
  if (!(__x < -1) || __x < -40) return std::erfc(__t) / 2;
  _T __quarter = __exp_of_square(__x / 2);
  return __erfcx(__t) / 2 / __quarter / __quarter;
}

// The power series has no negative terms. It is summed until they no longer count.
template <class _T> __HIP_ANYWHERE _T __bessel_i(int __order, _T __x) {
  _T __half = __x / 2, __term = __order ? __half : 1, __sum = __term, __before = 0;
  for (int __k = 1; __sum != __before && __sum == __sum; ++__k) {
    __term *= __half / _T(__k) * (__half / _T(__k + __order));
    __before = __sum, __sum += __term;
  }
  return __x == __x ? __sum : __x;
}

template <class _T> __HIP_ANYWHERE _T __norm(int __count, const _T *__parts) {
  _T __length = 0;
  for (int __i = 0; __i < __count; ++__i) __length = std::hypot(__length, __parts[__i]);
  return __length;
}

template <class _T> __HIP_ANYWHERE _T __powi(_T __base, int __exponent) {
  _T __power = 1;
  for (unsigned __rest = __exponent < 0 ? 0u - __exponent : __exponent; __rest; __rest /= 2, __base *= __base)
    if (__rest & 1) __power *= __base;
  return __exponent < 0 ? 1 / __power : __power;
}

#ifdef __HIP_DEVICE_COMPILE__
__device__ double __rsqrt(double) __asm__("rsqrt");
__device__ float __rsqrt(float) __asm__("rsqrtf");
#else
template <class _T> __HIP_ANYWHERE _T __rsqrt(_T __x) { return 1 / std::sqrt(__x); }
#endif

// Makes an overload accept floats alone, so that an integer takes the one for double.
template <class _T> using __if_float = typename std::enable_if<std::is_same<_T, float>::value, float>::type;
} // namespace __hip

#define __HIP_UNARY(name, ...)                                                                                         \
  __HIP_REPLACEABLE double name(double __x) { return __VA_ARGS__; }                                                    \
  __HIP_REPLACEABLE float name##f(float __x) { return __VA_ARGS__; }                                                   \
  template <class _T> __HIP_ANYWHERE __hip::__if_float<_T> name(_T __x) { return __VA_ARGS__; }

#define __HIP_MATH(T, f)                                                                                               \
  __HIP_REPLACEABLE void sincospi##f(T __x, T *__sine, T *__cosine) { __hip::__sincospi(__x, __sine, __cosine); }      \
  __HIP_REPLACEABLE T powi##f(T __x, int __n) { return __hip::__powi(__x, __n); }                                      \
  __HIP_REPLACEABLE T norm##f(int __count, const T *__parts) { return __hip::__norm(__count, __parts); }               \
  __HIP_REPLACEABLE T norm3d##f(T __x, T __y, T __z) { return std::hypot(std::hypot(__x, __y), __z); }                 \
  __HIP_REPLACEABLE T norm4d##f(T __x, T __y, T __z, T __w) {                                                          \
    return std::hypot(std::hypot(__x, __y), std::hypot(__z, __w));                                                     \
  }                                                                                                                    \
  __HIP_REPLACEABLE T rhypot##f(T __x, T __y) { return 1 / std::hypot(__x, __y); }                                     \
  __HIP_REPLACEABLE T rnorm##f(int __count, const T *__parts) { return 1 / __hip::__norm(__count, __parts); }          \
  __HIP_REPLACEABLE T rnorm3d##f(T __x, T __y, T __z) { return 1 / norm3d##f(__x, __y, __z); }                         \
  __HIP_REPLACEABLE T rnorm4d##f(T __x, T __y, T __z, T __w) { return 1 / norm4d##f(__x, __y, __z, __w); }             \
  __HIP_REPLACEABLE int __finite##f(T __x) { return std::isfinite(__x); }                                              \
  __HIP_REPLACEABLE int __isinf##f(T __x) { return std::isinf(__x); }                                                  \
  __HIP_REPLACEABLE int __isnan##f(T __x) { return std::isnan(__x); }                                                  \
  __HIP_REPLACEABLE int __signbit##f(T __x) { return std::signbit(__x); }
__HIP_MATH(double, )
__HIP_MATH(float, f)

namespace __hip {
template <class _T> __HIP_ANYWHERE _T __wave(_T __x, bool __is_sine) {
  _T __sine, __cosine;
  __sincospi(__x, &__sine, &__cosine);
  return __is_sine ? __sine : __cosine;
}
} // namespace __hip

__HIP_UNARY(rsqrt, __hip::__rsqrt(__x))
__HIP_UNARY(rcbrt, 1 / std::cbrt(__x))
__HIP_UNARY(sinpi, __hip::__wave(__x, true))
__HIP_UNARY(cospi, __hip::__wave(__x, false))
__HIP_UNARY(erfinv, __hip::__erfinv(__x))
__HIP_UNARY(erfcinv, __hip::__erfcinv(__x))
__HIP_UNARY(erfcx, __hip::__erfcx(__x))
__HIP_UNARY(normcdf, __hip::__normcdf(__x))
__HIP_UNARY(normcdfinv, -__hip::__root_two<decltype(__x)>() * __hip::__erfcinv(2 * __x))
__HIP_UNARY(cyl_bessel_i0, __hip::__bessel_i(0, __x))
__HIP_UNARY(cyl_bessel_i1, __hip::__bessel_i(1, __x))
#undef __HIP_MATH
#undef __HIP_UNARY

template <class _T> __HIP_ANYWHERE __hip::__if_float<_T> exp10(_T __x) { return exp10f(__x); }
__HIP_REPLACEABLE void sincos(float __x, float *__sine, float *__cosine) { sincosf(__x, __sine, __cosine); }
__HIP_REPLACEABLE void sincospi(float __x, float *__sine, float *__cosine) { sincospif(__x, __sine, __cosine); }
__HIP_REPLACEABLE float fdividef(float __x, float __y) { return __x / __y; }

// The C++ library's are for the host alone.
namespace std {
__HIP_DEVICE float hypot(float __x, float __y, float __z) { return norm3df(__x, __y, __z); }
__HIP_DEVICE double hypot(double __x, double __y, double __z) { return norm3d(__x, __y, __z); }
} // namespace std

#define __HIP_EXTREMES(T, least, most)                                                                                 \
  __HIP_REPLACEABLE constexpr T(min)(T __a, T __b) { return least; }                                                             \
  __HIP_REPLACEABLE constexpr T(max)(T __a, T __b) { return most; }
#define __HIP_INTEGER_EXTREMES(T) __HIP_EXTREMES(T, __b < __a ? __b : __a, __a < __b ? __b : __a)
__HIP_INTEGER_EXTREMES(int)
__HIP_INTEGER_EXTREMES(unsigned)
__HIP_INTEGER_EXTREMES(long)
__HIP_INTEGER_EXTREMES(unsigned long)
__HIP_INTEGER_EXTREMES(long long)
__HIP_INTEGER_EXTREMES(unsigned long long)
__HIP_EXTREMES(float, __builtin_fminf(__a, __b), __builtin_fmaxf(__a, __b))
__HIP_EXTREMES(double, __builtin_fmin(__a, __b), __builtin_fmax(__a, __b))
#undef __HIP_INTEGER_EXTREMES
#undef __HIP_EXTREMES

namespace __hip {
// What C's arithmetic converts two numbers of different types to.
template <class _A, class _B>
using __mixed = typename std::enable_if<
    std::is_arithmetic<_A>::value && std::is_arithmetic<_B>::value && !std::is_same<_A, _B>::value,
    decltype(std::declval<_A>() + std::declval<_B>())>::type;
template <class _T> using __named = typename std::enable_if<true, _T>::type;
} // namespace __hip

// The second is for a type that is named, as in `min<long>(a, b)`.
#define __HIP_CONVERTING(name, result)                                                                                 \
  template <int..., class _A, class _B, class _T = __hip::__mixed<_A, _B>>                                             \
  __HIP_ANYWHERE constexpr _T(name)(_A __a, _B __b) { return (name)(_T(__a), _T(__b)); }                               \
  template <class _T> __HIP_DEVICE constexpr _T(name)(__hip::__named<_T> __a, __hip::__named<_T> __b) { return result; }
__HIP_CONVERTING(min, __b < __a ? __b : __a)
__HIP_CONVERTING(max, __a < __b ? __b : __a)
#undef __HIP_CONVERTING

#define __HIP_NAMED_EXTREMES(prefix, T)                                                                                \
  __HIP_REPLACEABLE T prefix##min(T __a, T __b) { return (min)(__a, __b); }                                            \
  __HIP_REPLACEABLE T prefix##max(T __a, T __b) { return (max)(__a, __b); }
__HIP_NAMED_EXTREMES(u, unsigned)
__HIP_NAMED_EXTREMES(ll, long long)
__HIP_NAMED_EXTREMES(ull, unsigned long long)
#undef __HIP_NAMED_EXTREMES
