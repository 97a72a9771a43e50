#include <assert.h>
#include <gpuintrin.h>
#include <stdio.h>

__gpu_kernel void asserts(uint32_t *out) {
  assert(__gpu_thread_id(0) % 2 == 1);
  __gpu_sync_threads();
  out[__gpu_thread_id(0)] = 1;
}

__gpu_kernel void asserts_ahead(uint32_t *out, uint32_t n) {
  uint32_t i = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
  assert(i != 70);
  if (i < n)
    out[i] += i;
}

static void check_odd(void) { assert(__gpu_thread_id(0) % 2 == 1); }

__gpu_kernel void asserts_in_a_call(uint32_t *out) {
  check_odd();
  __gpu_sync_threads();
  out[__gpu_thread_id(0)] = 1;
}

__gpu_kernel void traps(uint32_t *out) {
  __gpu_sync_threads();
  if (__gpu_thread_id(0) == 5)
    __builtin_trap();
  __gpu_sync_threads();
}

__gpu_kernel void divides(uint32_t *out) { out[0] = (out[2] + 9) / out[1]; }

__gpu_kernel void divides_in_lanes(uint32_t *out) {
  __atomic_fetch_add(out, 9 / (__gpu_thread_id(0) - 3), __ATOMIC_RELAXED);
}

__attribute__((noinline)) static uint32_t descend(volatile uint32_t *above) {
  volatile uint32_t here[64] = {*above + 1};
  return here[0] ? descend(here) + here[1] : 0;
}

__gpu_kernel void overflows(uint32_t *out) { *out = descend(out); }

__gpu_kernel void overflows_own_stack(uint32_t *out) {
  __gpu_thread_suspend();
  if (__gpu_thread_id(0) == 3)
    *out = descend(out);
}

__gpu_kernel void prints(uint32_t *out) {
  __gpu_sync_threads();
  printf("item %u took %.1fs:0,%600s\n", __gpu_thread_id(0), 1.5, "end");
}

/* The last group fails once the others wait for it. Their loop has a barrier, so it never suspends. */
__gpu_kernel void deserts(uint32_t *arrived, uint32_t how) {
  const uint32_t others = __gpu_num_blocks(0) - 1;
  if (__gpu_block_id(0) == others) {
    while (__atomic_load_n(arrived, __ATOMIC_RELAXED) < others)
      __gpu_sync_threads();
    if (how == 0)
      __builtin_trap();
    assert(how == 1);
    *(volatile uint32_t *)(uintptr_t)(16 * how) = 0;
  }
  __atomic_fetch_add(arrived, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(arrived, __ATOMIC_RELAXED) <= others)
    __gpu_sync_threads();
}
