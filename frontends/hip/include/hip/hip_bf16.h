// bfloat16, which is the upper half of a float, and a pair of them.
#pragma once
#pragma GCC system_header

#include <hip/device/small_floats.h>

struct __hip_bfloat16_raw {
  unsigned short x;
};

struct __hip_bfloat16 {
  unsigned short data;

  __hip_bfloat16() = default;
  __HIP_ANYWHERE constexpr __hip_bfloat16(__hip_bfloat16_raw __raw) : data(__raw.x) {}
  __HIP_ANYWHERE __hip_bfloat16(float __value) {
    unsigned __bits = __hip::__bits_as<unsigned>(__value);
    // To the nearest, and of two to the even one. A NaN must not become an infinity.
    data = (__value != __value ? __bits | 0x400000 : __bits + 0x7fff + (__bits >> 16 & 1)) >> 16;
  }
  __HIP_ANYWHERE __hip_bfloat16(double __value) : __hip_bfloat16(__hip::__sticky(__value)) {}
  template <class _T, __hip::__only_if<std::is_integral<_T>::value> = 0>
  __HIP_ANYWHERE __hip_bfloat16(_T __value) : __hip_bfloat16(double(__value)) {}

  __HIP_ANYWHERE constexpr operator __hip_bfloat16_raw() const { return {data}; }
  __HIP_ANYWHERE operator float() const { return __hip::__bits_as<float>(unsigned(data) << 16); }
  __HIP_SMALL_VOLATILE(__hip_bfloat16, data)

  static __HIP_ANYWHERE __hip_bfloat16 round_to_bfloat16(float __value) { return __value; }
};

struct alignas(4) __hip_bfloat162 {
  __hip_bfloat16 x, y;

  __hip_bfloat162() = default;
  __HIP_ANYWHERE constexpr __hip_bfloat162(__hip_bfloat16 __low, __hip_bfloat16 __high) : x(__low), y(__high) {}
};

// The product may leave float's range, unlike that of two halves.
__HIP_ANYWHERE __hip_bfloat16 __hfma(__hip_bfloat16 __a, __hip_bfloat16 __b, __hip_bfloat16 __c) {
  float __x = __a, __y = __b, __z = __c;
  return std::isnormal(__x * __y) ? __hip::__sticky_fma(__x, __y, __z) : fmaf(__x, __y, __z);
}

__HIP_SMALL_SCALAR(__hip_bfloat16)
__HIP_SMALL_PAIR(__hip_bfloat162, __hip_bfloat16)

__HIP_ANYWHERE __hip_bfloat16 __float2bfloat16(float __x) { return __x; }
__HIP_ANYWHERE __hip_bfloat16 __double2bfloat16(double __x) { return __x; }
__HIP_ANYWHERE float __bfloat162float(__hip_bfloat16 __x) { return __x; }
__HIP_ANYWHERE short __bfloat16_as_short(__hip_bfloat16 __x) { return __x.data; }
__HIP_ANYWHERE unsigned short __bfloat16_as_ushort(__hip_bfloat16 __x) { return __x.data; }
__HIP_ANYWHERE __hip_bfloat16 __short_as_bfloat16(short __x) { return __hip::__bits_as<__hip_bfloat16>(__x); }
__HIP_ANYWHERE __hip_bfloat16 __ushort_as_bfloat16(unsigned short __x) { return __hip::__bits_as<__hip_bfloat16>(__x); }

__HIP_ANYWHERE __hip_bfloat162 __halves2bfloat162(__hip_bfloat16 __low, __hip_bfloat16 __high) { return {__low, __high}; }
__HIP_ANYWHERE __hip_bfloat162 __bfloat162bfloat162(__hip_bfloat16 __x) { return {__x, __x}; }
__HIP_ANYWHERE __hip_bfloat162 __floats2bfloat162_rn(float __low, float __high) { return {__low, __high}; }
__HIP_ANYWHERE __hip_bfloat162 __float22bfloat162_rn(float2 __x) { return {__x.x, __x.y}; }
__HIP_ANYWHERE float2 __bfloat1622float2(__hip_bfloat162 __x) { return {float(__x.x), float(__x.y)}; }
__HIP_ANYWHERE __hip_bfloat16 __low2bfloat16(__hip_bfloat162 __x) { return __x.x; }
__HIP_ANYWHERE __hip_bfloat16 __high2bfloat16(__hip_bfloat162 __x) { return __x.y; }
__HIP_ANYWHERE __hip_bfloat162 __low2bfloat162(__hip_bfloat162 __x) { return {__x.x, __x.x}; }
__HIP_ANYWHERE __hip_bfloat162 __high2bfloat162(__hip_bfloat162 __x) { return {__x.y, __x.y}; }
__HIP_ANYWHERE __hip_bfloat162 __lows2bfloat162(__hip_bfloat162 __a, __hip_bfloat162 __b) { return {__a.x, __b.x}; }
__HIP_ANYWHERE __hip_bfloat162 __highs2bfloat162(__hip_bfloat162 __a, __hip_bfloat162 __b) { return {__a.y, __b.y}; }
