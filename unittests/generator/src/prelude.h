#include <gpuintrin.h>
#include <stdbool.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NOINLINE __attribute__((noinline))
#define HELPER __attribute__((unused)) static

typedef struct { uint32_t key; int16_t half; uint8_t bytes[2]; uint64_t wide; } Record;
typedef struct { uint32_t x; int32_t y; uint32_t z; } Triple;
typedef struct { uint8_t colour[3]; } Pixel;
typedef struct { uint32_t first, rest[17]; } Table;
typedef union { uint64_t wide; uint32_t words[2]; int16_t halves[4]; uint8_t bytes[8]; } Overlay;
typedef uint32_t Words __attribute__((ext_vector_type(4)));
typedef uint16_t Halves __attribute__((vector_size(8)));
typedef uint64_t Wides __attribute__((vector_size(16)));
typedef float Floats __attribute__((ext_vector_type(4)));
typedef struct {
  uint64_t wide;
  uint32_t back, total, width, height;
  int32_t bias;
  uint16_t half;
  uint8_t bytes[2];
  uint32_t table[4];
} Settings;

HELPER uint32_t rotate(uint32_t x, uint32_t by) { return x << (by & 31) | x >> (-by & 31); }
HELPER uint32_t add_saturating(uint32_t a, uint32_t b) { return a + b < a ? ~0u : a + b; }
HELPER uint32_t overflows(uint32_t a, uint32_t b) {
  int32_t sum;
  return __builtin_add_overflow((int32_t)a, (int32_t)b, &sum) ? 7 : (uint32_t)sum;
}
HELPER uint32_t float_bits(float x) {
  union { float number; uint32_t bits; } both = {x};
  return both.bits;
}
HELPER uint32_t fields(uint32_t a, uint32_t b) {
  struct { uint32_t low : 5; int32_t middle : 9; uint32_t high : 18; } all = {0, 0, 0};
  all.low = a, all.middle = (int32_t)b, all.high = a >> 3;
  return all.low + (uint32_t)all.middle + all.high;
}
HELPER NOINLINE Triple spread(uint32_t a, uint32_t b) {
  Triple triple = {a + b, (int32_t)b, a ^ b};
  return triple;
}
HELPER uint32_t common_divisor(uint32_t a, uint32_t b) {
  while (b) {
    uint32_t rest = a % b;
    a = b, b = rest;
  }
  return a;
}
HELPER uint32_t look_up(uint32_t i) {
  static const uint16_t primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
  return primes[i % 8];
}
HELPER void add_by_exchange(uint32_t *to, uint32_t x) {
  uint32_t seen = __atomic_load_n(to, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(to, &seen, seen + x, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}

#ifdef __cplusplus
#define KERNEL extern "C" __gpu_kernel

template <int Axis> struct Coordinate {
  operator uint32_t() const { return __gpu_thread_id(Axis); }
};
struct Coordinates { Coordinate<0> x; Coordinate<1> y; Coordinate<2> z; };
constexpr Coordinates threadIdx = {};

struct Ranked { uint32_t rank = __gpu_thread_id(0), count = 3; };

struct Fixed {
  int32_t raw;
  explicit Fixed(int32_t bits) : raw(bits) {}
  Fixed(float number) : raw(number * 256) {}
};
HELPER uint32_t raw_of(Fixed fixed) { return fixed.raw; }

class Modular {
  uint32_t value;
public:
  Modular(uint32_t x) : value(x % 251) {}
  friend Modular operator+(Modular a, Modular b) { return a.value + b.value; }
  Modular &operator*=(const Modular &other) { return *this = value * other.value; }
  explicit operator uint32_t() const { return value; }
};

struct Scaler {
  virtual uint32_t scale(uint32_t x) const { return x; }
};
struct Tripler final : Scaler {
  uint32_t scale(uint32_t x) const override { return 3 * Scaler::scale(x); }
};

template <class... T> uint32_t sum_of(T... x) { return (0u + ... + x); }
template <class T> const T &larger(const T &a, const T &b) { return a < b ? b : a; }
template <int N> uint32_t power(uint32_t x) {
  if constexpr (N == 0) return 1; else return x * power<N - 1>(x);
}

template <class F> struct Deferred {
  F action;
  explicit Deferred(F f) : action(f) {}
  Deferred(const Deferred &) = delete;
  ~Deferred() { action(); }
};
#else
#define KERNEL __gpu_kernel
#endif
