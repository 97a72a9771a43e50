/* version1.bin is this source, as the first release built it. */
#include <assert.h>
#include <gpuintrin.h>

uint32_t offset = 100;

__gpu_kernel void reverse(uint32_t *out) {
  static __gpu_local uint32_t tile[64];
  tile[__gpu_thread_id(0)] = __gpu_thread_id(0) + offset;
  __gpu_thread_suspend();
  __gpu_sync_threads();
  out[__gpu_thread_id(0)] = tile[63 - __gpu_thread_id(0)];
}

__gpu_kernel void check(uint32_t *out) { assert(*out); }
