/* Kernels that are cut into regions. Those named stacks_* have a form that must prevent it. Each
 * work-item has four words of `out`, and `in` has `n` words below 1,000, with n over 5,000. */
#include <assert.h>
#include <gpuintrin.h>

#define KERNEL(name) __gpu_kernel void name(uint32_t *out, const uint32_t *in, uint32_t n)

extern __gpu_local uint32_t shared[];
enum { WIDTH = 4 };
typedef struct { uint32_t low, high[2]; } Record;

static uint32_t global(int axis) {
  return __gpu_block_id(axis) * __gpu_num_threads(axis) + __gpu_thread_id(axis);
}
static uint32_t extent(int axis) { return __gpu_num_blocks(axis) * __gpu_num_threads(axis); }
static uint32_t id(void) { return (global(2) * extent(1) + global(1)) * extent(0) + global(0); }
static uint32_t total(void) { return extent(0) * extent(1) * extent(2); }
static uint32_t item(void) {
  uint32_t row = __gpu_thread_id(2) * __gpu_num_threads(1) + __gpu_thread_id(1);
  return row * __gpu_num_threads(0) + __gpu_thread_id(0);
}
static uint32_t items(void) { return __gpu_num_threads(0) * __gpu_num_threads(1) * __gpu_num_threads(2); }
static void bump(uint32_t *value) { *value += item(); }

KERNEL(stencil) {
  int x = global(0), width = extent(0);
  if (x > 0 && x < width - 1)
    out[id()] = in[x - 1] + in[x + 1];
}

KERNEL(strides) {
  uint32_t sum = 0, i = id();
  while (i < n) {
    sum += in[i];
    i += total();
  }
  for (int j = global(0); j < (int)n / 3; j += 100) {
    if (in[j] % 3 == 0)
      continue;
    sum = sum * 3 + j;
  }
  out[id()] = sum;
}

KERNEL(counts_under_a_branch) {
  if (id() % 1500 < 1400) {
    uint32_t sum = 0;
    for (uint32_t k = 0, step = 1; k < n / 50; k += step, ++step)
      sum += in[k + global(0)] * step;
    out[id()] = sum;
  } else if (id() % 2)
    for (uint32_t k = n / 100; k > 0; --k)
      out[id()] += k;
}

KERNEL(windows) {
  int t = __gpu_thread_id(0), base = item() - t;
  shared[item()] = in[id() % n];
  __gpu_sync_threads();
  for (int step = 512; step > 0; step >>= 1) {
    if (t < step)
      if (t + step < (int)__gpu_num_threads(0))
        shared[base + t] += shared[base + t + step];
    __gpu_sync_threads();
  }
  if (t == 0)
    out[4 * id()] = shared[base];
  if (t > -1)
    out[4 * id() + 1] = 1;
  if (t >= 2.5)
    out[4 * id() + 2] = 1;
  if (t <= (int)n >> 10)
    out[4 * id() + 3] += 1;
  if (t < 2 || n > 0)
    out[4 * id() + 3] += 2;
}

KERNEL(variables) {
  const uint32_t weights[] = {1, 2, 3}, half = WIDTH / 2;
  uint32_t hidden = 1, array[WIDTH] = {in[item()]}, *inner = &array[half], first = 1;
  Record record = {item(), {2, 3}};
  in += __gpu_block_id(0);
  out += 4 * id();
  bump(&hidden);
  for (uint32_t round = 0; round < 3; ++round) {
    uint32_t before = first, hidden = round + item();
    first += round;
    shared[item()] = hidden + in[round];
    __gpu_sync_threads();
    *inner += shared[(item() + 1) % items()] * weights[round] + before;
    record.high[round % 2] += hidden;
    __gpu_sync_threads();
  }
  uint32_t loaded = shared[0];
  __gpu_sync_threads();
  shared[item()] = 0;
  __gpu_sync_threads();
  out[0] = array[0] + array[2], out[1] = hidden + first;
  out[2] = record.low + record.high[0] * record.high[1], out[3] = loaded;
}

KERNEL(stacks_for_uneven_rounds) {
  uint32_t rounds = 0, odd = 0, common = 5;
  if (item() % 7 == 6)
    return;
  do {
    __gpu_sync_threads();
    switch (in[rounds] % 3) {
    case 0:
      ++odd;
      break;
    default:
      continue;
    }
    odd += 10;
  } while (++rounds < 6);
  if (item() % 2)
    common = 6;
  for (;;) {
    __gpu_sync_threads();
    if (++rounds > item() % 5 + 7)
      break;
  }
  out[4 * id()] = rounds, out[4 * id() + 1] = odd, out[4 * id() + 2] = common;
  if (n > 0)
    __gpu_exit();
  __gpu_sync_threads();
  uint32_t unreachable = in[1ull << 45];
  __gpu_sync_threads();
  out[id()] = unreachable;
}

static inline uint32_t warp_sum(uint32_t value) {
  for (int step = 16; step > 0; step /= 2)
    value += __gpu_shuffle_idx_u32(0xffffffff, __gpu_lane_id() ^ step, value, 32);
  return value;
}

static uint32_t neighbour(uint32_t value) {
  static __gpu_local uint32_t slots[1024] __attribute__((loader_uninitialized));
  __gpu_sync_threads();
  slots[item()] = value;
  __gpu_sync_threads();
  return slots[(item() + 1) % items()];
}

KERNEL(helpers) {
  uint32_t value = in[id() % n];
  out[4 * id()] = 2 * warp_sum(value) + neighbour(neighbour(value) + 1);
  if (__gpu_lane_id() % 4 < 3)
    out[4 * id() + 1] = __gpu_lane_scan_u32(__gpu_lane_mask(), value);
  else
    out[4 * id() + 2] = __gpu_ballot(__gpu_lane_mask(), value & 4);
  out[4 * id() + 3] = __gpu_lane_sum_f32(__gpu_lane_id() < 16 ? 0xffff : 0xffff0000, value);
}

KERNEL(passes_asserts) {
  assert(n > 5000);
  __gpu_sync_threads();
  __atomic_fetch_add(out, 1, __ATOMIC_RELAXED);
}

KERNEL(histogram) {
  if (item() == 0)
    for (int bin = 0; bin < WIDTH; ++bin)
      shared[bin] = 0;
  __gpu_sync_threads();
  for (uint32_t i = id(); i < n; i += total())
    __atomic_fetch_add(&shared[in[i] % WIDTH], 1, __ATOMIC_RELAXED);
  __gpu_sync_threads();
  for (uint32_t bin = item(); bin < WIDTH; bin += items())
    __atomic_fetch_add(&out[bin], shared[bin], __ATOMIC_RELAXED);
}

KERNEL(compound_literal) {
  uint32_t *pair = (uint32_t[]){1, 2};
  pair[1] += item();
  __gpu_sync_threads();
  out[id()] = pair[1];
}

KERNEL(stacks_for_a_lock) {
  __gpu_sync_threads();
  while (__atomic_exchange_n(out, 1, __ATOMIC_ACQUIRE))
    ;
  for (uint32_t k = 0; k < n / 1000; ++k)
    out[1] += in[k];
  __atomic_store_n(out, 0, __ATOMIC_RELEASE);
}

KERNEL(jumps_back) {
  uint32_t rounds = 0;
again:
  __gpu_sync_threads();
  if (++rounds < 3)
    goto again;
  out[id()] = rounds;
}

KERNEL(conditional_call) { out[id()] = n > 0 ? neighbour(item()) : 0; }

static uint32_t take_turns(uint32_t *restrict slot, uint32_t value) {
  uint32_t sum = 0;
  for (uint32_t round = 0; round < 4; ++round) {
    if (item() == (items() - 1) / (round + 1))
      *slot = value;
    __gpu_sync_threads();
    sum += *slot;
    __gpu_sync_threads();
  }
  return sum;
}

KERNEL(despite_restrict) { out[id()] = n > 0 ? take_turns(shared, in[item()]) : 0; }

/* All but the first work-items are idle until the barrier, and some end early. */
KERNEL(idle_after_others_end) {
  if (__gpu_thread_id(0) < 32)
    return;
  __gpu_sync_threads();
  out[id()] = 1;
}

KERNEL(idle_before_others_end) {
  if (__gpu_thread_id(0) < 5)
    out[id()] = 1;
  __gpu_sync_threads();
  if (in[item()] & 1)
    return;
  __gpu_sync_threads();
  if (__gpu_thread_id(0) < 40)
    out[id()] += 2;
  __gpu_sync_threads();
  out[id()] += 4;
}

KERNEL(stacks_for_a_large_array) {
  uint32_t large[4000];
  for (uint32_t at = 0; at < 4000; ++at)
    large[at] = at * id();
  __gpu_sync_threads();
  out[id()] = large[in[item()]];
}
