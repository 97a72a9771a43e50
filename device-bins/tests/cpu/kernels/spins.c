/* In each kernel a work-item waits, without suspending itself, until the next has written its word,
 * and writes one more. */
#include <gpuintrin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KERNEL(name) __gpu_kernel void name(uint32_t *out)
#define OWN (out + __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0))
#define IS_LAST (__gpu_thread_id(0) + 1 == __gpu_num_threads(0))
#define PASS_ON(value) __atomic_store_n(OWN, (value) + 1, __ATOMIC_RELEASE)

KERNEL(on_a_load) {
  uint32_t seen = 0;
  while (!IS_LAST && !(seen = __atomic_load_n(OWN + 1, __ATOMIC_ACQUIRE)))
    ;
  PASS_ON(seen);
}

KERNEL(on_a_volatile) {
  volatile uint32_t *next = OWN + 1;
  if (!IS_LAST)
    for (uint32_t tries = 0; !*next; ++tries) {
    }
  PASS_ON(IS_LAST ? 0 : *next);
}

KERNEL(on_shared_memory) {
  static __gpu_local uint32_t words[71];
  const uint32_t item = __gpu_thread_id(0);
  uint32_t seen;
  words[item + 1] = IS_LAST;
  __gpu_sync_threads();
  do
    seen = __atomic_fetch_add(&words[item + 1], 0, __ATOMIC_RELAXED);
  while (!seen);
  __atomic_fetch_add(&words[item], seen + 1, __ATOMIC_RELAXED);
  *OWN = seen;
}

__attribute__((noinline)) static uint32_t peek(uint32_t *word) {
  return __atomic_load_n(word, __ATOMIC_RELAXED);
}

KERNEL(on_a_call) {
  uint32_t seen = 0;
again:
  if (!IS_LAST && !(seen = peek(OWN + 1)))
    goto again;
  PASS_ON(seen);
}

__attribute__((noinline)) static uint32_t await(uint32_t *word) {
  for (;;)
    if (peek(word))
      return peek(word);
}

KERNEL(within_a_call) { PASS_ON(IS_LAST ? 0 : await(OWN + 1)); }

/* All lanes of a warp stay until the last of them is done. */
KERNEL(with_a_vote) {
  uint32_t is_done = 0;
  while (__gpu_ballot(~0ull, !is_done)) {
    const uint32_t seen = IS_LAST ? 0 : __atomic_load_n(OWN + 1, __ATOMIC_ACQUIRE);
    if ((is_done = IS_LAST || seen))
      PASS_ON(seen);
  }
}

/* A loop that is only long must not part the lanes that meet after it. */
KERNEL(not_at_all) {
  volatile uint32_t rounds = __gpu_thread_id(0) * 10;
  while (rounds)
    rounds = rounds - 1;
  const uint32_t lanes = __builtin_popcountll(__gpu_lane_mask());
  *OWN = lanes == (__gpu_thread_id(0) < 64 ? 32 : 6) ? 70 - __gpu_thread_id(0) : 0;
}

#ifdef __cplusplus
}
#endif
