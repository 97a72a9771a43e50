/* What kernels.c does, with the schedule that suits each case. */

#include <stdint.h>

__attribute__((noinline)) static uint32_t churn(uint32_t value, uint32_t rounds) {
  while (rounds--)
    value = value * value + rounds;
  return value;
}

void add(uint32_t *out, uint32_t items, uint32_t first, uint32_t end, uint32_t value) {
#pragma omp parallel for schedule(static)
  for (int64_t item = 0; item < end; item++)
    out[item] += value;
}

void compute(uint32_t *out, uint32_t items, uint32_t first, uint32_t end, uint32_t rounds) {
  if (end - first == items) {
#pragma omp parallel for schedule(static)
    for (uint32_t item = 0; item < items; item++)
      out[item] = churn(item, rounds);
    return;
  }
#pragma omp parallel for schedule(dynamic, 256)
  for (uint32_t item = 0; item < items; item++)
    if (first <= item && item < end)
      out[item] = churn(item, rounds);
}
