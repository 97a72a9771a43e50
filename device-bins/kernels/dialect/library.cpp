// The C++ library. The CPU device's is the system's, which confirms what is asserted here.
#include <cmath>
#include <cstdint>
#include <gpuintrin.h>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

using namespace std;

enum class Small : int8_t { one = 1 };
struct Base {};
struct Derived final : Base {
  int x;
};
struct Moved {
  Moved(int) noexcept;
  Moved(Moved &&);
};

static_assert(is_same_v<decay_t<const int (&)[2]>, const int *> && !is_same_v<int, const int>);
static_assert(is_same_v<remove_cv_t<remove_reference_t<const volatile int &&>>, int>);
static_assert(is_same_v<add_pointer_t<add_const_t<remove_pointer_t<int *const>>>, const int *>);
static_assert(is_same_v<make_unsigned_t<long>, unsigned long>);
static_assert(is_same_v<make_signed_t<const uint8_t>, const int8_t>);
static_assert(is_same_v<underlying_type_t<Small>, int8_t> && is_enum_v<Small>);
static_assert(is_same_v<common_type_t<char, float, long>, float>);
static_assert(is_same_v<conditional_t<false, int, enable_if_t<true>>, void>);
static_assert(is_same_v<invoke_result_t<int Derived::*, Derived &>, int &>);
static_assert(is_invocable_r_v<long, int (*)(char), int> && !is_invocable_v<int (*)(char), Base>);
static_assert(is_integral_v<bool> && !is_integral_v<Small> && is_floating_point_v<const double>);
static_assert(is_signed_v<float> && !is_signed_v<Small> && is_unsigned_v<bool>);
static_assert(!is_unsigned_v<Small> && is_null_pointer_v<const nullptr_t> && is_scalar_v<Small>);
static_assert(is_base_of_v<Base, Derived> && is_final_v<Derived> && is_empty_v<Base>);
static_assert(is_convertible_v<Derived *, Base *> && !is_convertible_v<Base *, Derived *>);
static_assert(is_trivially_copyable_v<Derived> && is_trivially_copy_assignable_v<Derived>);
static_assert(is_nothrow_constructible_v<Moved, int> && !is_default_constructible_v<Moved>);
static_assert(is_move_constructible_v<Moved> && !is_nothrow_move_constructible_v<Moved>);
static_assert(!is_copy_constructible_v<Moved> && !is_move_assignable_v<Moved>);
static_assert(rank_v<int[2][3]> == 2 && extent_v<int[2][3], 1> == 3 && alignment_of_v<double> == 8);
static_assert(!conjunction_v<false_type, void> && disjunction_v<negation<false_type>, void>);

template <class T> using limits = numeric_limits<T>;
static_assert(limits<int8_t>::min() == -128 && limits<const uint16_t>::max() == 65535);
static_assert(limits<int64_t>::lowest() == INT64_MIN && limits<uint64_t>::max() == UINT64_MAX);
static_assert(limits<int>::digits == 31 && limits<int>::digits10 == 9 && !limits<int>::is_modulo);
static_assert(limits<bool>::max() && limits<bool>::digits == 1 && !limits<Base>::is_specialized);
static_assert(limits<float>::epsilon() == 0x1p-23f && limits<float>::lowest() == -0x1.fffffep127f);
static_assert(limits<double>::min() == 0x1p-1022 && limits<double>::denorm_min() == 0x1p-1074);
static_assert(limits<double>::max_digits10 == 17 && limits<float>::max_exponent == 128);
static_assert(limits<float>::infinity() > limits<float>::max() && limits<float>::is_iec559);

// A float stays a float, and an integer becomes a double.
static_assert(is_same_v<decltype(rsqrt(1.0f)), float> && is_same_v<decltype(rsqrt(1)), double>);
static_assert(is_same_v<decltype(exp10(1.0f)), float> && is_same_v<decltype(exp10(1)), double>);
static_assert(is_same_v<decltype(std::frexp(1.0f, declval<int *>())), float>);
static_assert(is_same_v<decltype(std::modf(1.0f, declval<float *>())), float>);

template <size_t... powers> static int polynomial(int x, index_sequence<powers...>) {
  return ((x << powers) + ...);
}

template <class T> static int kind(T &&) { return is_lvalue_reference_v<T>; }
template <class T> static int relay(T &&x) { return kind(std::forward<T>(x)); }

extern "C" __gpu_kernel void library(int x, int *results) {
  int sum = 0, other = 5;
  for (int each : {x, 2 * x, 100})
    sum += each;
  *results++ = sum;
  *results++ = polynomial(x, make_index_sequence<3>());
  *results++ = 10 * relay(x) + relay(std::move(x));
  swap(sum, other);
  *results++ = std::exchange(other, 0) - sum;
  auto [first, second] = make_pair(x, 2.5f);
  *results++ = first * (int)(2 * second) + (pair(x, 1) < pair(x, 2));
  float sine, cosine;
  sincos((float)(x - 3), &sine, &cosine);
  *results++ = (int)std::rint(10 * cosine + sine + 100 * rsqrt((float)(x + 1)));

  [[clang::loader_uninitialized]] static __gpu_local int tile[2];
  tile[0] = 1, tile[1] = x;
  swap(tile[0], tile[1]);
  *results++ = 10 * tile[0] + tile[1];
}
