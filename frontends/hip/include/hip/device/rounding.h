// Conversions that round in a given direction, for the intrinsics that end in _rn, _rz, _ru and _rd.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include <hip/host_defines.h>

namespace __hip {
enum __rounding { __rn, __rz, __ru, __rd };

// Calls X once for each direction, with the arguments before it.
#define __HIP_EACH_ROUNDING(X, ...) X(__VA_ARGS__, rn) X(__VA_ARGS__, rz) X(__VA_ARGS__, ru) X(__VA_ARGS__, rd)

template <class _To, class _From> __HIP_ANYWHERE _To __bits_as(_From __x) { return __builtin_bit_cast(_To, __x); }

template <class _T>
using __bits_of = typename std::conditional<
    sizeof(_T) == 2, unsigned short, typename std::conditional<sizeof(_T) == 4, unsigned, unsigned long>::type>::type;

// The least power of two that an integer type cannot hold.
template <class _Float, class _Integer> constexpr _Float __beyond() {
  return _Float((std::numeric_limits<_Integer>::max)() / 2 + 1) * 2;
}

// A number out of range gives the nearest end of the range, and a NaN gives zero.
template <class _Integer, class _Float> __HIP_ANYWHERE _Integer __to_integer(_Float __x, __rounding __how) {
  using __limits = std::numeric_limits<_Integer>;
  __x = __how == __rn ? std::rint(__x)
        : __how == __ru ? std::ceil(__x)
        : __how == __rd ? std::floor(__x)
                        : __x;
  if (__x >= __beyond<_Float, _Integer>()) return (__limits::max)();
  if (__x <= _Float((__limits::min)())) return (__limits::min)();
  return __x == __x ? _Integer(__x) : 0;
}

// Moves the nearest number by one step, if it is on the wrong side of the exact one.
template <class _T> __HIP_ANYWHERE _T __direct(_T __nearest, bool __is_above, bool __is_below, __rounding __how) {
  using _Bits = __bits_of<_T>;
  _Bits __bits = __bits_as<_Bits>(__nearest);
  bool __is_negative = __bits >> (8 * sizeof(_T) - 1);
  bool __rises = __is_below && (__how == __ru || (__how == __rz && __is_negative));
  bool __falls = __is_above && (__how == __rd || (__how == __rz && !__is_negative));
  return __rises || __falls ? __bits_as<_T>(_Bits(__rises != __is_negative ? __bits + 1 : __bits - 1)) : __nearest;
}

template <class _Narrow, class _Wide> __HIP_ANYWHERE _Narrow __narrowed(_Wide __x, __rounding __how) {
  _Narrow __nearest = _Narrow(__x);
  return __direct(__nearest, _Wide(__nearest) > __x, _Wide(__nearest) < __x, __how);
}

template <class _Float, class _Integer> __HIP_ANYWHERE _Float __to_float(_Integer __x, __rounding __how) {
  _Float __nearest = _Float(__x);
  bool __is_beyond = __nearest >= __beyond<_Float, _Integer>();
  return __direct(__nearest, __is_beyond || _Integer(__nearest) > __x, !__is_beyond && _Integer(__nearest) < __x, __how);
}
} // namespace __hip
