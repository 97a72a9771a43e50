/* Valid as C and as C++. */
#include <gpuintrin.h>

#ifdef __cplusplus
extern "C" {
#endif

enum Colour { RED, GREEN = 7 };
typedef float float4 __attribute__((ext_vector_type(4)));
typedef double double4 __attribute__((vector_size(32)));
typedef uint32_t Triple[3];
struct Inner { char tag; double weight; };
typedef struct { short count; struct Inner inner; unsigned low : 3, high : 9; } Outer;
struct __attribute__((aligned(64))) Wide { int value; };

double twice(double x) { return 2 * x; }

__gpu_kernel void mixed(char c, double *__restrict out, short s, enum Colour colour, const Outer outer,
                        struct Wide wide, float4 f, double4 d, Triple triple, const int array[],
                        unsigned char last [[maybe_unused]]) {
  double all[] = {(double)c, (double)s, (double)colour, (double)outer.count, (double)outer.inner.tag,
                  twice(outer.inner.weight), (double)outer.low, (double)outer.high,
                  (double)wide.value, f[3], d[2], (double)triple[2], (double)array[1], (double)last};
  for (unsigned i = 0; i < sizeof all / sizeof *all; ++i)
    out[i] = all[i];
}

#define STORE(type) __gpu_kernel void store_##type(type *out, type value) { *out = value; }
STORE(int) STORE(float)

__gpu_kernel void announced(uint32_t *);
void announced(uint32_t *out) { *out = __func__[0] + ("}\"%fs:0,"[3] << 8); }

void __gpu_kernel nothing(void) {}

__gpu_kernel void atomics(uint32_t *out) {
  uint32_t id = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
  __scoped_atomic_fetch_add(&out[0], 2, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  __atomic_fetch_max(&out[1], id, __ATOMIC_RELAXED);
  __atomic_fetch_add((float *)&out[2], 0.5f, __ATOMIC_RELAXED);
  __scoped_atomic_thread_fence(__ATOMIC_SEQ_CST, __MEMORY_SCOPE_SYSTEM);
  out[3] = __builtin_bit_cast(uint32_t, 1.0f);
}

#ifdef __cplusplus
}
#endif
