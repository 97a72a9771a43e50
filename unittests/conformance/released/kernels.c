// The source of kernels.bin. See README.md before changing either.
#include <assert.h>
#include <gpuintrin.h>
#include <stdio.h>

uint32_t factor = 3, offset;
[[clang::loader_uninitialized]] static __gpu_local uint32_t tile[4];

__attribute__((constructor)) static void start(void) { offset = factor + 1; }

__gpu_kernel void reverse(uint32_t *data) {
  uint32_t i = __gpu_thread_id(0);
  tile[i] = data[i];
  __gpu_sync_threads();
  data[i] = factor * tile[3 - i] + offset;
}

__gpu_kernel void check(uint32_t culprit) {
  assert(__gpu_block_id(0) * 4 + __gpu_thread_id(0) != culprit);
}

// The release had no printf on Vulkan.
#ifndef __SPIRV__
__gpu_kernel void print(int32_t number, uint64_t wide, float real) {
  printf("%d|%llx|%.2f|%s\n", number, (unsigned long long)wide, real, "a text of some length");
}
#endif
