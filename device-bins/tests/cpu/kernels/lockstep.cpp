// Like lockstep.c, for what C++ adds.
#include <cmath>
#include <cstdint>
#include <gpuintrin.h>

#define KERNEL(name) extern "C" __gpu_kernel void name(uint32_t *out, const uint32_t *in, uint32_t n)

static uint32_t item() {
  return (__gpu_thread_id_z() * __gpu_num_threads_y() + __gpu_thread_id_y()) * __gpu_num_threads_x() +
         __gpu_thread_id_x();
}
static uint32_t items() { return __gpu_num_threads(0) * __gpu_num_threads(1) * __gpu_num_threads(2); }
static uint32_t id() {
  auto row = __gpu_block_id(2) * __gpu_num_blocks(1) + __gpu_block_id(1);
  return (row * __gpu_num_blocks(0) + __gpu_block_id(0)) * items() + item();
}

struct Position {
  uint32_t value = item();
  operator uint32_t() const { return value; }
  void advance() { ++value; }
};
static void add_item(uint32_t &value) { value += item(); }

template <int STEP, class T> static T rotate(T value) {
  [[clang::loader_uninitialized]] static __gpu_local uint32_t slots[1024];
  slots[item()] = value;
  __gpu_sync_threads();
  T result = slots[(item() + STEP) % items()];
  __gpu_sync_threads();
  return result;
}

KERNEL(classes) {
  constexpr int COUNT = 2;
  Position position;
  uint32_t converted = position, changed = 0, braced[COUNT]{1, item()};
  auto scaled = static_cast<uint64_t>(n) << 20;
  add_item(changed);
  if constexpr (COUNT > 1)
    __gpu_sync_threads();
  position.advance();
  uint32_t &first = out[4 * id()];
  first = position + converted;
  out[4 * id() + 1] = rotate<COUNT>(changed) + rotate<1>(uint8_t(in[item()]));
  out[4 * id() + 2] = braced[1] + (scaled >> 30);
}

struct Counted {
  uint32_t *count;
  ~Counted() { *count *= 2; }
};

KERNEL(destructor) {
  Counted counted{out + id()};
  __gpu_sync_threads();
  out[id()] = 21;
}

KERNEL(lambda) {
  uint32_t count = 0;
  auto step = [&] { count += item(); };
  __gpu_sync_threads();
  step();
  out[id()] = count;
}

KERNEL(hidden_change) {
  uint32_t left = 0, right = 0;
  __gpu_sync_threads();
  (item() % 2 ? left : right) += 1;
  __gpu_sync_threads();
  out[id()] = left;
}

struct Stack {
  uint32_t slots[2], *top = slots;
  void push(uint32_t value) { *top++ = value; }
};
struct Alias {
  const uint32_t *target;
  Alias(const uint32_t &value) : target(&value) {}
};
template <class T> static const T &larger(const T &a, const T &b) { return a < b ? b : a; }

KERNEL(keeps_addresses) {
  uint32_t first = in[item()], second = first + 1, third = in[item() + 1], fourth = third ^ 1;
  Stack stack;
  stack.push(item());
  Alias declared(first);
  auto assigned = Alias{second};
  const uint32_t *chosen = &larger(third, fourth);
  __gpu_sync_threads();
  stack.push(id());
  out[4 * id()] = stack.slots[0] + 2 * stack.slots[1], out[4 * id() + 1] = *chosen;
  out[4 * id() + 2] = *declared.target, out[4 * id() + 3] = *assigned.target;
}

struct Cell {
  uint32_t value;
};
struct Cells {
  Cell *cells;
  Cell &operator[](uint32_t index) { return cells[index]; }
  Cell operator[](uint32_t index) const { return cells[index]; }
};

KERNEL(keeps_constness) {
  auto changeable = Cells{(Cell *)out};
  const Cells constant{(Cell *)out};
  __gpu_sync_threads();
  changeable[4 * id()] = Cell{item() + 1};
  constant[4 * id() + 1] = Cell{item() + 1};
}

template <int INSTANCE, class T, int SIZE = 1> static T broadcast(T value) {
  [[clang::loader_uninitialized]] static __gpu_local T slot[SIZE];
  if (item() == 0)
    slot[0] = value;
  __gpu_sync_threads();
  return slot[0];
}
static void add_next(uint32_t &value) { value += rotate<3>(value); }

KERNEL(instances) {
  uint32_t sum = broadcast<0>(in[5]);
  sum += 1000 * broadcast<1>(in[9]) + broadcast<0>(0.5f) * 2;
  add_next(sum);
  out[id()] = sum;
}

constexpr uint32_t FACTOR = 1000;
static uint32_t scaled(uint32_t value) { return value * FACTOR; }
static uint32_t outside(uint32_t value) { return scaled(rotate<1>(value)) + FACTOR; }

namespace library {
constexpr uint32_t FACTOR = 3;
static uint32_t scaled(uint32_t value) { return value * FACTOR; }
static uint32_t inside(uint32_t value) {
  value = rotate<1>(value);
  if (value % 3 == 0)
    return FACTOR;
  return scaled(value) + __gpu_lane_sum_u32(__gpu_lane_mask(), 1);
}
KERNEL(calls_outwards) { out[id()] = outside(item()) + FACTOR; }
} // namespace library

KERNEL(calls_inwards) { out[id()] = library::inside(item()) + scaled(FACTOR); }

template <class T> static T weigh(const T *values, uint32_t count) {
  if (item() % 5 == 4)
    return 7;
  T sum = 0;
  for (uint32_t i = item(); i < count; i += 100)
    sum = sum * 3 + values[i];
  return sum;
}
static uint32_t search(const uint32_t *values, uint32_t wanted) {
  for (uint32_t i = 0; i < 100; ++i)
    if (values[i] > wanted)
      return i;
  return 0;
}

KERNEL(loops_in_helpers) { out[id()] = weigh(in, n) + search(in, item()); }

// The library's headers must not make every function look as if it waited for another work-item.
static uint32_t digits(uint32_t value) {
  uint32_t count = 0;
  while (value > item())
    value /= 10, ++count;
  return count;
}

KERNEL(counts_between_barriers) {
  uint32_t count = digits(in[item()]);
  for (uint32_t round = 0; round < 2; ++round)
    count += rotate<1>(count);
  out[id()] = count + 1;
}

KERNEL(spelled_operator) { out[id()] = item() % 2 == 0 and __gpu_lane_mask() % 4 == 1; }
