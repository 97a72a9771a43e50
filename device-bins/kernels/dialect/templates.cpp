// Kernels that are templates, with the kinds of parameters that calling conventions treat apart.
#include <gpuintrin.h>

template <class T, int size> __gpu_kernel __gpu_launch_bounds(size) void fill(T *data, T value) {
  data[__gpu_thread_id(0)] = value * size;
}
template __gpu_kernel void fill<float, 32>(float *, float);
template void fill<long, 7>(long *, long);

template <class T> __gpu_kernel void tell(T *result) { *result = 1; }
template <> __gpu_kernel void tell<int>(int *result) { *result = 2; }
// Instantiated by being used.
void use() { (void)tell<unsigned>; }

// On GPUs a kernel is also a function.
extern "C" __gpu_kernel void tell_both(int *results) {
  tell(results);
  fill<float, 32>((float *)results + 1, 0.5f);
}

struct Twice {
  template <class T> int operator()(T x) const { return 2 * x; }
};
struct Three {
  uint8_t bytes[3];
};
struct Mixed {
  uint8_t small;
  Three nested;
  double large;
};
union Either {
  Mixed mixed;
  uint32_t words[4];
};
struct Many {
  uint32_t words[40];
};

template <class Op>
__gpu_kernel void gather(uint32_t *__restrict results, Op op, bool flag, Three three, uint16_t,
                         Mixed mixed, Twice, Either either, Many many, int8_t last) {
  *results++ = op(flag);
  *results++ = three.bytes[0] + 100 * three.bytes[2];
  *results++ = mixed.small + 100 * mixed.nested.bytes[1] + (uint32_t)mixed.large;
  *results++ = either.words[1];
  *results++ = many.words[last];
}
template void gather(uint32_t *, Twice, bool, Three, uint16_t, Mixed, Twice, Either, Many, int8_t);

template <class T> static void exchange(T *a, T &b) {
  T old = *a;
  *a = b, b = old;
}

// Beside them, a kernel that is no template. It hands shared memory to plain pointers.
extern "C" __gpu_kernel void reverse(uint32_t *data) {
  [[clang::loader_uninitialized]] static __gpu_local uint32_t tile[64];
  uint32_t item = __gpu_thread_id(0), *plain = tile;
  plain[item] = data[item];
  __gpu_sync_threads();
  if (item < 32)
    exchange<uint32_t>(tile + item, tile[63 - item]);
  __gpu_sync_threads();
  data[item] = tile[item];
}
