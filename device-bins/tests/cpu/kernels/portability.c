/* What builds for a GPU, and the system's compiler or C library would take otherwise. */
#include <gpuintrin.h>
#include <math.h>
#include <stdio.h>

#ifdef __cplusplus
#define KERNEL(name) extern "C" __gpu_kernel void name(uint32_t *out, uint32_t n)
#else
#define KERNEL(name) __gpu_kernel void name(uint32_t *out, uint32_t n)
#endif
#define ROUNDS 4

__gpu_constant uint32_t gamma = 5, y1 = 6;

KERNEL(remove) {
#pragma unroll ROUNDS
  for (uint32_t round = 0; round < n; ++round)
    out[0] += gamma;
#pragma unroll
  for (uint32_t round = 0; round < n && out[1] != 12; ++round)
    out[1] += y1;
}

KERNEL(counts) {
  static __gpu_local int count __attribute__((loader_uninitialized));
  count = -100;
  __gpu_sync_threads();
  int before = __scoped_atomic_fetch_add(&count, 2, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  __atomic_fetch_add(out, before < 0, __ATOMIC_RELAXED);
  __gpu_sync_threads();
  __atomic_fetch_add((uint64_t *)out + 1, count, __ATOMIC_RELAXED);
}

KERNEL(builtins) {
  out[0] = __builtin_bitreverse32(n), out[1] = __builtin_bitreverse64(n) >> 40;
  out[2] = __builtin_rotateleft32(n, 29), out[3] = __builtin_rotateright64(n, 68);
  out[4] = fminf(n & 7, NAN) + fminf(NAN, n & 7) + fminf(n, 100);
  out[5] = fmaxf(n & 7, NAN) + fmax(NAN, n & 7) + fmaxf(n & 7, 100);
}
