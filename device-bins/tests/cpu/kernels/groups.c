/* Valid as C and as C++. */
#include <gpuintrin.h>

#ifdef __cplusplus
extern "C" {
#endif

extern __gpu_local uint32_t dynamic[];
extern __gpu_local unsigned char dynamic_bytes[];
[[clang::loader_uninitialized]] __gpu_local uint32_t fixed[1024];
typedef __gpu_local uint32_t SharedWord;
SharedWord word __attribute__((loader_uninitialized));
uint32_t *__gpu_local shared_pointer __attribute__((loader_uninitialized));

static uint32_t item(void) {
  return (__gpu_thread_id(2) * __gpu_num_threads(1) + __gpu_thread_id(1)) * __gpu_num_threads(0) +
         __gpu_thread_id(0);
}
static uint32_t items(void) {
  return __gpu_num_threads_x() * __gpu_num_threads_y() * __gpu_num_threads_z();
}
static uint32_t group(void) {
  return (__gpu_block_id(2) * __gpu_num_blocks(1) + __gpu_block_id(1)) * __gpu_num_blocks(0) +
         __gpu_block_id(0);
}
static uint32_t id(void) { return group() * items() + item(); }

__gpu_kernel void guarded(uint32_t *out, uint32_t n) {
  uint32_t i = id();
  if (i >= n)
    return;
  if (i > 4) {
    if (i % 700 < 699)
      out[i] += i;
    else
      out[i] += 1;
  } else
    out[i] += 2;
}

__gpu_kernel void last_of_row(uint32_t *out, uint32_t first) {
  uint32_t i = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
  if (i >= first)
    out[i - first] += i;
}

__gpu_kernel void ticket_before_guard(uint32_t *out) {
  uint32_t ticket = __atomic_fetch_add(out, 1, __ATOMIC_RELAXED);
  if (ticket < 1000000)
    __atomic_fetch_add(out + 1, 1, __ATOMIC_RELAXED);
}

__attribute__((noinline)) uint32_t mirror(__gpu_local uint32_t *slots, uint32_t value) {
  slots[item()] = value;
  __gpu_sync_threads();
  value = slots[items() - 1 - item()];
  __gpu_sync_threads();
  return value;
}

/* Everyone ends up with the id of their mirror image. */
__gpu_kernel void mirrors(uint32_t *out) {
  static __gpu_local uint32_t inner[1024] __attribute__((loader_uninitialized));
  __gpu_local uint32_t *pointer = (__gpu_local uint32_t *)dynamic_bytes;
  double live = id() + 0.5;
  if (item() == 0)
    word = group(), shared_pointer = out;
  uint32_t value = mirror(inner, mirror(fixed, id()));
  dynamic[item()] = value;
  __gpu_sync_threads();
  int kinds = __gpu_is_ptr_local((void *)pointer) && __gpu_is_ptr_private(&live) &&
              !__gpu_is_ptr_local(out) && !__gpu_is_ptr_private(out);
  if (kinds && word == group())
    shared_pointer[(uint32_t)live] = pointer[items() - 1 - item()];
}

__attribute__((noinline)) static void leave_if(int condition) {
  if (condition)
    __gpu_exit();
}

__gpu_kernel void exits_in_loop(uint32_t *out) {
  leave_if(id() % 3 == 0);
  out[id()] += 1;
}

__gpu_kernel void exits_at_barriers(uint32_t *out) {
  if (id() % 6 == 0)
    return;
  __gpu_sync_threads();
  leave_if(id() % 3 == 0);
  __gpu_sync_threads();
  out[id()] += 1;
}

static uint32_t active(void) { return __gpu_lane_mask(); }

__gpu_kernel void lanes(uint32_t *all) {
  uint32_t *out = all + 12 * id(), lane = __gpu_lane_id();
  uint64_t mask = __gpu_lane_mask();
  out[0] = mask;
  out[1] = __gpu_ballot(mask, lane % 3 == 0);
  out[2] = __gpu_shuffle_idx_u64(mask, 1, (uint64_t)item() << 32, 4) >> 32;
  __gpu_sync_threads();
  out[3] = __gpu_lane_sum_f32(mask, lane);
  out[4] = __gpu_match_any_u32(mask, lane % 2);
  if (lane % 2) {
    out[5] = active();
    out[6] = __gpu_lane_scan_u32(out[5], lane);
  } else {
    out[5] = active();
    out[6] = __gpu_lane_scan_u32(out[5], lane);
  }
  out[7] = active();
  for (uint32_t round = 0; round < 2; ++round) {
    out[8] = __gpu_lane_mask();
    if (lane < 2)
      out[9] = __gpu_lane_mask();
  }
  if (lane == 0)
    return;
  out[10] = __gpu_read_first_lane_f64(__gpu_lane_mask(), item());
  out[11] = __gpu_match_all_u32(mask, 5);
}

/* Each waits for the next, also across warps. */
__gpu_kernel void relay(uint32_t *out) {
  uint32_t *next = out + id() + 1;
  while (item() + 1 < items() && !__atomic_load_n(next, __ATOMIC_ACQUIRE))
    __gpu_thread_suspend();
  __atomic_store_n(next - 1, item() + 1 < items() ? *next + 1 : 1, __ATOMIC_RELEASE);
  __gpu_sync_threads();
}

__gpu_kernel void meet(uint32_t *arrived) {
  __atomic_fetch_add(arrived, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(arrived, __ATOMIC_SEQ_CST) < __gpu_num_blocks(0))
    ;
}

#ifdef __cplusplus
}
#endif
