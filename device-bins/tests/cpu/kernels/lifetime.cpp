#include <gpuintrin.h>

[[gnu::visibility("default")]] volatile uint32_t order;
[[gnu::visibility("default")]] uint32_t *farewell;
extern const char letters[5] = "abcd";
__gpu_constant double unused = 2.5;
static volatile int internal;

[[gnu::constructor(103)]] void third() { order = order * 10 + 3 + internal; }
[[gnu::constructor(101)]] void first() { order = order * 10 + 1; }
[[gnu::constructor(102)]] void second() { order = order * 10 + 2; }
[[gnu::destructor(101)]] void last() { *farewell = *farewell * 10 + 7; }
[[gnu::destructor(102)]] void before_last() { *farewell = *farewell * 10 + 6; }

static struct Object {
  Object() { order = order * 10 + 4; }
  ~Object() { *farewell = 5; }
} object;

extern "C" __gpu_kernel void address(volatile uint32_t **out) { *out = &order; }
