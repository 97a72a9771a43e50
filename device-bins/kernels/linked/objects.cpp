// One of several sources in an image. helpers.c has private names that are the same as these.

#include <gpuintrin.h>

extern "C" {
extern int from_c;
int broadcast_in_c(int x);
static int factor = 7;
static __gpu_local int cell;
static int own(int x) { return factor * x; }
}

struct Offset {
  int value;
  Offset() : value(from_c + 1) {}
};
static Offset offset;

extern "C" int offset_in_cxx(int x) { return x + offset.value; }

extern "C" __gpu_kernel void from_cxx_to_c(int *out) {
  int i = __gpu_thread_id(0);
  if (i == 1)
    cell = own(2);
  int first = broadcast_in_c(1000 * (__gpu_block_id(0) + 1) + i);
  out[__gpu_block_id(0) * __gpu_num_threads(0) + i] = first + cell + own(i);
}

#ifdef WITH_IR
extern "C" int square_in_ir(int x);

extern "C" __gpu_kernel void from_cxx_to_ir(int *out) {
  int i = __gpu_thread_id(0);
  out[i] = square_in_ir(i);
}
#endif
