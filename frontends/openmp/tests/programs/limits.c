// Cases that need a setting, which the harness gives.
#include "check.h"

#include <dlfcn.h>

#pragma omp begin declare target
void *malloc(size_t);

__attribute__((noinline)) static int sum_down(int depth) {
  volatile int frame[32];
  frame[depth % 32] = depth;
  return depth == 0 ? 0 : sum_down(depth - 1) + frame[depth % 32];
}
#pragma omp end declare target

// The simulated NVIDIA driver notes its limits, but does not enforce them.
static void check_driver(int limit, size_t least) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  size_t bytes = least;
  if (driver)
    CHECK(((int (*)(size_t *, int))dlsym(driver, "cuCtxGetLimit"))(&bytes, limit), 0);
  CHECK(bytes >= least, 1);
}

CASE(stack) {
  volatile int depth = 200, sum = 0;
#pragma omp target map(sum)
  sum = sum_down(depth);
  CHECK(sum, 200 * 201 / 2);
  check_driver(0, 200 * 128);
}

static void allocate(int blocks, size_t size) {
  int usable = 0;
#pragma omp target map(usable)
  for (int i = 0; i < blocks; i++) {
    volatile char *block = malloc(size);
    usable += block && (block[size - 1] = 1);
  }
  CHECK(usable, blocks);
}

CASE(heap) {
  allocate(24, 1 << 20);
  check_driver(2, 24 << 20);
}

CASE(heap_for_a_whole_run) { allocate(50, 10 << 20); }

CASE(shared) {
  int seen = 0;
#pragma omp target map(seen)
  {
    volatile int *scratch = llvm_omp_target_dynamic_shared_alloc();
    scratch[1000] = 42;
    seen = scratch[1000];
  }
  CHECK(seen, 42);
}

CASE(locked) {
  int (*reaches)(const void *, size_t, int) = dlsym(RTLD_DEFAULT, "omp_target_is_accessible");
  int values[100] = {0}, while_mapped;
#pragma omp target data map(values)
  while_mapped = reaches(values, sizeof values, DEVICE);
  printf("reached while mapped %d, afterwards %d\n", while_mapped, reaches(values, 4, DEVICE));
}

CASE(threads) {
  int threads = 0;
#pragma omp target teams distribute parallel for num_threads(64) reduction(max : threads)
  for (int i = 0; i < 64; i++)
    threads = omp_get_num_threads();
  CHECK(threads <= 32, 1);
}
