// A program whose only use of lanes is to count them.
#include <gpuintrin.h>

__gpu_kernel void count_lanes(uint32_t *result) { *result = __gpu_num_lanes(); }
