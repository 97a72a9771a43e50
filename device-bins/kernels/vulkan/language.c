// What the translation of C for Vulkan has to get right. The CPU device gives the expected results.
// Each work-item has two inputs and room for 128 results. Groups have 32 work-items.
#include <gpuintrin.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define KERNEL(name) __gpu_kernel void name(const uint64_t *inputs, uint64_t *results)
#define BEGIN                                                                                      \
  uint32_t item = __gpu_thread_id(0), id = 32 * __gpu_block_id(0) + item;                          \
  uint64_t a = inputs[2 * id], b = inputs[2 * id + 1], *next = results + 128 * id
#define PUT(value) (*next++ = (uint64_t)(value))

#define INTEGERS(S, U, bits)                                                                       \
  {                                                                                                \
    U x = a, y = b, u;                                                                             \
    S p = a, q = b, s;                                                                             \
    unsigned by = b % bits;                                                                        \
    PUT((U)(x + y)), PUT((U)(x - y)), PUT((U)(1ull * x * y)), PUT((U)(x << by)), PUT(x >> by);     \
    PUT(p >> by), PUT(p < q), PUT(x < y), PUT(p > q ? p : q), PUT(x < y ? x : y);                  \
    PUT(y ? x / y : 0), PUT(y ? x % y : 0);                                                        \
    PUT(q && q != -1 ? p / q : 0), PUT(q && q != -1 ? p % q : 0);                                  \
    PUT((U)(p < 0 ? -(U)p : p)), PUT((p > q) - (p < q));                                           \
    PUT((U)(x << by | x >> (-by & (bits - 1)))), PUT((U)(x >> by | x << (-by & (bits - 1))));      \
    PUT(__builtin_add_overflow(x, y, &u) ? (U)-1 : u), PUT(x > y ? x - y : 0);                     \
    PUT(__builtin_add_overflow(p, q, &s)), PUT(__builtin_sub_overflow(p, q, &s)), PUT(s);          \
    S limit = (p < 0) + (U)((U)-1 >> 1);                                                           \
    PUT(__builtin_add_overflow(p, q, &s) ? limit : s);                                             \
    PUT(__builtin_sub_overflow(p, q, &s) ? limit : s);                                             \
    PUT(__builtin_mul_overflow(x, y, &u)), PUT(__builtin_mul_overflow(p, q, &s)), PUT(s);          \
  }

KERNEL(integers) {
  BEGIN;
  INTEGERS(int8_t, uint8_t, 8)
  INTEGERS(int16_t, uint16_t, 16)
  INTEGERS(int32_t, uint32_t, 32)
  INTEGERS(int64_t, uint64_t, 64)
  PUT(__builtin_popcount(a)), PUT(__builtin_popcountll(a));
  PUT((uint32_t)a ? __builtin_clz(a) : 32), PUT(a ? __builtin_clzll(a) : 64);
  PUT((uint32_t)a ? __builtin_ctz(a) : 32), PUT(a ? __builtin_ctzll(a) : 64);
  PUT(__builtin_bswap16(a)), PUT(__builtin_bswap32(a)), PUT(__builtin_bswap64(a));
  int32_t sum = (int16_t)a + (int16_t)b;
  PUT(sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum);
  // The high half of a product, which LLVM would like to compute in 128 bits.
  uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
  uint64_t first = a1 * b0 + (a0 * b0 >> 32), second = a0 * b1 + (uint32_t)first;
  PUT(a1 * b1 + (first >> 32) + (second >> 32));
}

static uint64_t bits_of(double x) {
  uint64_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

// Only what has one right result. `wild` may be anything but subnormal, which devices may flush.
#define FLOATS(T, f, wild)                                                                         \
  {                                                                                                \
    T x = (T)(int8_t)a / 4, y = (T)(int8_t)b * 2, w = wild;                                        \
    PUT(bits_of(x + y)), PUT(bits_of(x * y - 3)), PUT(bits_of(-x)), PUT(bits_of(fabs##f(x)));      \
    PUT((int64_t)floor##f(x)), PUT((int64_t)ceil##f(x)), PUT((int64_t)trunc##f(x));                \
    PUT((int64_t)round##f(x)), PUT((int64_t)rint##f(x)), PUT(bits_of(copysign##f(3, x)));          \
    PUT((int8_t)x), PUT((uint32_t)fabs##f(y)), PUT(bits_of((T)(uint16_t)a));                       \
    PUT(w < x), PUT(w >= x), PUT(!(w > x)), PUT(w == w), PUT(w != x), PUT(w < x || w > x);         \
    PUT(!!isnan(w)), PUT(!!isinf(w)), PUT(!!isfinite(w)), PUT(!!isnormal(w)), PUT(!!signbit(w));   \
    PUT(bits_of(fmin##f(w, 7))), PUT(bits_of(fmax##f(w, -7)));                                     \
    PUT(!!isnan(w - w)), PUT(!!isnan(w * 0)), PUT(bits_of(x * 0)), PUT(bits_of(-x + 0));           \
    PUT((uint64_t)(T)(a >> 1)), PUT((int64_t)(T)(int32_t)a);                                       \
  }

static const float wild[8] = {0.0f, -0.0f, 1.5f, -2e30f, INFINITY, -INFINITY, NAN, 1e-30f};

KERNEL(floats) {
  BEGIN;
  FLOATS(float, f, wild[item % 8])
  FLOATS(double, , wild[item % 8])
  PUT(bits_of((float)(a % 1000 * 0.25))), PUT(bits_of((double)(int64_t)(a >> 20)));
  PUT(bits_of((float)(double)(a >> 11)));
  // Quarters of every size, far beyond those that a float has a fraction for.
  double q = (double)((int64_t)(a ^ b << 40) >> (2 + b % 60)) / 4;
  PUT(bits_of(floor(q))), PUT(bits_of(ceil(q))), PUT(bits_of(trunc(q)));
  PUT(bits_of(round(q))), PUT(bits_of(rint(q))), PUT(bits_of(rint(wild[item % 6])));
}

KERNEL(branches) {
  BEGIN;
  uint64_t x = a, y = b, steps = 0;
  // The two swap places in each round.
  for (; y; steps++) {
    uint64_t rest = x % y;
    x = y, y = rest;
  }
  PUT(x), PUT(steps);

  x = 0;
  for (uint32_t i = 0; i < a % 13; i++) {
    for (uint32_t j = 0;; j++) {
      if ((i ^ j) == b % 16 && i > 4)
        goto found;
      if (j > b % 11)
        break;
      switch ((a >> j) % 7) {
      case 0:
        continue;
      case 1:
        x += j;
        // Falls through.
      case 2:
      case 5:
        x = 3 * x + inputs[j];
        break;
      case 3:
        goto next_row;
      default:
        x ^= i;
      }
      x++;
    }
    x *= 5;
  next_row:;
  }
  x = ~x;
found:
  PUT(x);
  if (a % 5 == 0)
    return;
  PUT(1);
}

struct __attribute__((packed)) Packed {
  uint8_t tag;
  uint64_t wide;
  uint16_t half;
  signed field : 5;
  unsigned other : 19;
};

struct Node {
  const struct Node *next;
  const char *name;
};
const struct Node ring[3] = {{ring + 1, "one"}, {ring + 2, "two"}, {ring, "three"}};

typedef uint32_t Quad __attribute__((vector_size(16)));
typedef uint8_t Octet __attribute__((vector_size(8)));

[[clang::loader_uninitialized]] static __gpu_local uint8_t shared_bytes[32];
[[clang::loader_uninitialized]] static __gpu_local uint64_t shared_words[32];

KERNEL(memory) {
  BEGIN;
  uint8_t bytes[200];
  memset(bytes, a, sizeof bytes);
  for (uint32_t i = 0; i < 40; i++)
    bytes[(b >> i) % 200] = i;
  memcpy(bytes + a % 7, inputs, 150);
  memmove(bytes + a % 50, bytes + b % 50, item * 4);
  memcpy(next, bytes, sizeof bytes);
  next += sizeof bytes / 8;

  struct Packed *packed = (struct Packed *)((char *)next + item % 4);
  packed->wide = a, packed->half = b, packed->field = a, packed->other = b;
  const struct Packed *given = (const struct Packed *)((const char *)inputs + id);
  next += 3;
  PUT(given->wide), PUT(given->field), PUT(given->other);

  const struct Node *node = ring;
  for (uint32_t i = 0; i < a % 5; i++)
    node = node->next;
  size_t length = 0;
  while (node->name[length])
    length++;
  PUT(node->name[b % 3]), PUT(length);

  Quad quad = ((const Quad *)inputs)[id] * 3 + 1;
  quad[a % 4] = 7;
  quad = __builtin_shufflevector(quad, (Quad)(quad > 1000u), 3, 4, 1, 6);
  PUT(quad[b % 4]), PUT((uint64_t)((Octet)a + (Octet)b));
  ((Quad *)(results + 128 * id))[40] = quad;

  // Neighbours write the bytes of one word, and leave the loop at different times.
  shared_bytes[item] = 0;
  for (uint32_t i = 0; inputs[i] % 8 != item % 8 && i < 40; i++)
    shared_bytes[item] += inputs[i];
  shared_words[item] = a;
  __gpu_sync_threads();
  PUT(shared_bytes[31 - item]), PUT(shared_words[b % 32]);
  __gpu_sync_threads();

  // Which memory this points to is known only when it runs.
  uint64_t own[2] = {a, b};
  uint64_t *places[3] = {own + a % 2, (uint64_t *)(shared_words + item), next++};
  *places[b % 3] += 5;
  PUT(own[0]), PUT(own[1]), PUT(shared_words[item]), PUT(*places[a % 3]);
}

// The same 64-bit operations twice, with the operands swapped.
KERNEL(remainders) {
  BEGIN;
  char cells[7][5] = {0};
  cells[a % 7][b % 5] = 9;
  PUT(cells[b % 7][a % 5]), PUT(cells[a % 7][b % 5]);
}

// All work-items work on the results of the first, in ways whose order does not matter.
KERNEL(atomics) {
  BEGIN;
  uint32_t *words = (uint32_t *)results;
  __atomic_fetch_add(words, a, __ATOMIC_SEQ_CST);
  __atomic_fetch_xor(words + 1, a, __ATOMIC_RELAXED);
  __atomic_fetch_sub(results + 1, a, __ATOMIC_RELAXED);
  __atomic_fetch_add((uint8_t *)(results + 2) + item % 8, a, __ATOMIC_RELAXED);
  __atomic_fetch_sub((uint16_t *)(results + 3) + item % 4, a, __ATOMIC_RELAXED);
  __atomic_fetch_min((int32_t *)(results + 4), a, __ATOMIC_RELAXED);
  __atomic_fetch_max(results + 5, a / 2, __ATOMIC_RELAXED);
  __atomic_fetch_add((float *)(results + 6), a % 100, __ATOMIC_RELAXED);
  __atomic_fetch_add((double *)(results + 7), a % 1000, __ATOMIC_RELAXED);
  uint32_t seen = __atomic_load_n(words + 16, __ATOMIC_ACQUIRE);
  while (!__atomic_compare_exchange_n(words + 16, &seen, 3 * seen + 1, 1, __ATOMIC_ACQ_REL,
                                      __ATOMIC_RELAXED)) {
  }
  __atomic_store_n((uint16_t *)(next + 20) + 1, b, __ATOMIC_RELEASE);
  next[21] = __atomic_exchange_n(next + 22, a, __ATOMIC_RELAXED);
}

// These are within 0.001 of the right values.
__gpu_kernel void functions(const float *inputs, float *results) {
  float x = inputs[__gpu_thread_id(0)], *next = results + 8 * __gpu_thread_id(0);
  next[0] = sinf(x), next[1] = expf(x), next[2] = logf(x + 2), next[3] = powf(x, 3);
  next[4] = sqrtf(x + 2), next[5] = atan2f(x, 2), next[6] = tanhf(x), next[7] = powf(2.5f, x);
}

// Arguments that Vulkan's own functions leave undefined, or overflow on.
__gpu_kernel void edge_functions(const float *inputs, float *results) {
  uint32_t item = __gpu_thread_id(0), count = __gpu_num_threads(0);
  float x = inputs[item], y = inputs[__gpu_block_id(0)];
  float *next = results + 5 * (count * __gpu_block_id(0) + item);
  next[0] = powf(x, y), next[1] = atan2f(x, y), next[2] = tanhf(x);
  next[3] = asinhf(x), next[4] = acoshf(1 + fabsf(x));
}

// Vulkan's own cancel near zero.
__gpu_kernel void odd_functions(const float *inputs, float *results) {
  float x = inputs[__gpu_thread_id(0)], *next = results + 4 * __gpu_thread_id(0);
  next[0] = sinhf(x), next[1] = tanhf(x), next[2] = asinhf(x), next[3] = atanhf(x);
}

// Each group goes on from what another wrote, with plain accesses under a lock.
__gpu_kernel void take_turns(uint32_t *lock, uint32_t *counts) {
  if (__gpu_thread_id(0) != 0)
    return;
  for (uint32_t round = 0; round < 8; round++) {
    while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE)) {
    }
    counts[counts[0]++ % 4 + 1]++;
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
  }
}

struct Span {
  uint32_t count;
  uint32_t *start, *end;
};

__gpu_kernel void count_back(struct Span span, uint64_t *seen) {
  for (uint32_t *at = span.end; at != span.start;)
    *--at = span.count++;
  *seen = (uint64_t)span.start;
}

[[clang::loader_uninitialized]] static __gpu_local uint32_t board[2];

// One group of 64. The first half ends in the first round and most others later, each after it has
// read the round's number and counted itself. Those that stay add up the counts.
__gpu_kernel void leave_in_turn(uint32_t *results, uint32_t rounds) {
  uint32_t item = __gpu_thread_id(0), turn = item < 32 ? 0 : item % 5, sum = 0;
  if (item == 59)
    board[1] = 0;
  for (uint32_t round = 0; round < rounds; round++) {
    if (item == 59)
      board[0] = 1000 + round;
    __gpu_sync_threads();
    if (round == turn) {
      results[item] = board[0];
      __atomic_fetch_add(&board[1], 1, __ATOMIC_RELAXED);
      return;
    }
    __gpu_sync_threads();
    sum += board[1];
  }
  results[item] = sum;
}

// Its barriers depend only on a parameter, the group and shared memory.
__gpu_kernel void leave_together(uint32_t *results, struct Span span) {
  if (__gpu_block_id(0) >= span.count)
    return;
  do {
    __gpu_sync_threads();
    if (__gpu_thread_id(0) == 0)
      board[0] = ++results[__gpu_block_id(0)], board[1] = span.count;
    __gpu_sync_threads();
  } while (board[0] < board[1]);
}
