// Each work-item applies every function to its own operands, and has 24 results.
#include <gpuintrin.h>
#include <math.h>

#define OPERANDS(T)                                                                                \
  uint32_t item = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);                   \
  T x = operands[3 * item], y = operands[3 * item + 1], *next = results + 24 * item;               \
  int n = (int)operands[3 * item + 2]

// What every device has in both types.
#define COMMON(f)                                                                                  \
  int exponent;                                                                                    \
  *next++ = frexp##f(x, &exponent);                                                                \
  *next++ = exponent;                                                                              \
  next[0] = modf##f(x, &next[1]);                                                                  \
  next += 2;                                                                                       \
  *next++ = ldexp##f(x, n);                                                                        \
  *next++ = scalbn##f(x, -n);                                                                      \
  *next++ = logb##f(x);                                                                            \
  *next++ = nextafter##f(x, y);                                                                    \
  *next++ = fdim##f(x, y);                                                                         \
  *next++ = fmod##f(x, y);                                                                         \
  *next++ = remainder##f(x, y);                                                                    \
  *next++ = hypot##f(x, y);                                                                        \
  *next++ = rsqrt##f(x)

#define TRANSCENDENTAL(f)                                                                          \
  *next++ = exp10##f(x);                                                                           \
  *next++ = expm1##f(x);                                                                           \
  *next++ = log1p##f(x);                                                                           \
  *next++ = cbrt##f(x);                                                                            \
  *next++ = erf##f(x);                                                                             \
  *next++ = erfc##f(x);                                                                            \
  sincos##f(x, &next[0], &next[1])

__gpu_kernel void in_float(const float *operands, float *results) {
  OPERANDS(float);
  COMMON(f);
  TRANSCENDENTAL(f);
}

__gpu_kernel void in_double(const double *operands, double *results) {
  OPERANDS(double);
  COMMON();
#ifndef __SPIRV__
  TRANSCENDENTAL();
#endif
}

__gpu_kernel void high_products(const uint64_t *factors, uint64_t *results) {
  uint32_t item = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
  uint64_t a = factors[2 * item], b = factors[2 * item + 1], *next = results + 4 * item;
  *next++ = __gpu_mulhi_u32((uint32_t)a, (uint32_t)b);
  *next++ = (uint64_t)__gpu_mulhi_i32((int32_t)a, (int32_t)b);
  *next++ = __gpu_mulhi_u64(a, b);
  *next++ = (uint64_t)__gpu_mulhi_i64((int64_t)a, (int64_t)b);
}
