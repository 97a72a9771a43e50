/* One kernel for each reason to choose a method. Each adds 1 to out[0] for each work-item. */
#include <errno.h>
#include <gpuintrin.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#define KERNEL(name) __gpu_kernel void name(uint32_t *out, const uint32_t *in, uint32_t n)
#define T __gpu_thread_id(0)
#define COUNT(amount) __atomic_fetch_add(out, amount, __ATOMIC_RELAXED)

extern __gpu_local uint32_t shared[];

static uint32_t id(void) { return __gpu_block_id(0) * __gpu_num_threads(0) + T; }

KERNEL(fused) {
  if (id() < n)
    out[1 + id()] = in[id()] * 3 + in[id() + 1] * 5 + in[id() + 2] * 7;
  if (id() == 0)
    COUNT(__gpu_num_blocks(0) * __gpu_num_threads(0));
}

KERNEL(library_math) {
  out[1 + id()] = exp10f(in[id()] % 5);
  if (id() == 0)
    COUNT(__gpu_num_blocks(0) * __gpu_num_threads(0));
}

KERNEL(own_errno) {
  errno = 0;
  out[1 + id()] = strtol(T % 2 ? "99999999999999999999" : "1", NULL, 10);
  COUNT(errno == (T % 2 ? ERANGE : 0));
}

KERNEL(strict_division) {
#ifdef __clang__
#pragma STDC FENV_ACCESS ON
#endif
  COUNT((T + 1.0f) * n / n > T);
}

KERNEL(lanes_in_different_rounds) {
  for (uint32_t round = 0; round < n; ++round)
    if (round == T % 4)
      COUNT(__gpu_shuffle_idx_u32(~0ull, __gpu_lane_id() ^ 1, 1, 32) | (T == 36));
}

KERNEL(lanes_in_unrolled_rounds) {
  const uint32_t rest = __gpu_num_threads(0) - T / 32 * 32;
  for (uint32_t round = 0; round < 2; ++round)
    if (round == T % 2)
      COUNT(__gpu_lane_sum_u32(~0ull, 1) == (rest < 32 ? rest : 32));
}

KERNEL(counts_in_a_loop) {
  uint32_t sum = 0;
  for (uint32_t i = 0; i < n; ++i) {
    sum += in[i] * T;
    if (i == T)
      COUNT(1);
  }
  out[1 + id()] = sum;
}

KERNEL(inner_loop_before_a_vote) {
  uint32_t at = T;
  do {
    while (in[at++] % 4)
      ;
  } while (__gpu_ballot(~0ull, at < T + 30));
  COUNT(at >= T + 30);
}

KERNEL(rows) {
  shared[__gpu_thread_id(1) * __gpu_num_threads(0) + T] = in[T];
  __gpu_sync_threads();
  out[1 + id()] = shared[T] * 3;
  if (T == 0)
    COUNT(__gpu_num_threads(0));
}

KERNEL(loop_on_shared_flag) {
  for (uint32_t round = 0;; ++round) {
    shared[T] = round;
    __gpu_sync_threads();
    if (shared[0] == 3)
      break;
    __gpu_sync_threads();
  }
  __gpu_sync_threads();
  if (T == 0)
    COUNT(__gpu_num_threads(0));
}

KERNEL(swap_loop) {
  uint32_t sum = __gpu_lane_sum_u32(~0ull, 1);
  if (__gpu_lane_id() == 0) {
    uint32_t seen = *out;
    while (!__atomic_compare_exchange_n(out, &seen, seen + sum, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      ;
  }
}

KERNEL(swap_loop_that_compares) {
  uint32_t sum = __gpu_lane_sum_u32(~0ull, 1);
  if (__gpu_lane_id() == 0) {
    uint32_t old = *out, assumed;
    do {
      assumed = old;
      old = __sync_val_compare_and_swap(out, assumed, assumed + sum);
    } while (assumed != old);
  }
}

static void count_under_lock(uint32_t *out) {
  while (__atomic_exchange_n(out + 1, 1, __ATOMIC_ACQUIRE))
    ;
  ++*out;
  __atomic_store_n(out + 1, 0, __ATOMIC_RELEASE);
}

KERNEL(lock) { count_under_lock(out); }

KERNEL(lock_by_way_of_memory) {
  static uint32_t is_taken;
  do {
    shared[T] = __atomic_exchange_n(&is_taken, 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
  } while (shared[T]);
  ++*out;
  __atomic_store_n(&is_taken, 0, __ATOMIC_RELEASE);
}

KERNEL(lock_and_lanes) {
  if (__gpu_ballot(~0ull, 1))
    count_under_lock(out);
}

static pthread_mutex_t mutex;

KERNEL(library_lock) {
  pthread_mutex_lock(&mutex);
  ++*out;
  pthread_mutex_unlock(&mutex);
}

KERNEL(chases_pointers) {
  uint32_t at = id();
  for (uint32_t step = in[at] % 7; step > 0; --step)
    at = in[in[at]];
  COUNT(at < n);
}

KERNEL(two_barriers) {
  if (T % 2) {
    shared[T] = 1;
    __gpu_sync_threads();
    COUNT(1);
  } else {
    __gpu_sync_threads();
    COUNT(T + 1 < __gpu_num_threads(0) ? shared[T + 1] : 1);
  }
}

KERNEL(suspends) {
  __gpu_thread_suspend();
  COUNT(1);
}

__attribute__((noinline)) static uint32_t descend(uint32_t depth) {
  __gpu_sync_threads();
  return depth ? descend(depth - 1) * descend(depth - 1) : 1;
}

KERNEL(recursion) { COUNT(descend(n % 3)); }

KERNEL(large_array) {
  uint32_t large[4000];
  large[in[T]] = 1;
  __gpu_sync_threads();
  COUNT(large[in[T]]);
}

KERNEL(variable_array) {
  uint32_t array[n];
  for (uint32_t i = 0; i < n; ++i)
    array[i] = in[i] < n;
  COUNT(array[in[T]]);
}

__gpu_launch_bounds(2 * 32) KERNEL(bounded) { COUNT(1); }
