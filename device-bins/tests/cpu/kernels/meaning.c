/* Like meaning.cpp, for C. */
#include <gpuintrin.h>
#include <math.h>

#define KERNEL(name) __gpu_kernel void name(uint32_t *out, uint32_t n)
#define T __gpu_thread_id(0)

typedef uint32_t Pair[2];

KERNEL(compound_literal) {
  uint32_t *pair = (Pair){T, 2};
  __gpu_sync_threads();
  out[T] = pair[0];
}

KERNEL(integer_plus_float) {
  int place = 8 + T;
  for (int round = 0; round < 4; ++round) {
    place += -1.5f;
    __gpu_sync_threads();
  }
  out[T] = place;
}

/* What a work-item reads on its way out is from before the barrier. */
KERNEL(leaves_in_order) {
  static __gpu_local uint32_t cell;
  for (uint32_t round = 0; round < n; ++round) {
    if (T == 63)
      cell = round;
    __gpu_sync_threads();
    if (T == round) {
      out[T] = cell;
      return;
    }
    __gpu_sync_threads();
  }
}

static float exp10f(float x) { return powf(10, x) + 1; }
double j0(double x) { return x + 1; }

KERNEL(own_helpers) { out[T] = (uint32_t)(exp10f(n - 75) + 0.5f) - 101 + (uint32_t)j0(T) - 1; }

__attribute__((noinline)) float exp2f(float x) { return x + 50; }
__attribute__((noinline)) float floorf(float x) { return x + 1; }

/* A compiler likes to turn these into calls of the two above. */
KERNEL(library_despite_own_helpers) {
  out[T] = (uint32_t)powf(2, n * 0.0625f) - 28 + (uint32_t)floor((double)(T + 0.5f));
}
