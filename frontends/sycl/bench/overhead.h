// What overhead.cpp and overhead.cu share, so that they print the same rows.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int ITEMS = 256, BURST = 1000, GRAPH = 100, ROUNDS = 31;

// Prints the median time of `work`, which waits for the device, divided by its operations. It
// returns how many operations it has made in all.
template <class Work> int measure(const char *row, int operations, Work work) {
  std::vector<double> times;
  for (int round = 0; round < ROUNDS; round++) {
    auto start = std::chrono::steady_clock::now();
    work();
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    times.push_back(time.count() / operations);
  }
  std::sort(times.begin(), times.end());
  std::printf("%-40s %8.2f us\n", row, times[ROUNDS / 2]);
  return ROUNDS * operations;
}

// Each kernel adds one to every item.
inline int verdict(const int *items, int launches) {
  bool is_right = std::count(items, items + ITEMS, launches) == ITEMS;
  if (!is_right)
    std::fprintf(stderr, "the first item is %d after %d launches\n", items[0], launches);
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
