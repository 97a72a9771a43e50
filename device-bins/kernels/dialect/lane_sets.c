// Lane operations among any set of lanes. The host says what each work-item passes.
// It is built in parts, since the whole takes long for the CPU device.
#include <gpuintrin.h>
#include <stdint.h>

struct Part {
  uint64_t mask, value;
  uint32_t by, width, role, unused;
};

enum { TAKES_PART, ENDS, PASSES_BY };

static uint32_t to_u32(uint64_t bits) { return (uint32_t)bits; }
static uint64_t to_u64(uint64_t bits) { return bits; }
static uint64_t from_u32(uint32_t x) { return x; }
static uint64_t from_u64(uint64_t x) { return x; }

// clang-format off
static float to_f32(uint64_t x) { return (union { uint32_t a; float b; }){(uint32_t)x}.b; }
static double to_f64(uint64_t x) { return (union { uint64_t a; double b; }){x}.b; }
static uint64_t from_f32(float x) { return (union { float a; uint32_t b; }){x}.b; }
static uint64_t from_f64(double x) { return (union { double a; uint64_t b; }){x}.b; }
// clang-format on

static __attribute__((noinline)) void exit_if(int condition) {
  if (condition)
    __gpu_exit();
}

// Each work-item has 16 results. The last says that it has come to the end.
#define KERNEL(name, operations)                                                                   \
  __gpu_kernel void name(const struct Part *parts, uint64_t *results) {                            \
    uint32_t row = __gpu_thread_id(2) * __gpu_num_threads(1) + __gpu_thread_id(1);                 \
    uint32_t item = row * __gpu_num_threads(0) + __gpu_thread_id(0);                               \
    struct Part part = parts[item];                                                                \
    uint64_t *next = results + 16 * item;                                                          \
    exit_if(part.role == ENDS && item % 2);                                                        \
    if (part.role == ENDS)                                                                         \
      return;                                                                                      \
    if (part.role == TAKES_PART) {                                                                 \
      operations                                                                                   \
    }                                                                                              \
    results[16 * item + 15] = 1;                                                                   \
  }

#define SHUFFLE(name, t)                                                                           \
  *next++ = from_##t(name##_##t(part.mask, part.by, to_##t(part.value), part.width));
#define JOIN(name, t) *next++ = from_##t(name##_##t(part.mask, to_##t(part.value)));
#define FAMILY(name, t)                                                                            \
  JOIN(__gpu_lane_##name, t) JOIN(__gpu_prefix_scan_##name, t) JOIN(__gpu_suffix_scan_##name, t)

#define IN_EVERY_TYPE(kernel) kernel(u32) kernel(u64) kernel(f32) kernel(f64)

#if defined(MOVES)
#define MOVES_IN(t)                                                                                \
  KERNEL(moves_##t, SHUFFLE(__gpu_shuffle_idx, t) SHUFFLE(__gpu_shuffle_up, t)                     \
                    SHUFFLE(__gpu_shuffle_down, t) SHUFFLE(__gpu_shuffle_xor, t)                   \
                    JOIN(__gpu_read_first_lane, t))
IN_EVERY_TYPE(MOVES_IN)
#elif defined(SUMS)
#define SUMS_IN(t) KERNEL(sums_##t, JOIN(__gpu_lane_sum, t) JOIN(__gpu_lane_scan, t) FAMILY(add, t))
IN_EVERY_TYPE(SUMS_IN)
#elif defined(INTEGER)
#define OTHERS_IN(t)                                                                               \
  KERNEL(others, FAMILY(and, t) FAMILY(or, t) FAMILY(xor, t) FAMILY(min, t) FAMILY(max, t))
OTHERS_IN(INTEGER)
#elif defined(EXTREMES)
KERNEL(extremes_f32, FAMILY(minnum, f32) FAMILY(maxnum, f32))
KERNEL(extremes_f64, FAMILY(minnum, f64) FAMILY(maxnum, f64))
#else
KERNEL(votes, {
  *next++ = __gpu_lane_id();
  *next++ = __gpu_ballot(part.mask, 1);
  *next++ = __gpu_ballot(part.mask, part.value & 1);
  __gpu_sync_lane(part.mask);
  *next++ = __gpu_match_any_u32(part.mask, (uint32_t)part.value);
  *next++ = __gpu_match_any_u64(part.mask, part.value);
  *next++ = __gpu_match_all_u32(part.mask, (uint32_t)part.value);
  *next++ = __gpu_match_all_u64(part.mask, part.value);
})

// The usual way to serve the end of an array.
__gpu_kernel void sum_of_those_present(uint32_t count, uint32_t *results) {
  uint32_t item = __gpu_thread_id(0);
  if (item < count)
    results[item] = __gpu_lane_sum_u32(__gpu_lane_mask(), item + 1);
}

// Lanes leave the inner loop one by one. LLVM would merge the two loops, as they start together.
__gpu_kernel void vote_after_a_search(const uint32_t *stops, uint32_t goal, uint32_t *ends) {
  uint32_t item = __gpu_thread_id(0), at = item;
  do {
    while (!stops[at++])
      ;
  } while (__gpu_ballot(~0ull, at < item + goal));
  ends[item] = at;
}
#endif

__gpu_kernel void count_lanes(uint32_t *result) { *result = __gpu_num_lanes(); }
