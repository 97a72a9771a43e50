#include <cassert>
#include <cstdint>
#include <gpuintrin.h>

template <class A, class B> struct Pair { A first; B second; };
template <class T> struct Counter { static T value; };
template <class T> T Counter<T>::value;
inline uint32_t calls;

namespace outer::inner {
uint32_t table[5];
__gpu_kernel void overloaded(uint32_t *out) { *out = ++Counter<uint32_t>::value + ++calls; }
__gpu_kernel void overloaded(uint32_t *out, Pair<char, Pair<int, short>> pair, int = 3) {
  *out = pair.first + pair.second.first + pair.second.second;
}
extern "C" __gpu_kernel void plain(uint32_t &out) { out = R"x(")} {)x"[1] + 1'000; }
} // namespace outer::inner

template <class T, int N = (2 > 1)> __gpu_kernel void reverse(T *out) {
  [[clang::loader_uninitialized]] static __gpu_local T tile[N];
  auto id = [] { return __gpu_thread_id(0); };
  tile[id()] = id();
  if constexpr (N > 1)
    __gpu_sync_threads();
  out[id()] = tile[N - 1 - id()];
}
template __gpu_kernel void reverse<uint32_t, 8>(uint32_t *);
template void reverse<uint8_t, 4>(uint8_t *);

template <class... T> __gpu_kernel void total(uint32_t *out, T... terms) { *out = (terms + ...); }
template void total(uint32_t *, uint8_t, uint32_t);
template <> __gpu_kernel void total<bool>(uint32_t *out, bool) { *out = 77; }

struct Noisy {
  uint32_t *count;
  ~Noisy() { __atomic_fetch_add(count, 1, __ATOMIC_RELAXED); }
};

// What precedes this guard has an effect that no token shows.
extern "C" __gpu_kernel void hidden_effect(uint32_t *count) {
  Noisy noisy(Noisy{count});
  if (__gpu_thread_id(0) < 1000)
    assert(count);
}
