/* The kernels of the table for many cores. loops.c does the same with OpenMP. */

#include <gpuintrin.h>
#include <stdint.h>

#define ITEM (__gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0))

/* One chain of dependent steps, which takes equally long with every compiler. */
__attribute__((noinline)) static uint32_t churn(uint32_t value, uint32_t rounds) {
  while (rounds--)
    value = value * value + rounds;
  return value;
}

__gpu_kernel void add(uint32_t *out, uint32_t first, uint32_t end, uint32_t value) {
  if (ITEM < end)
    out[ITEM] += value;
}

__gpu_kernel void compute(uint32_t *out, uint32_t first, uint32_t end, uint32_t rounds) {
  if (first <= ITEM && ITEM < end)
    out[ITEM] = churn(ITEM, rounds);
}
