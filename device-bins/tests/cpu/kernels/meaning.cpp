// Kernels whose meaning is not what their spelling suggests. With n = 77, each work-item t of one
// group writes t to out[t].
#include <cmath>
#include <gpuintrin.h>

#define KERNEL(name) extern "C" __gpu_kernel void name(uint32_t *out, uint32_t n)
#define T __gpu_thread_id(0)

KERNEL(anonymous_union) {
  union {
    uint32_t whole;
    uint8_t parts[4];
  };
  whole = T;
  __gpu_sync_threads();
  out[T] = whole;
}

struct Scaled {
  uint32_t raw;
  explicit Scaled(int raw) : raw(raw) {}
  Scaled(double number) : raw(number * 8) {}
};

KERNEL(copy_initialization) {
  Scaled two = 2;
  __gpu_sync_threads();
  out[T] = two.raw - 16 + T;
}

struct Member {
  uint32_t rank = T;
};
static uint32_t rank() { return Member().rank; }

KERNEL(default_initializer) {
  uint32_t own = rank(), sum = 0;
  for (uint32_t round = 0; round < n; ++round)
    sum += own;
  out[T] = sum / 77;
}

static void set(uint32_t &to, uint32_t value) { to = value; }

KERNEL(reference_cast) {
  int cell = 0;
  set((uint32_t &)cell, T);
  __gpu_sync_threads();
  out[T] = cell;
}

// <cmath> has constants of this name.
static __gpu_local uint32_t value;

KERNEL(common_name) {
  if (T == 0)
    value = 3;
  __gpu_sync_threads();
  uint32_t earlier = value;
  __gpu_sync_threads();
  if (T == 0)
    value = 900;
  __gpu_sync_threads();
  out[T] = earlier - 3 + T;
}

constexpr uint32_t N = 50;
static uint32_t outer_n() { return __gpu_sync_threads(), N; }
template <int N> __gpu_kernel void shadowed(uint32_t *out, uint32_t) { out[T] = outer_n() - 50 + T; }
template __gpu_kernel void shadowed<4>(uint32_t *, uint32_t);

struct Axis {
  operator uint32_t() const { return T; }
};
constexpr struct {
  Axis x;
} threadIdx = {};

KERNEL(conversion) {
  uint32_t t = threadIdx.x;
  __gpu_sync_threads();
  out[t] = t;
}

struct Pair {
  uint32_t first, second;
  Pair() {}
};
__gpu_local Pair outside[64];

KERNEL(shared_objects) {
  [[clang::loader_uninitialized]] static __gpu_local Pair tile[64];
  static __gpu_local Pair single;
  tile[63 - T].first = T, outside[T].second = 1;
  if (T == 5)
    single.first = 1;
  __gpu_sync_threads();
  out[T] = 63 - tile[T].first + outside[63 - T].second - single.first;
}

// The compiler would turn this powf into a call of exp10f.
static float exp10f(float x) { return powf(10, x) + 1; }
static Pair sqrt(Pair pair) { return pair; }

KERNEL(own_helpers) { out[T] = uint32_t(exp10f(n - 75) + 0.5f) - 101 + uint32_t(sqrt(double(T * T))); }

// Lanes in two branches that call one helper are not together in it.
static uint32_t company() { return __builtin_popcountll(__gpu_lane_mask()); }
struct Counter {
  uint32_t operator()() const { return company(); }
};

KERNEL(branches_stay_apart) {
  auto count = [] { return Counter()(); };
  if (T % 4 == 0)
    out[T] = count() - 8 + T;
  else
    out[T] = (count() + n) / 101 * T;
}

KERNEL(rounds_stay_apart) {
  uint32_t sum = 0;
  for (uint32_t round = 0; round < n / 25; ++round)
    if (sum += company(), T % 2)
      sum += company();
  out[T] = sum - (T % 2 ? 144 : 96) + T;
}
