// half and half2: IEEE 754's binary16, and a pair of them.
#pragma once
#pragma GCC system_header

#include <hip/device/small_floats.h>

struct __half_raw {
  union {
    _Float16 data;
    unsigned short x;
  };
};

struct __half {
  _Float16 __x;

  __half() = default;
  __HIP_ANYWHERE __half(const __half_raw &__raw) : __x(__raw.data) {}
  __HIP_ANYWHERE constexpr __half(_Float16 __value) : __x(__value) {}
  template <class _T, __hip::__only_if<std::is_arithmetic<_T>::value> = 0>
  __HIP_ANYWHERE constexpr __half(_T __value) : __x(_Float16(__value)) {}

  __HIP_ANYWHERE operator __half_raw() const { return {{__x}}; }
  __HIP_ANYWHERE constexpr operator float() const { return float(__x); }
  __HIP_ANYWHERE constexpr explicit operator _Float16() const { return __x; }
  __HIP_SMALL_VOLATILE(__half, __x)
};

struct alignas(4) __half2_raw {
  __half_raw x, y;
};

struct alignas(4) __half2 {
  __half x, y;

  __half2() = default;
  __HIP_ANYWHERE constexpr __half2(__half __low, __half __high) : x(__low), y(__high) {}
  template <class _T, __hip::__only_if<std::is_arithmetic<_T>::value> = 0>
  __HIP_ANYWHERE constexpr explicit __half2(_T __both) : x(__both), y(__both) {}
  __HIP_ANYWHERE __half2(const __half2_raw &__raw) : x(__raw.x), y(__raw.y) {}
  __HIP_ANYWHERE operator __half2_raw() const { return {x, y}; }
};

typedef __half half;
typedef __half2 half2;

__HIP_ANYWHERE __half __hfma(__half __a, __half __b, __half __c) {
#if defined(__HIP_DEVICE_COMPILE__) && (defined(__AMDGPU__) || __OFFLOAD_HIP_SM__ >= 53)
  return __builtin_elementwise_fma(__a.__x, __b.__x, __c.__x);
#else
  return __hip::__sticky_fma(float(__a), float(__b), float(__c));
#endif
}

__HIP_SMALL_SCALAR(__half)
__HIP_SMALL_PAIR(__half2, __half)

__HIP_ANYWHERE __half __float2half(float __x) { return __x; }
__HIP_ANYWHERE __half __double2half(double __x) { return __x; }
__HIP_ANYWHERE float __half2float(__half __x) { return __x; }
__HIP_ANYWHERE short __half_as_short(__half __x) { return __hip::__bits_as<short>(__x); }
__HIP_ANYWHERE unsigned short __half_as_ushort(__half __x) { return __hip::__bits_as<unsigned short>(__x); }
__HIP_ANYWHERE __half __short_as_half(short __x) { return __hip::__bits_as<__half>(__x); }
__HIP_ANYWHERE __half __ushort_as_half(unsigned short __x) { return __hip::__bits_as<__half>(__x); }

// An integer that is inexact in float is far beyond half's range.
#define __HIP_TO_HALF(name, T, how)                                                                                    \
  __HIP_ANYWHERE __half __##name##2half_##how(T __x) { return __hip::__narrowed<_Float16>(float(__x), __hip::__##how); }
#define __HIP_CONVERT(name, T, how)                                                                                    \
  __HIP_TO_HALF(name, T, how)                                                                                          \
  __HIP_ANYWHERE T __half2##name##_##how(__half __x) { return __hip::__to_integer<T>(float(__x), __hip::__##how); }
__HIP_EACH_ROUNDING(__HIP_TO_HALF, float, float)
__HIP_EACH_ROUNDING(__HIP_CONVERT, short, short)
__HIP_EACH_ROUNDING(__HIP_CONVERT, ushort, unsigned short)
__HIP_EACH_ROUNDING(__HIP_CONVERT, int, int)
__HIP_EACH_ROUNDING(__HIP_CONVERT, uint, unsigned)
__HIP_EACH_ROUNDING(__HIP_CONVERT, ll, long long)
__HIP_EACH_ROUNDING(__HIP_CONVERT, ull, unsigned long long)
#undef __HIP_CONVERT
#undef __HIP_TO_HALF

__HIP_ANYWHERE __half2 make_half2(__half __low, __half __high) { return {__low, __high}; }
__HIP_ANYWHERE __half2 __halves2half2(__half __low, __half __high) { return {__low, __high}; }
__HIP_ANYWHERE __half2 __half2half2(__half __x) { return {__x, __x}; }
__HIP_ANYWHERE __half2 __float2half2_rn(float __x) { return {__x, __x}; }
__HIP_ANYWHERE __half2 __floats2half2_rn(float __low, float __high) { return {__low, __high}; }
__HIP_ANYWHERE __half2 __float22half2_rn(float2 __x) { return {__x.x, __x.y}; }
__HIP_ANYWHERE float2 __half22float2(__half2 __x) { return {float(__x.x), float(__x.y)}; }
__HIP_ANYWHERE __half __low2half(__half2 __x) { return __x.x; }
__HIP_ANYWHERE __half __high2half(__half2 __x) { return __x.y; }
__HIP_ANYWHERE __half2 __low2half2(__half2 __x) { return {__x.x, __x.x}; }
__HIP_ANYWHERE __half2 __high2half2(__half2 __x) { return {__x.y, __x.y}; }
__HIP_ANYWHERE __half2 __lows2half2(__half2 __a, __half2 __b) { return {__a.x, __b.x}; }
__HIP_ANYWHERE __half2 __highs2half2(__half2 __a, __half2 __b) { return {__a.y, __b.y}; }
