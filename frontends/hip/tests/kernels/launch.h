// Launches a lambda and compares what it leaves.
#pragma once

#include <vector>

#include "../common/check.h"

#define HOLDS(...) check(bool(__VA_ARGS__), true, #__VA_ARGS__, __FILE__, __LINE__)

inline void same(long double got, long double wanted, int line) {
  if (got != wanted && (got == got || wanted == wanted)) printf("line %d: %.20Lg, not %.20Lg\n", line, got, wanted), exit(1);
}
#define SAME(got, ...) same(got, __VA_ARGS__, __LINE__)

// The cases that use this do not run there.
#ifdef __OFFLOAD_HIP_VULKAN__
#define UNLESS_ON_VULKAN(...)
#else
#define UNLESS_ON_VULKAN(...) __VA_ARGS__
#endif

// Zeros in device memory.
template <class T> struct Buffer {
  T *data;
  size_t count;
  explicit Buffer(size_t count) : count(count) {
    OK(hipMalloc(&data, count * sizeof(T)));
    OK(hipMemset(data, 0, count * sizeof(T)));
  }
  ~Buffer() { OK(hipFree(data)); }
  std::vector<T> read() const {
    OK(hipGetLastError());
    std::vector<T> values(count);
    OK(hipMemcpy(values.data(), data, count * sizeof(T), hipMemcpyDeviceToHost));
    return values;
  }
};

template <class T, class Body> __global__ void call(Body body, T *out) { body(out); }

// Gives the `count` values that a launch of `body` leaves.
template <class T, class Body> std::vector<T> launch(dim3 grid, dim3 block, size_t count, Body body) {
  Buffer<T> out(count);
  call<<<grid, block>>>(body, out.data);
  return out.read();
}

// Keeps the compiler from working a result out by itself.
template <class T> __device__ T opaque(T value) {
  volatile T kept = value;
  return kept;
}

inline int lanes() {
  int count;
  OK(hipDeviceGetAttribute(&count, hipDeviceAttributeWarpSize, 0));
  return count;
}
