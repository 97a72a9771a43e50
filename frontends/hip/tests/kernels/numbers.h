// Vectors, small floats, mathematics and intrinsics. The wanted values are exact, or from the
// host's long double functions.
#include <hip/hip_bf16.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>

// Each X has an expression for the device, and its value.
#define STORE(expression, ...) *out++ = (expression);
#define COMPARE(expression, ...)                                                                                       \
  if (*next++ != decltype(got)::value_type(__VA_ARGS__)) printf("%s gives %.17g\n", #expression, double(next[-1])), exit(1);
#define ONE(...) +1
#define CHECK_TABLE(T, TABLE)                                                                                          \
  auto got = launch<T>(1, 1, 0 TABLE(ONE), [] __device__(T *out) { TABLE(STORE) });                                    \
  auto next = got.begin();                                                                                             \
  TABLE(COMPARE)

static_assert(sizeof(float3) == 12 && alignof(float3) == 4 && alignof(float4) == 16 && alignof(uchar2) == 2);
static_assert(std::is_trivial_v<double2> && std::is_trivial_v<half2>);

namespace with_std {
using std::max, ::max;
static_assert(max(3, 4) == 4 && max<double>(1, 2) / 4 == 0.5);
} // namespace with_std

// A program's own functions come before those of the headers.
__device__ float3 operator*(float3 a, float3 b) { return make_float3(a.x * b.y, 0, 0); }
__host__ __device__ float rcbrtf(float) { return 42; }

#define VECTORS(X)                                                                                                     \
  X((make_float4(1, 2, 3, opaque(4)) * 2 - float4(0.5f)).w, 7.5)                                                       \
  X((12 / make_int3(1, opaque(2), 3) % 4).y, 2)                                                                        \
  X((~make_uchar2(1, opaque(2)) >> 1).y, 126)                                                                          \
  X(make_short2(1, opaque(2)) != make_short2(1, 3), 1)                                                                 \
  X((make_float3(opaque(2), 0, 0) * make_float3(0, 3, 0)).x, 6)                                                        \
  X(sizeof(pow(opaque(3.0f), 2)) + sizeof(std::pow(opaque(3.0f), 2)) + round(std::hypot(opaque(2.0f), 3.0f, 6.0f)), 15)\
  X(rcbrtf(opaque(8)), 42)                                                                                             \
  X(hipCimagf(hipCdivf(make_hipComplex(opaque(-4), 8), make_hipComplex(2, 2))), 3)

CASE(vectors) { CHECK_TABLE(float, VECTORS) }

__device__ int length(const char *text) {
  int count = 0;
  while (text[count]) count++;
  return count;
}

#define INTEGERS(X)                                                                                                    \
  X(__popcll(opaque(0xf00000001ull)) + __clz(opaque(0)) + __ffs(opaque(8)), 41)                                        \
  X(__brev(opaque(6u)), 0x60000000)                                                                                    \
  X(__byte_perm(opaque(0x03020100u), 0x07060504, 0x7150), 0x07010500)                                                  \
  X(__funnelshift_l(opaque(0x80000000u), 1, 33) + __funnelshift_rc(opaque(1u), 16, 40), 19)                            \
  X(__fns(opaque(0b101100u), 3, 2) * 10 + __fns(opaque(0b101100u), 4, -2), 52)                                         \
  X(__hadd(opaque(INT_MAX), INT_MAX - 1), INT_MAX - 1)                                                                 \
  X(__mul24(opaque(0x1ffffff), 5), -5)                                                                                 \
  X(__umul64hi(opaque(1ull << 63), 6) + __mulhi(opaque(-1), 2), 2)                                                     \
  X(__sad(opaque(-3), 4, 10), 17)                                                                                      \
  X(__bitinsert_u32(opaque(0xffu), 0x15, 4, 4), 0x5f)                                                                  \
  X(__float2int_rn(opaque(2.5f)) * 100 + __float2int_rd(opaque(-0.5f)), 199)                                           \
  X(__float2uint_rz(opaque(5e9f)), UINT_MAX)                                                                           \
  X(__double2ll_ru(opaque(double(NAN))), 0)                                                                            \
  X(__int2float_rz(opaque(INT_MAX)), INT_MAX - 127)                                                                    \
  X(__ll2float_rd(opaque(-16777217ll)), -16777218)                                                                     \
  X(__float_as_uint(__double2float_ru(opaque(1 + 1e-12))), 0x3f800001)                                                 \
  X(__double2hiint(opaque(1.0)), 0x3ff00000)                                                                           \
  X(__float_as_uint(__fadd_rn(__fmul_rn(opaque(1 + 0x1p-13f), opaque(1 - 0x1p-13f)), -1)), 0)                          \
  X(max<long long>(opaque(100000), 1) * 100000 + min<int>(opaque(1.5), 2.5) + max(opaque(1), 2l), 10000000003)         \
  X((opaque(7) / opaque(0) + opaque(7ul) % opaque(0ul)) * opaque(0), 0)                                                \
  X(int(opaque(1e20f)) + 2ll * unsigned(opaque(-5.0f)) + int(opaque(NAN)), INT_MAX)                                    \
  X(int(opaque(-1e20f)) + 1ll * int(opaque(-2.5f)) + unsigned(opaque(5e9f)), INT_MIN - 2ll + UINT_MAX)                 \
  X(length("three" + opaque(1)), 4)                                                                                    \
  X(ilogbf(opaque(1000.0f)) + llrint(opaque(2.5)), 11)

CASE(intrinsics) { CHECK_TABLE(long long, INTEGERS) }

#define SMALL_FLOATS(X)                                                                                                \
  X(half(opaque(2048.0f)) + half(3), 2052)                                                                             \
  X(half(opaque(1.5f)) * 3, 4.5)                                                                                       \
  X(__hfma(half(opaque(1 + 0x1p-10f)), half(1 - 0x1p-10f), half(-1 + 0x1p-6f)), 0x1p-6)                                \
  X(__float2half_rd(opaque(-1.0001f)), -1 - 0x1p-10)                                                                   \
  X(__int2half_rz(opaque(100000)), 65504)                                                                              \
  X(__half2int_ru(half(opaque(1.25f))), 2)                                                                             \
  X(__high2float(__hmul2(__floats2half2_rn(1, opaque(3.0f)), __float2half2_rn(0.5f))), 1.5)                            \
  X(__hgtu(__ushort_as_half(opaque(0x7e00)), half(1)) + __hne(__ushort_as_half(opaque(0x7e00)), half(1)), 1)           \
  X(hsqrt(half(opaque(9))), 3)                                                                                         \
  X(__float2bfloat16(opaque(257.0f)) + __hip_bfloat16(3), 260)

CASE(small_floats) {
  CHECK_TABLE(float, SMALL_FLOATS)
  auto sums = launch<half>(1, 30, 2, [] __device__(half *out) { atomicAdd(out + threadIdx.x % 2, half(threadIdx.x)); });
  SAME(float(sums[0]), 210), SAME(float(sums[1]), 225);
  auto shared = launch<half>(1, 1, 3, [] __device__(half *out) {
    volatile half *each = out;
    each[0] = half(2), each[1] = each[0], each[1] += each[0];
    __stcg(out + 2, __hadd_rn(__ldcg(out + 1), each[0] * each[1]));
  });
  SAME(float(shared[2]), 12);
}

// Each X has a function, an operand, and what is right for an operand `x`.
#define FUNCTIONS(X)                                                                                                   \
  X(exp, 1.5, expl(x)) X(std::log, 7, logl(x)) X(cbrt, 5, cbrtl(x)) X(rsqrt, 3, 1 / sqrtl(x))                          \
  X(erfcx, 0.5, expl(x * x) * erfcl(x)) X(erfcx, 9, expl(x * x) * erfcl(x))                                            \
  X(normcdf, -6, erfcl(-x / sqrtl(2)) / 2) X(cospi, 100.25, sqrtl(0.5)) X(sinpi, -7.5, 1)                              \
  X(erfinv, 0.25, solve(erfl, x)) X(erfinv, -0.875, solve(erfl, x)) X(erfcinv, 0x1p-70, solve(erfcl, x))               \
  X(cyl_bessel_i1, 2.5, std::cyl_bessel_il(1, x))

inline long double solve(long double (*function)(long double), long double value) {
  long double low = -30, high = 30;
  for (int step = 0; step < 100; ++step)
    ((function((low + high) / 2) < value) == (function(0) < function(1)) ? low : high) = (low + high) / 2;
  return low;
}

#define EVALUATE(function, operand, ...) *out++ = function(opaque(T(operand)));
#define CLOSE(function, operand, ...)                                                                                  \
  if (long double x = operand; !(fabsl(*next++ / (__VA_ARGS__) - 1) <= tolerance))                                     \
    printf("%s(%s) gives %.17g\n", #function, #operand, next[-1]), exit(1);

CASE(mathematics) {
  using T = float;
  // Vulkan promises least.
  const double tolerance = 0x1p-11;
  auto got = launch<T>(1, 1, 0 FUNCTIONS(ONE), [] __device__(T *out) { FUNCTIONS(EVALUATE) });
  auto next = got.begin();
  FUNCTIONS(CLOSE)
}

CASE(doubles_beyond_vulkan) {
  using T = double;
  const double tolerance = 0x1p-49;
  auto got = launch<T>(1, 1, 2 FUNCTIONS(ONE), [] __device__(T *out) {
    UNLESS_ON_VULKAN(FUNCTIONS(EVALUATE); int quotient; out[0] = remquo(opaque(-29.0), 3.0, &quotient); out[1] = quotient;)
  });
  auto next = got.begin();
  FUNCTIONS(CLOSE)
  SAME(next[0], 1), SAME(int(next[1]) % 8, -2);
}
