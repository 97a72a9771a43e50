// For the work-items that go on, the first store of each kernel is dead.
#include <gpuintrin.h>

__gpu_kernel void exit_between_stores(uint32_t *results, uint32_t leaving) {
  uint32_t item = __gpu_thread_id(0);
  results[item] = 1;
  if (item < leaving)
    __gpu_exit();
  results[item] = 2;
}

__gpu_kernel void exit_between_restricted_stores(uint32_t *__restrict results, uint32_t leaving) {
  uint32_t item = __gpu_thread_id(0);
  results[item] = 1;
  if (item < leaving)
    __gpu_exit();
  results[item] = 2;
}
