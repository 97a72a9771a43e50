/* What kernels.c and extras.cpp compute, as one would write it with OpenMP. */

#include <math.h>
#include <stddef.h>

#define LOOP(name)                                                                                 \
  void name(float *restrict out, const float *restrict a, const float *restrict b, size_t n)

LOOP(empty) {
#pragma omp parallel
  __asm__ volatile("");
}

LOOP(streaming) {
#pragma omp parallel for
  for (size_t i = 0; i < n; ++i)
    out[i] = 2.5f * a[i] + b[i];
}

LOOP(polynomial) {
#pragma omp parallel for
  for (size_t i = 0; i < n; ++i) {
    float sum = 0;
#pragma GCC unroll 32
    for (int term = 0; term < 32; ++term)
      sum = sum * a[i] + (float)term;
    out[i] = sum;
  }
}

static void sum_runs(float *restrict out, const float *restrict a, size_t n, size_t length) {
#pragma omp parallel for
  for (size_t run = 0; run < n / length; ++run) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < length; ++i)
      sum += a[run * length + i];
    out[run] = sum;
  }
}

LOOP(reduction) { sum_runs(out, a, n, 256); }

LOOP(lane_sums) { sum_runs(out, a, n, 32); }

LOOP(plain_product) {
#pragma omp parallel for
  for (size_t row = 0; row < n; ++row) {
    for (size_t column = 0; column < n; ++column)
      out[row * n + column] = 0;
    for (size_t k = 0; k < n; ++k)
      for (size_t column = 0; column < n; ++column)
        out[row * n + column] += a[row * n + k] * b[k * n + column];
  }
}

LOOP(tiled_product) { plain_product(out, a, b, n); }

LOOP(grid_stride) { streaming(out, a, b, n); }

LOOP(stencil) {
#pragma omp parallel for
  for (size_t y = 1; y < n - 1; ++y)
    for (size_t i = y * n + 1; i < y * n + n - 1; ++i)
      out[i] = 0.2f * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

LOOP(matrix_sum) {
#pragma omp parallel for
  for (size_t i = 0; i < n * n; ++i)
    out[i] = a[i] + b[i];
}

LOOP(matrix_vector) {
#pragma omp parallel for
  for (size_t row = 0; row < n; ++row) {
    float sum = 0;
    for (size_t k = 0; k < n; ++k)
      sum += a[row * n + k] * b[k];
    out[row] = sum;
  }
}

LOOP(all_pairs) {
#pragma omp parallel for
  for (size_t i = 0; i < n; ++i) {
    float potential = 0;
#pragma omp simd reduction(+ : potential)
    for (size_t j = 0; j < n; ++j) {
      float dx = a[j] - a[i], dy = b[j] - b[i];
      potential += 1 / sqrtf(dx * dx + dy * dy + 0.01f);
    }
    out[i] = potential;
  }
}

LOOP(transpose) {
#pragma omp parallel for
  for (size_t top = 0; top < n; top += 16)
    for (size_t left = 0; left < n; left += 16)
      for (size_t x = left; x < left + 16; ++x)
        for (size_t y = top; y < top + 16; ++y)
          out[x * n + y] = a[y * n + x];
}

LOOP(scan) {
#pragma omp parallel for
  for (size_t start = 0; start < n; start += 256) {
    float sum = 0;
    for (size_t i = start; i < start + 256; ++i)
      out[i] = sum += a[i];
  }
}

LOOP(streaming_classes) { streaming(out, a, b, n); }

LOOP(streaming_lambda) { streaming(out, a, b, n); }

LOOP(wide_grid_stride) { streaming(out, a, b, n); }

/* This lets gcc call glibc's vector functions. clang is told so with -fveclib. */
#if defined(_OPENMP) && !defined(__clang__)
__attribute__((simd("notinbranch"))) float expf(float), logf(float), tanhf(float), sinf(float);
#endif

#define MAP(name, value)                                                                           \
  LOOP(name) {                                                                                     \
    _Pragma("omp parallel for") for (size_t i = 0; i < n; ++i) out[i] = value;                     \
  }

MAP(map_exp, expf(8 * a[i] - 4))
MAP(map_log, logf(100 * a[i] + 2))
MAP(map_tanh, tanhf(4 * a[i]))
MAP(map_sin, sinf(3 * a[i]))

LOOP(copy) {
#pragma omp parallel for
  for (size_t i = 0; i < n; ++i)
    out[i] = a[i];
}

LOOP(fill) {
#pragma omp parallel for
  for (size_t i = 0; i < n; ++i)
    out[i] = 1.5f;
}
