// The intrinsics on integers and on floating-point numbers.
#pragma once

#include <hip/device/rounding.h>

__HIP_DEVICE unsigned __popc(unsigned __x) { return __builtin_popcount(__x); }
__HIP_DEVICE unsigned __popcll(unsigned long long __x) { return __builtin_popcountll(__x); }
__HIP_DEVICE int __clz(int __x) { return __builtin_clzg((unsigned)__x, 32); }
__HIP_DEVICE int __clzll(long long __x) { return __builtin_clzg((unsigned long long)__x, 64); }
__HIP_DEVICE unsigned __ffs(int __x) { return __builtin_ffs(__x); }
__HIP_DEVICE unsigned __ffsll(long long __x) { return __builtin_ffsll(__x); }
__HIP_DEVICE unsigned __brev(unsigned __x) { return __builtin_bitreverse32(__x); }
__HIP_DEVICE unsigned long long __brevll(unsigned long long __x) { return __builtin_bitreverse64(__x); }

// The place of the nth set bit from `base` on, downwards for a negative n, or -1.
__HIP_DEVICE int __fns64(uint64_t __mask, unsigned __base, int __n) {
  if (__n == 0) return __mask >> __base & 1 ? __base : -1;
  uint64_t __rest = __n > 0 ? __mask >> __base : __brevll(__mask) >> (63 - __base);
  for (int __skipped = abs(__n); __rest && --__skipped;) __rest &= __rest - 1;
  return !__rest ? -1 : __n > 0 ? __base + __builtin_ctzll(__rest) : __base - __builtin_ctzll(__rest);
}
__HIP_DEVICE int __fns32(uint64_t __mask, unsigned __base, int __n) { return __fns64((unsigned)__mask, __base, __n); }
__HIP_DEVICE unsigned __fns(unsigned __mask, unsigned __base, int __n) { return __fns64(__mask, __base, __n); }

#define __HIP_BIT_FIELDS(T, bits)                                                                                      \
  __HIP_DEVICE T __bitextract_u##bits(T __x, unsigned __offset, unsigned __width) {                                    \
    return __x >> __offset % bits & ((T(1) << __width % bits) - 1);                                                    \
  }                                                                                                                    \
  __HIP_DEVICE T __bitinsert_u##bits(T __x, T __field, unsigned __offset, unsigned __width) {                          \
    T __mask = ((T(1) << __width % bits) - 1) << __offset % bits;                                                      \
    return (__x & ~__mask) | (__field << __offset % bits & __mask);                                                    \
  }
__HIP_BIT_FIELDS(uint32_t, 32)
__HIP_BIT_FIELDS(uint64_t, 64)
#undef __HIP_BIT_FIELDS

__HIP_DEVICE unsigned __funnelshift_l(unsigned __low, unsigned __high, unsigned __by) {
  return ((uint64_t)__high << 32 | __low) << __by % 32 >> 32;
}
__HIP_DEVICE unsigned __funnelshift_r(unsigned __low, unsigned __high, unsigned __by) {
  return ((uint64_t)__high << 32 | __low) >> __by % 32;
}
__HIP_DEVICE unsigned __funnelshift_lc(unsigned __low, unsigned __high, unsigned __by) {
  return __by < 32 ? __funnelshift_l(__low, __high, __by) : __low;
}
__HIP_DEVICE unsigned __funnelshift_rc(unsigned __low, unsigned __high, unsigned __by) {
  return __by < 32 ? __funnelshift_r(__low, __high, __by) : __high;
}

__HIP_DEVICE unsigned __byte_perm(unsigned __x, unsigned __y, unsigned __choice) {
#ifdef __NVPTX__
  return __nvvm_prmt(__x, __y, __choice & 0x7777);
#else
  unsigned __bytes = 0;
  for (int __i = 0; __i < 4; ++__i, __choice >>= 4)
    __bytes |= ((__choice & 4 ? __y : __x) >> 8 * (__choice & 3) & 0xff) << 8 * __i;
  return __bytes;
#endif
}

__HIP_DEVICE int __hadd(int __x, int __y) { return (__x & __y) + ((__x ^ __y) >> 1); }
__HIP_DEVICE int __rhadd(int __x, int __y) { return (__x | __y) - ((__x ^ __y) >> 1); }
__HIP_DEVICE unsigned __uhadd(unsigned __x, unsigned __y) { return (__x & __y) + ((__x ^ __y) >> 1); }
__HIP_DEVICE unsigned __urhadd(unsigned __x, unsigned __y) { return (__x | __y) - ((__x ^ __y) >> 1); }
__HIP_DEVICE int __mul24(int __x, int __y) { return unsigned(__x << 8 >> 8) * unsigned(__y << 8 >> 8); }
__HIP_DEVICE unsigned __umul24(unsigned __x, unsigned __y) { return (__x & 0xffffff) * (__y & 0xffffff); }
__HIP_DEVICE int __mulhi(int __x, int __y) { return (int64_t)__x * __y >> 32; }
__HIP_DEVICE unsigned __umulhi(unsigned __x, unsigned __y) { return (uint64_t)__x * __y >> 32; }
__HIP_DEVICE long long __mul64hi(long long __x, long long __y) { return __gpu_mulhi_i64(__x, __y); }
__HIP_DEVICE unsigned long long __umul64hi(unsigned long long __x, unsigned long long __y) {
  return __gpu_mulhi_u64(__x, __y);
}
__HIP_DEVICE unsigned __sad(int __x, int __y, unsigned __sum) { return __sum + max(__x, __y) - min(__x, __y); }
__HIP_DEVICE unsigned __usad(unsigned __x, unsigned __y, unsigned __sum) { return __sum + max(__x, __y) - min(__x, __y); }

__HIP_DEVICE int __float_as_int(float __x) { return __hip::__bits_as<int>(__x); }
__HIP_DEVICE unsigned __float_as_uint(float __x) { return __hip::__bits_as<unsigned>(__x); }
__HIP_DEVICE float __int_as_float(int __x) { return __hip::__bits_as<float>(__x); }
__HIP_DEVICE float __uint_as_float(unsigned __x) { return __hip::__bits_as<float>(__x); }
__HIP_DEVICE long long __double_as_longlong(double __x) { return __hip::__bits_as<long long>(__x); }
__HIP_DEVICE double __longlong_as_double(long long __x) { return __hip::__bits_as<double>(__x); }
__HIP_DEVICE int __double2hiint(double __x) { return __double_as_longlong(__x) >> 32; }
__HIP_DEVICE int __double2loint(double __x) { return __double_as_longlong(__x); }
__HIP_DEVICE double __hiloint2double(int __high, int __low) {
  return __longlong_as_double((uint64_t)__high << 32 | (unsigned)__low);
}

#define __HIP_CONVERT(Float, name, Integer, how)                                                                       \
  __HIP_DEVICE Integer __##Float##2##name##_##how(Float __x) {                                                         \
    return __hip::__to_integer<Integer>(__x, __hip::__##how);                                                          \
  }                                                                                                                    \
  __HIP_DEVICE Float __##name##2##Float##_##how(Integer __x) { return __hip::__to_float<Float>(__x, __hip::__##how); }
#define __HIP_CONVERSIONS(Float)                                                                                       \
  __HIP_EACH_ROUNDING(__HIP_CONVERT, Float, int, int)                                                                  \
  __HIP_EACH_ROUNDING(__HIP_CONVERT, Float, uint, unsigned)                                                            \
  __HIP_EACH_ROUNDING(__HIP_CONVERT, Float, ll, long long)                                                             \
  __HIP_EACH_ROUNDING(__HIP_CONVERT, Float, ull, unsigned long long)
#define __HIP_NARROW(name, how)                                                                                        \
  __HIP_DEVICE float name##_##how(double __x) { return __hip::__narrowed<float>(__x, __hip::__##how); }
__HIP_CONVERSIONS(float)
__HIP_CONVERSIONS(double)
__HIP_EACH_ROUNDING(__HIP_NARROW, __double2float)
#undef __HIP_NARROW
#undef __HIP_CONVERSIONS
#undef __HIP_CONVERT

// These round once each, so they are never fused with their neighbours.
#define __HIP_ALONE(T, name, operation)                                                                                \
  __HIP_DEVICE T name(T __x, T __y) { _Pragma("clang fp contract(off) reassociate(off)") return __x operation __y; }
#define __HIP_ROUNDED(T, t)                                                                                            \
  __HIP_ALONE(T, __##t##add_rn, +)                                                                                     \
  __HIP_ALONE(T, __##t##sub_rn, -)                                                                                     \
  __HIP_ALONE(T, __##t##mul_rn, *)                                                                                     \
  __HIP_ALONE(T, __##t##div_rn, /)                                                                                     \
  __HIP_DEVICE T __##t##rcp_rn(T __x) { return 1 / __x; }                                                              \
  __HIP_DEVICE T __##t##sqrt_rn(T __x) { return std::sqrt(__x); }
__HIP_ROUNDED(float, f)
__HIP_ROUNDED(double, d)
#undef __HIP_ROUNDED
#undef __HIP_ALONE
__HIP_DEVICE float __fmaf_rn(float __x, float __y, float __z) { return fmaf(__x, __y, __z); }
__HIP_DEVICE double __fma_rn(double __x, double __y, double __z) { return fma(__x, __y, __z); }
__HIP_DEVICE float __frsqrt_rn(float __x) { return rsqrtf(__x); }
__HIP_DEVICE float __saturatef(float __x) { return fminf(fmaxf(__x, 0), 1); }

// The fast and less accurate forms, where a GPU has instructions for them.
#if defined(__NVPTX__)
#define __HIP_FAST(on_nvidia, on_amd, otherwise) on_nvidia
#elif defined(__AMDGPU__)
#define __HIP_FAST(on_nvidia, on_amd, otherwise) on_amd
#else
#define __HIP_FAST(on_nvidia, on_amd, otherwise) otherwise
#endif
__HIP_DEVICE float __exp2f(float __x) {
  return __HIP_FAST(__nvvm_ex2_approx_f(__x), __builtin_amdgcn_exp2f(__x), exp2f(__x));
}
__HIP_DEVICE float __log2f(float __x) {
  return __HIP_FAST(__nvvm_lg2_approx_f(__x), __builtin_amdgcn_logf(__x), log2f(__x));
}
__HIP_DEVICE float __sinf(float __x) { return __HIP_FAST(__nvvm_sin_approx_f(__x), sinf(__x), sinf(__x)); }
__HIP_DEVICE float __cosf(float __x) { return __HIP_FAST(__nvvm_cos_approx_f(__x), cosf(__x), cosf(__x)); }
__HIP_DEVICE float __fdividef(float __x, float __y) {
  return __HIP_FAST(__nvvm_div_approx_f(__x, __y), __x / __y, __x / __y);
}
#undef __HIP_FAST

#if defined(__NVPTX__) || defined(__AMDGPU__)
__HIP_DEVICE float __expf(float __x) { return __exp2f(__x * float(M_LOG2E)); }
__HIP_DEVICE float __exp10f(float __x) { return __exp2f(__x * float(M_LN10 / M_LN2)); }
__HIP_DEVICE float __logf(float __x) { return __log2f(__x) * float(M_LN2); }
__HIP_DEVICE float __log10f(float __x) { return __log2f(__x) * float(M_LN2 / M_LN10); }
#else
__HIP_DEVICE float __expf(float __x) { return expf(__x); }
__HIP_DEVICE float __exp10f(float __x) { return exp10f(__x); }
__HIP_DEVICE float __logf(float __x) { return logf(__x); }
__HIP_DEVICE float __log10f(float __x) { return log10f(__x); }
#endif
__HIP_DEVICE float __powf(float __x, float __y) { return powf(__x, __y); }
__HIP_DEVICE float __tanf(float __x) { return __fdividef(__sinf(__x), __cosf(__x)); }
__HIP_DEVICE void __sincosf(float __x, float *__sine, float *__cosine) { *__sine = __sinf(__x), *__cosine = __cosf(__x); }

// They differ from plain accesses only in their hints to the cache.
#define __HIP_LOAD(name) template <class _T> __HIP_DEVICE _T name(const _T *__from) { return *__from; }
#define __HIP_STORE(name)                                                                                              \
  template <class _T, class _V> __HIP_DEVICE void name(_T *__to, _V __value) { *__to = __value; }
__HIP_LOAD(__ldg) __HIP_LOAD(__ldca) __HIP_LOAD(__ldcs) __HIP_LOAD(__ldlu)
__HIP_STORE(__stwb) __HIP_STORE(__stcs) __HIP_STORE(__stcg) __HIP_STORE(__stwt)
#undef __HIP_STORE
#undef __HIP_LOAD

namespace __hip {
// The widest integer that a type's alignment allows.
template <class _T, size_t _Bytes = alignof(_T)>
using __piece_of = typename std::conditional<
    _Bytes >= 4, typename std::conditional<_Bytes >= 8, uint64_t, uint32_t>::type,
    typename std::conditional<_Bytes == 2, uint16_t, uint8_t>::type>::type;
} // namespace __hip

// Programs use these to see what other blocks have written, so they pass a compute unit's own cache.
template <class _T> __HIP_DEVICE _T __ldcg(const _T *__from) {
  using _Piece = __hip::__piece_of<_T>;
  typedef _Piece __attribute__((__may_alias__)) _Alias;
  _Piece __pieces[sizeof(_T) / sizeof(_Piece)];
#pragma unroll
  for (_Piece &__piece : __pieces) __piece = ((const volatile _Alias *)__from)[&__piece - __pieces];
  return __builtin_bit_cast(_T, __pieces);
}
template <class _T> __HIP_DEVICE _T __ldcv(const _T *__from) { return __ldcg(__from); }

__HIP_DEVICE unsigned __isShared(const void *__pointer) { return __gpu_is_ptr_local((void *)__pointer); }
__HIP_DEVICE unsigned __isLocal(const void *__pointer) { return __gpu_is_ptr_private((void *)__pointer); }
