/* One of several sources in an image. objects.cpp has private names that are the same as these. */

#include <assert.h>
#include <gpuintrin.h>

int from_c = 100;
static int factor = 3;
static __gpu_local int cell;

static int own(int x) { return factor * x; }

int scale_in_c(int x) { return own(x); }

/* Every work-item gets the first one's value. The barrier is in another source than the kernel. */
int broadcast_in_c(int x) {
  assert(x >= 0);
  if (__gpu_thread_id(0) == 0)
    cell = x;
  __gpu_sync_threads();
  return cell;
}

int offset_in_cxx(int x);

__gpu_kernel void from_c_to_cxx(int *out) {
  int i = __gpu_thread_id(0);
  out[i] = offset_in_cxx(own(i));
}
