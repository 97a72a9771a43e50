// The vector types, from char1 to double4, for any C or C++ compiler. Those of one, two and four
// elements are aligned to their size, up to 16 bytes.
#pragma once
#pragma GCC system_header

#include <hip/host_defines.h>

#define __HIP_ALIGNED(T, count) __attribute__((aligned(count * sizeof(T) < 16 ? count * sizeof(T) : 16)))

#ifdef __cplusplus
extern "C++" {
#include <type_traits>

namespace __hip {
template <class _T, unsigned _Count> struct __elements;
template <class _T> struct __elements<_T, 1> { _T x; };
template <class _T> struct __HIP_ALIGNED(_T, 2) __elements<_T, 2> { _T x, y; };
template <class _T> struct __elements<_T, 3> { _T x, y, z; };
template <class _T> struct __HIP_ALIGNED(_T, 4) __elements<_T, 4> { _T x, y, z, w; };

template <class _T, class... _Given> struct __all_convert : std::true_type {};
template <class _T, class _First, class... _Rest>
struct __all_convert<_T, _First, _Rest...>
    : std::integral_constant<bool, std::is_convertible<_First, _T>::value && __all_convert<_T, _Rest...>::value> {};

template <bool _Holds> using __only_if = typename std::enable_if<_Holds, int>::type;
} // namespace __hip

template <class _T, unsigned _Count> struct HIP_vector_type : __hip::__elements<_T, _Count> {
  using value_type = _T;

  HIP_vector_type() = default;

  template <class _X, class... _U,
            __hip::__only_if<1 + sizeof...(_U) == _Count && __hip::__all_convert<_T, _X, _U...>::value> = 0>
  __HIP_ANYWHERE constexpr HIP_vector_type(_X __first, _U... __rest) noexcept
      : __hip::__elements<_T, _Count>{_T(__first), _T(__rest)...} {}

  template <class _U, __hip::__only_if<(_Count > 1) && std::is_convertible<_U, _T>::value> = 0>
  __HIP_ANYWHERE constexpr explicit HIP_vector_type(_U __all) noexcept
      : HIP_vector_type(__repeated(_T(__all), std::integral_constant<unsigned, _Count>())) {}

  // Elements that the other lacks are zero.
  template <class _U, unsigned _Others>
  __HIP_ANYWHERE explicit HIP_vector_type(const HIP_vector_type<_U, _Others> &__other) noexcept {
    for (unsigned __i = 0; __i < _Count; ++__i) (*this)[__i] = __i < _Others ? _T(__other[__i]) : _T();
  }

  __HIP_ANYWHERE _T &operator[](unsigned __i) noexcept { return reinterpret_cast<_T *>(this)[__i]; }
  __HIP_ANYWHERE const _T &operator[](unsigned __i) const noexcept { return reinterpret_cast<const _T *>(this)[__i]; }

private:
  template <unsigned _N> using __count = std::integral_constant<unsigned, _N>;
  static constexpr HIP_vector_type __repeated(_T __x, __count<2>) { return {__x, __x}; }
  static constexpr HIP_vector_type __repeated(_T __x, __count<3>) { return {__x, __x, __x}; }
  static constexpr HIP_vector_type __repeated(_T __x, __count<4>) { return {__x, __x, __x, __x}; }
};

// No operator is a member, so that a program's own are preferred to these.
#define __HIP_VECTOR HIP_vector_type<_T, _N>
#define __HIP_OF_VECTORS(allowed) template <class _T, unsigned _N, __hip::__only_if<allowed> = 0> __HIP_ANYWHERE
#define __HIP_WITH_SCALAR(allowed)                                                                                     \
  template <class _T, unsigned _N, class _U, __hip::__only_if<allowed && std::is_convertible<_U, _T>::value> = 0>      \
  __HIP_ANYWHERE
#define __HIP_OPERATOR(op, allowed)                                                                                    \
  __HIP_OF_VECTORS(allowed) __HIP_VECTOR &operator op##=(__HIP_VECTOR &__a, __HIP_VECTOR __b) noexcept {               \
    for (unsigned __i = 0; __i < _N; ++__i) __a[__i] op## = __b[__i];                                                  \
    return __a;                                                                                                        \
  }                                                                                                                    \
  __HIP_OF_VECTORS(allowed) __HIP_VECTOR operator op(__HIP_VECTOR __a, __HIP_VECTOR __b) noexcept {                    \
    return operator op##=<_T, _N>(__a, __b);                                                                           \
  }                                                                                                                    \
  __HIP_WITH_SCALAR(allowed) __HIP_VECTOR &operator op##=(__HIP_VECTOR &__a, _U __b) noexcept {                        \
    return operator op##=<_T, _N>(__a, __HIP_VECTOR(__b));                                                             \
  }                                                                                                                    \
  __HIP_WITH_SCALAR(allowed) __HIP_VECTOR operator op(__HIP_VECTOR __a, _U __b) noexcept {                             \
    return operator op##=<_T, _N>(__a, __HIP_VECTOR(__b));                                                             \
  }                                                                                                                    \
  __HIP_WITH_SCALAR(allowed) __HIP_VECTOR operator op(_U __a, __HIP_VECTOR __b) noexcept {                             \
    return operator op<_T, _N>(__HIP_VECTOR(__a), __b);                                                                \
  }
#define __HIP_UNARY(op, allowed)                                                                                       \
  __HIP_OF_VECTORS(allowed) __HIP_VECTOR operator op(__HIP_VECTOR __a) noexcept {                                      \
    for (unsigned __i = 0; __i < _N; ++__i) __a[__i] = op __a[__i];                                                    \
    return __a;                                                                                                        \
  }
#define __HIP_STEP(op, by)                                                                                             \
  __HIP_OF_VECTORS(true) __HIP_VECTOR &operator op(__HIP_VECTOR &__a) noexcept { return __a by 1; }                    \
  __HIP_OF_VECTORS(true) __HIP_VECTOR operator op(__HIP_VECTOR &__a, int) noexcept {                                   \
    __HIP_VECTOR __before = __a;                                                                                       \
    __a by 1;                                                                                                          \
    return __before;                                                                                                   \
  }
#define __HIP_COMPARE(op, if_equal)                                                                                    \
  __HIP_OF_VECTORS(true) bool operator op(__HIP_VECTOR __a, __HIP_VECTOR __b) noexcept {                               \
    bool __is_equal = true;                                                                                            \
    for (unsigned __i = 0; __i < _N; ++__i) __is_equal &= __a[__i] == __b[__i];                                        \
    return __is_equal == if_equal;                                                                                     \
  }                                                                                                                    \
  __HIP_WITH_SCALAR(true) bool operator op(__HIP_VECTOR __a, _U __b) noexcept { return __a op __HIP_VECTOR(__b); }     \
  __HIP_WITH_SCALAR(true) bool operator op(_U __a, __HIP_VECTOR __b) noexcept { return __HIP_VECTOR(__a) op __b; }

#define __HIP_INTEGERS std::is_integral<_T>::value
__HIP_OPERATOR(+, true) __HIP_OPERATOR(-, true) __HIP_OPERATOR(*, true) __HIP_OPERATOR(/, true)
__HIP_OPERATOR(%, __HIP_INTEGERS) __HIP_OPERATOR(<<, __HIP_INTEGERS) __HIP_OPERATOR(>>, __HIP_INTEGERS)
__HIP_OPERATOR(&, __HIP_INTEGERS) __HIP_OPERATOR(|, __HIP_INTEGERS) __HIP_OPERATOR(^, __HIP_INTEGERS)
__HIP_UNARY(-, std::is_signed<_T>::value) __HIP_UNARY(~, __HIP_INTEGERS)
__HIP_STEP(++, +=) __HIP_STEP(--, -=)
__HIP_COMPARE(==, true) __HIP_COMPARE(!=, false)
#undef __HIP_INTEGERS
#undef __HIP_COMPARE
#undef __HIP_STEP
#undef __HIP_UNARY
#undef __HIP_OPERATOR
#undef __HIP_WITH_SCALAR
#undef __HIP_OF_VECTORS
#undef __HIP_VECTOR
} // extern "C++"

#define __HIP_VECTOR(name, T, count, parameters, ...)                                                                  \
  typedef HIP_vector_type<T, count> name##count;                                                                       \
  extern "C++" __HIP_REPLACEABLE constexpr name##count make_##name##count parameters { return {__VA_ARGS__}; }

#else

#define __HIP_VECTOR(name, T, count, parameters, ...)                                                                  \
  typedef struct __HIP_ALIGNED(T, (count == 3 ? 1 : count)) { T __VA_ARGS__; } name##count;                            \
  static inline name##count make_##name##count parameters {                                                            \
    name##count __vector = {__VA_ARGS__};                                                                              \
    return __vector;                                                                                                   \
  }

#endif

#define __HIP_VECTORS(name, T)                                                                                         \
  __HIP_VECTOR(name, T, 1, (T x), x)                                                                                   \
  __HIP_VECTOR(name, T, 2, (T x, T y), x, y)                                                                           \
  __HIP_VECTOR(name, T, 3, (T x, T y, T z), x, y, z)                                                                   \
  __HIP_VECTOR(name, T, 4, (T x, T y, T z, T w), x, y, z, w)
__HIP_VECTORS(char, char)
__HIP_VECTORS(uchar, unsigned char)
__HIP_VECTORS(short, short)
__HIP_VECTORS(ushort, unsigned short)
__HIP_VECTORS(int, int)
__HIP_VECTORS(uint, unsigned)
__HIP_VECTORS(long, long)
__HIP_VECTORS(ulong, unsigned long)
__HIP_VECTORS(longlong, long long)
__HIP_VECTORS(ulonglong, unsigned long long)
__HIP_VECTORS(float, float)
__HIP_VECTORS(double, double)
#undef __HIP_VECTORS
#undef __HIP_VECTOR
#undef __HIP_ALIGNED
