// Times small kernels from SYCL. overhead.cu does the same in CUDA.
#include "overhead.h"
#include <sycl/sycl.hpp>

namespace experimental = sycl::ext::oneapi::experimental;

struct Increment {
  int *items;
  void operator()(sycl::id<1> i) const { items[i] += 1; }
};

int main() {
  sycl::queue q(sycl::gpu_selector_v, sycl::property::queue::in_order());
  int *items = sycl::malloc_device<int>(ITEMS, q), launches = 0, result[ITEMS];
  q.fill(items, 0, ITEMS).wait();
  auto launch = [&] { q.parallel_for(ITEMS, Increment{items}); };

  launches += measure("burst", BURST, [&] {
    for (int i = 0; i < BURST; i++)
      launch();
    q.wait();
  });
  launches += measure("burst, without events", BURST, [&] {
    for (int i = 0; i < BURST; i++)
      experimental::parallel_for(q, sycl::range(ITEMS), Increment{items});
    q.wait();
  });
  launches += measure("launch and wait", BURST, [&] {
    for (int i = 0; i < BURST; i++)
      launch(), q.wait();
  });

  experimental::command_graph graph(q);
  graph.begin_recording(q);
  for (int i = 0; i < GRAPH; i++)
    launch();
  graph.end_recording();
  auto ready = graph.finalize();
  launches += measure("kernel of a graph", BURST, [&] {
    for (int i = 0; i < BURST / GRAPH; i++)
      q.ext_oneapi_graph(ready);
    q.wait();
  });

  measure("download and wait", BURST, [&] {
    for (int i = 0; i < BURST; i++)
      q.copy(items, result, ITEMS).wait();
  });
  return verdict(result, launches);
}
