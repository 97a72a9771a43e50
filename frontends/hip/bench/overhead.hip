// What HIP's calls cost, in microseconds. The same source builds with `nvcc -x cu`.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#ifdef __NVCC__
#define API(name) cuda##name
#else
#include <hip/hip_runtime.h>
#define API(name) hip##name
#endif

#define CALL(name, ...)                                                                                                \
  if (API(name)(__VA_ARGS__) != API(Success)) std::fprintf(stderr, #name " failed\n"), std::exit(1)

__global__ void increment(unsigned *values) { values[threadIdx.x]++; }

// Prints the median of the rounds after the first few, for each of a round's `parts`.
template <class Round> void measure(const char *name, int parts, int rounds, Round round) {
  std::vector<double> times;
  for (int i = -rounds / 4; i < rounds; i++) {
    auto start = std::chrono::steady_clock::now();
    round();
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (i >= 0) times.push_back(time.count() / parts);
  }
  std::sort(times.begin(), times.end());
  std::printf("%-44s %8.2f\n", name, times[rounds / 2]);
}

int main() {
  const int threads = 64, burst = 1000;
  unsigned *values, launches = 0, result;
  API(Stream_t) stream;
  CALL(Malloc, &values, threads * sizeof(unsigned));
  CALL(Memset, values, 0, threads * sizeof(unsigned));
  CALL(StreamCreate, &stream);
  auto launch = [&](int count, API(Stream_t) on) {
    for (int i = 0; i < count; i++, launches++) increment<<<1, threads, 0, on>>>(values);
  };

  measure("a kernel in a burst of 1000, null stream", burst, 40, [&] {
    launch(burst, 0);
    CALL(DeviceSynchronize);
  });
  measure("a kernel in a burst of 1000, own stream", burst, 40, [&] {
    launch(burst, stream);
    CALL(StreamSynchronize, stream);
  });
  measure("a kernel in a burst of 100", 100, 200, [&] {
    launch(100, 0);
    CALL(DeviceSynchronize);
  });
  measure("a kernel and a sync", 1, 2000, [&] {
    launch(1, 0);
    CALL(DeviceSynchronize);
  });
  measure("a kernel and a copy of its result", 1, 2000, [&] {
    launch(1, 0);
    CALL(Memcpy, &result, values, sizeof result, API(MemcpyDeviceToHost));
  });
  measure("an upload, a kernel and a download", 1, 2000, [&] {
    CALL(Memcpy, values, &launches, sizeof launches, API(MemcpyHostToDevice));
    launch(1, 0);
    CALL(Memcpy, &result, values, sizeof result, API(MemcpyDeviceToHost));
  });
  measure("allocating and freeing 4 MiB", 1, 200, [&] {
    void *block;
    CALL(Malloc, &block, 4 << 20);
    CALL(Free, block);
  });
  CALL(Memcpy, &result, values + threads - 1, sizeof result, API(MemcpyDeviceToHost));
  if (result != launches) return std::fprintf(stderr, "%u of %u kernels ran\n", result, launches), 1;
}
