// What the two floating-point types of 16 bits share. Their arithmetic is done in float, which has
// more than twice their precision, so a sum, product, quotient or root is still rounded rightly.
#pragma once

#include <hip/hip_runtime.h>

#include <hip/device/rounding.h>

#ifdef __clang__
#define __HIP_UNFUSED _Pragma("clang fp contract(off)")
#else
#define __HIP_UNFUSED
#endif

// The members that let T, whose bits are in `field`, be volatile. As templates they keep it trivial.
#define __HIP_SMALL_VOLATILE(T, field)                                                                                 \
  __HIP_REPLACEABLE T(const volatile T &__other) : field(__other.field) {}                                             \
  __HIP_REPLACEABLE void operator=(T __other) volatile { field = __other.field; }                                      \
  __HIP_ANYWHERE operator float() const volatile { return float(T(*this)); }

// With one of C's numbers it counts as a float. Otherwise either operand could be converted.
#define __HIP_SMALL_MIXED(T, op)                                                                                       \
  template <class _U, __hip::__only_if<std::is_arithmetic<_U>::value> = 0>                                             \
  __HIP_ANYWHERE auto operator op(T __a, _U __b)->decltype(1.0f op __b) { return float(__a) op __b; }                  \
  template <class _U, __hip::__only_if<std::is_arithmetic<_U>::value> = 0>                                             \
  __HIP_ANYWHERE auto operator op(_U __a, T __b)->decltype(__a op 1.0f) { return __a op float(__b); }

// The operators and functions of one number. T converts to and from float, and has `__hfma` already.
#define __HIP_SMALL_OPERATOR(T, op, name)                                                                              \
  __HIP_REPLACEABLE T operator op(T __a, T __b) { return T(float(__a) op float(__b)); }                                \
  __HIP_ANYWHERE T &operator op##=(T &__a, T __b) { return __a = __a op __b; }                                         \
  template <class _V, __hip::__only_if<std::is_same<const _V, const volatile T>::value> = 0>                           \
  __HIP_ANYWHERE T operator op(_V &__a, _V &__b) { return T(__a) op T(__b); }                                          \
  __HIP_REPLACEABLE void operator op##=(volatile T &__a, T __b) { __a = T(__a) op __b; }                               \
  __HIP_SMALL_MIXED(T, op)                                                                                             \
  template <class _U, __hip::__only_if<std::is_arithmetic<_U>::value> = 0>                                             \
  __HIP_ANYWHERE _U &operator op##=(_U &__a, T __b) { return __a op## = float(__b); }                                  \
  __HIP_ANYWHERE T __h##name(T __a, T __b) { return __a op __b; }                                                      \
  __HIP_ANYWHERE T __h##name##_rn(T __a, T __b) { __HIP_UNFUSED return T(float(__a) op float(__b)); }                  \
  __HIP_ANYWHERE T __h##name##_sat(T __a, T __b) { return __hip::__saturated(__a op __b); }
// Those that end in u are also true if an operand is a NaN.
#define __HIP_SMALL_COMPARISON(T, op, name)                                                                            \
  __HIP_REPLACEABLE bool operator op(T __a, T __b) { return float(__a) op float(__b); }                                \
  __HIP_SMALL_MIXED(T, op)                                                                                             \
  __HIP_ANYWHERE bool __h##name(T __a, T __b) { return !__hisnan(__a) && !__hisnan(__b) && __a op __b; }               \
  __HIP_ANYWHERE bool __h##name##u(T __a, T __b) { return __hisnan(__a) || __hisnan(__b) || __a op __b; }
#define __HIP_SMALL_STEP(T, op, by)                                                                                    \
  __HIP_ANYWHERE T &operator op(T &__a) { return __a by##= __hip::__one(__a); }                                        \
  __HIP_ANYWHERE T operator op(T &__a, int) {                                                                          \
    T __before = __a;                                                                                                  \
    op __a;                                                                                                            \
    return __before;                                                                                                   \
  }
#define __HIP_SMALL_SCALAR(T)                                                                                          \
  namespace __hip {                                                                                                    \
  __HIP_ANYWHERE T __one(T) { return T(1.0f); }                                                                        \
  __HIP_ANYWHERE T __saturated(T __a) { return T(fminf(fmaxf(float(__a), 0), 1)); }                                    \
  }                                                                                                                    \
  __HIP_ANYWHERE bool __hisnan(T __a) { return float(__a) != float(__a); }                                             \
  __HIP_ANYWHERE int __hisinf(T __a) { return (float(__a) == INFINITY) - (float(__a) == -INFINITY); }                  \
  __HIP_ANYWHERE T __hneg(T __a) { return __hip::__bits_as<T>(uint16_t(__hip::__bits_as<uint16_t>(__a) ^ 0x8000)); }   \
  __HIP_ANYWHERE T __habs(T __a) { return __hip::__bits_as<T>(uint16_t(__hip::__bits_as<uint16_t>(__a) & 0x7fff)); }   \
  __HIP_ANYWHERE T operator+(T __a) { return __a; }                                                                    \
  __HIP_ANYWHERE T operator-(T __a) { return __hneg(__a); }                                                            \
  __HIP_SMALL_OPERATOR(T, +, add) __HIP_SMALL_OPERATOR(T, -, sub)                                                      \
  __HIP_SMALL_OPERATOR(T, *, mul) __HIP_SMALL_OPERATOR(T, /, div)                                                      \
  __HIP_SMALL_STEP(T, ++, +) __HIP_SMALL_STEP(T, --, -)                                                                \
  __HIP_SMALL_COMPARISON(T, ==, eq) __HIP_SMALL_COMPARISON(T, !=, ne) __HIP_SMALL_COMPARISON(T, <, lt)                 \
  __HIP_SMALL_COMPARISON(T, <=, le) __HIP_SMALL_COMPARISON(T, >, gt) __HIP_SMALL_COMPARISON(T, >=, ge)                 \
  __HIP_ANYWHERE T __hfma_sat(T __a, T __b, T __c) { return __hip::__saturated(__hfma(__a, __b, __c)); }               \
  __HIP_ANYWHERE T __hfma_relu(T __a, T __b, T __c) {                                                                  \
    T __sum = __hfma(__a, __b, __c);                                                                                   \
    return float(__sum) < 0 ? T(0.0f) : __sum;                                                                         \
  }                                                                                                                    \
  __HIP_ANYWHERE T __hmax(T __a, T __b) { return __hisnan(__a) || __b > __a ? __b : __a; }                             \
  __HIP_ANYWHERE T __hmin(T __a, T __b) { return __hisnan(__a) || __b < __a ? __b : __a; }                             \
  __HIP_ANYWHERE T __hmax_nan(T __a, T __b) { return __hisnan(__b) || __b > __a ? __b : __a; }                         \
  __HIP_ANYWHERE T __hmin_nan(T __a, T __b) { return __hisnan(__b) || __b < __a ? __b : __a; }

// The same for a pair P, whose members are `x` and `y`, and the functions of both.
#define __HIP_PAIRWISE(P, name, each)                                                                                  \
  __HIP_ANYWHERE P name(P __a, P __b) { return {each(__a.x, __b.x), each(__a.y, __b.y)}; }
#define __HIP_PAIR_OPERATOR(P, op, name)                                                                               \
  __HIP_PAIRWISE(P, operator op, __h##name)                                                                            \
  __HIP_ANYWHERE P &operator op##=(P &__a, P __b) { return __a = __a op __b; }                                         \
  __HIP_PAIRWISE(P, __h##name##2, __h##name)                                                                           \
  __HIP_PAIRWISE(P, __h##name##2_sat, __h##name##_sat)
#define __HIP_PAIR_TEST(P, T, name)                                                                                    \
  __HIP_ANYWHERE P __h##name##2(P __a, P __b) {                                                                        \
    return {T(float(__h##name(__a.x, __b.x))), T(float(__h##name(__a.y, __b.y)))};                                     \
  }                                                                                                                    \
  __HIP_ANYWHERE bool __hb##name##2(P __a, P __b) { return __h##name(__a.x, __b.x) && __h##name(__a.y, __b.y); }
#define __HIP_PAIR_COMPARISON(P, T, op, name, operator_test)                                                           \
  __HIP_PAIR_TEST(P, T, name) __HIP_PAIR_TEST(P, T, name##u)                                                           \
  __HIP_REPLACEABLE bool operator op(P __a, P __b) { return operator_test; }
#define __HIP_SMALL_FUNCTION(P, T, name, value)                                                                        \
  __HIP_ANYWHERE T h##name(T __a) {                                                                                    \
    float __x = float(__a);                                                                                            \
    return T(value);                                                                                                   \
  }                                                                                                                    \
  __HIP_ANYWHERE P h2##name(P __a) { return {h##name(__a.x), h##name(__a.y)}; }
#define __HIP_AS_IN_C(P, T, name) __HIP_SMALL_FUNCTION(P, T, name, name##f(__x))
#define __HIP_SMALL_PAIR(P, T)                                                                                         \
  namespace __hip {                                                                                                    \
  __HIP_ANYWHERE P __one(P) { return {T(1.0f), T(1.0f)}; }                                                             \
  }                                                                                                                    \
  __HIP_PAIR_OPERATOR(P, +, add) __HIP_PAIR_OPERATOR(P, -, sub)                                                        \
  __HIP_PAIR_OPERATOR(P, *, mul) __HIP_PAIR_OPERATOR(P, /, div)                                                        \
  __HIP_SMALL_STEP(P, ++, +) __HIP_SMALL_STEP(P, --, -)                                                                \
  __HIP_PAIRWISE(P, __h2div, __hdiv) __HIP_PAIRWISE(P, __hmax2, __hmax) __HIP_PAIRWISE(P, __hmin2, __hmin)             \
  __HIP_PAIR_COMPARISON(P, T, ==, eq, __hbeq2(__a, __b)) __HIP_PAIR_COMPARISON(P, T, !=, ne, !(__a == __b))            \
  __HIP_PAIR_COMPARISON(P, T, <, lt, __hblt2(__a, __b)) __HIP_PAIR_COMPARISON(P, T, <=, le, __hble2(__a, __b))         \
  __HIP_PAIR_COMPARISON(P, T, >, gt, __hbgt2(__a, __b)) __HIP_PAIR_COMPARISON(P, T, >=, ge, __hbge2(__a, __b))         \
  __HIP_ANYWHERE P __hfma2(P __a, P __b, P __c) { return {__hfma(__a.x, __b.x, __c.x), __hfma(__a.y, __b.y, __c.y)}; } \
  __HIP_ANYWHERE P __hfma2_sat(P __a, P __b, P __c) {                                                                  \
    return {__hfma_sat(__a.x, __b.x, __c.x), __hfma_sat(__a.y, __b.y, __c.y)};                                         \
  }                                                                                                                    \
  __HIP_ANYWHERE P __hneg2(P __a) { return {-__a.x, -__a.y}; }                                                         \
  __HIP_ANYWHERE P __habs2(P __a) { return {__habs(__a.x), __habs(__a.y)}; }                                           \
  __HIP_ANYWHERE P operator+(P __a) { return __a; }                                                                    \
  __HIP_ANYWHERE P operator-(P __a) { return __hneg2(__a); }                                                           \
  __HIP_ANYWHERE P __hisnan2(P __a) { return {T(float(__hisnan(__a.x))), T(float(__hisnan(__a.y)))}; }                 \
  __HIP_ANYWHERE P __hisinf2(P __a) { return {T(float(!!__hisinf(__a.x))), T(float(!!__hisinf(__a.y)))}; }             \
  __HIP_ANYWHERE float __low2float(P __a) { return float(__a.x); }                                                     \
  __HIP_ANYWHERE float __high2float(P __a) { return float(__a.y); }                                                    \
  __HIP_ANYWHERE P __lowhigh2highlow(P __a) { return {__a.y, __a.x}; }                                                 \
  __HIP_AS_IN_C(P, T, ceil) __HIP_AS_IN_C(P, T, cos) __HIP_AS_IN_C(P, T, exp) __HIP_AS_IN_C(P, T, exp10)               \
  __HIP_AS_IN_C(P, T, exp2) __HIP_AS_IN_C(P, T, floor) __HIP_AS_IN_C(P, T, log) __HIP_AS_IN_C(P, T, log10)             \
  __HIP_AS_IN_C(P, T, log2) __HIP_AS_IN_C(P, T, rint) __HIP_AS_IN_C(P, T, sin) __HIP_AS_IN_C(P, T, sqrt)               \
  __HIP_AS_IN_C(P, T, trunc) __HIP_SMALL_FUNCTION(P, T, rcp, 1 / __x)                                                  \
  __HIP_SMALL_FUNCTION(P, T, rsqrt, 1 / sqrtf(__x))                                                                    \
  __HIP_SMALL_ATOMICS(P, T)

namespace __hip {
// Rounding this to a narrower type gives what rounding the exact number would: an inexact result is made odd.
__HIP_ANYWHERE float __sticky(float __nearest, bool __is_above, bool __is_below) {
  float __towards_zero = __direct(__nearest, __is_above, __is_below, __rz);
  return __bits_as<float>(__bits_as<unsigned>(__towards_zero) | (__is_above || __is_below));
}
__HIP_ANYWHERE float __sticky(double __x) { return __sticky(float(__x), float(__x) > __x, float(__x) < __x); }

// The product of two such numbers is exact in float, and Knuth's two-sum gives the error of the sum.
__HIP_ANYWHERE float __sticky_fma(float __a, float __b, float __c) {
  float __product = __a * __b, __sum = __product + __c, __part = __sum - __product;
  float __error = (__product - (__sum - __part)) + (__c - __part);
  return __sticky(__sum, __error < 0, __error > 0);
}
} // namespace __hip

#ifdef __HIP__
// Not every device has atomics of 16 bits, so a single number is changed within its word.
#define __HIP_SMALL_ATOMICS(P, T)                                                                                      \
  __HIP_DEVICE P atomicAdd(P *__at, P __x) {                                                                           \
    return __hip::__update<__MEMORY_SCOPE_DEVICE>(__at, [__x](P __old) { return __old + __x; });                       \
  }                                                                                                                    \
  __HIP_DEVICE T atomicAdd(T *__at, T __x) {                                                                           \
    bool __is_high = (uintptr_t)__at & 2;                                                                              \
    P __pair = __hip::__update<__MEMORY_SCOPE_DEVICE>((P *)(__at - __is_high), [=](P __old) {                          \
      return __is_high ? P(__old.x, __old.y + __x) : P(__old.x + __x, __old.y);                                        \
    });                                                                                                                \
    return __is_high ? __pair.y : __pair.x;                                                                            \
  }                                                                                                                    \
  __HIP_DEVICE P unsafeAtomicAdd(P *__at, P __x) { return atomicAdd(__at, __x); }                                      \
  __HIP_DEVICE T unsafeAtomicAdd(T *__at, T __x) { return atomicAdd(__at, __x); }
#else
#define __HIP_SMALL_ATOMICS(P, T)
#endif
