// More rows of the CPU tables: kernels.c's `streaming` in the styles of C++, and math functions.

#include <gpuintrin.h>
#include <math.h>
#include <stddef.h>

#define KERNEL(name)                                                                               \
  extern "C" __gpu_kernel void name(float *out, const float *a, const float *b, uint32_t n)

static uint32_t global_id() { return __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0); }

template <class T> class Span {
  T *data;
  uint32_t length;

public:
  Span(T *data, uint32_t length) : data(data), length(length) {}
  T &operator[](uint32_t i) const { return data[i]; }
  bool contains(uint32_t i) const { return i < length; }
};

struct Axpy {
  float factor;
  float operator()(float x, float y) const { return factor * x + y; }
};

template <class Operation> struct Transform {
  Span<float> out;
  Span<const float> left, right;
  Operation operation;

  void run() const {
    uint32_t i = global_id();
    if (out.contains(i))
      out[i] = operation(left[i], right[i]);
  }
};

KERNEL(streaming_classes) { Transform<Axpy>{{out, n}, {a, n}, {b, n}, {2.5f}}.run(); }

template <class Body> static void for_each(uint32_t n, Body body) {
  uint32_t i = global_id();
  if (i < n)
    body(i);
}

KERNEL(streaming_lambda) {
  for_each(n, [&](uint32_t i) { out[i] = 2.5f * a[i] + b[i]; });
}

KERNEL(wide_grid_stride) {
  size_t stride = (size_t)__gpu_num_blocks(0) * __gpu_num_threads(0);
  for (size_t i = (size_t)__gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0); i < n;
       i += stride)
    out[i] = 2.5f * a[i] + b[i];
}

#define MAP(name, value)                                                                           \
  KERNEL(name) {                                                                                   \
    uint32_t i = global_id();                                                                      \
    if (i < n)                                                                                     \
      out[i] = value;                                                                              \
  }

MAP(map_exp, expf(8 * a[i] - 4))
MAP(map_log, logf(100 * a[i] + 2))
MAP(map_tanh, tanhf(4 * a[i]))
MAP(map_sin, sinf(3 * a[i]))
