// Built both as a module and as a shared library.
#include <hip/hip_runtime.h>

__device__ int factor = 3;
__managed__ int launches = 40;

extern "C" __global__ void scale(char addend, int *value) {
  *value = *value * factor + addend;
  launches++;
}

extern "C" int scale_by_library(int *value) {
  scale<<<1, 1>>>(1, value);
  return hipDeviceSynchronize() == hipSuccess ? launches : -1;
}
