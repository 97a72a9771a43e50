// An argument buffer near the 4 KiB that CUDA has always allowed.
#include <gpuintrin.h>
#include <stdint.h>

struct Table {
  uint32_t words[1000];
};

__gpu_kernel void table_ends(uint32_t *result, struct Table table) {
  result[0] = table.words[0];
  result[1] = table.words[999];
}

struct Line {
  _Alignas(32) uint32_t words[8];
};

// NVIDIA's own layout has `line` elsewhere than a C struct has.
__gpu_kernel void line_ends(uint32_t *result, struct Line line, uint32_t last) {
  result[0] = line.words[0];
  result[1] = line.words[7] + last;
}
