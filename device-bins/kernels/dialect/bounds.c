// Launch bounds, in each place where they may stand.
#include <gpuintrin.h>

#define COUNT __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)
enum { TILE = 8 };

__gpu_launch_bounds(48) __gpu_kernel void before(uint32_t *counter) { COUNT; }
__gpu_kernel __gpu_launch_bounds(TILE * TILE, 2) void after(uint32_t *counter) { COUNT; }
__gpu_kernel void __gpu_launch_bounds(1) at_the_name(uint32_t *counter) { COUNT; }
__gpu_kernel __gpu_launch_bounds(1 << 20) void beyond_any_device(uint32_t *counter) { COUNT; }
__gpu_kernel void unbounded(uint32_t *counter) { COUNT; }
__gpu_kernel void calls_another(uint32_t *counter) { before(counter); }
