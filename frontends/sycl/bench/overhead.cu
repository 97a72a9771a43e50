// The rows of overhead.cpp, in CUDA.
#include "overhead.h"

__global__ void increment(int *items) { items[threadIdx.x] += 1; }

int main() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  int *items, launches = 0, result[ITEMS] = {};
  cudaMalloc(&items, sizeof result);
  cudaMemsetAsync(items, 0, sizeof result, stream);
  auto launch = [&] { increment<<<1, ITEMS, 0, stream>>>(items); };

  launches += measure("burst", BURST, [&] {
    for (int i = 0; i < BURST; i++)
      launch();
    cudaStreamSynchronize(stream);
  });
  launches += measure("launch and wait", BURST, [&] {
    for (int i = 0; i < BURST; i++)
      launch(), cudaStreamSynchronize(stream);
  });

  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < GRAPH; i++)
    launch();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph, 0);
  launches += measure("kernel of a graph", BURST, [&] {
    for (int i = 0; i < BURST / GRAPH; i++)
      cudaGraphLaunch(ready, stream);
    cudaStreamSynchronize(stream);
  });

  measure("download and wait", BURST, [&] {
    for (int i = 0; i < BURST; i++) {
      cudaMemcpyAsync(result, items, sizeof result, cudaMemcpyDeviceToHost, stream);
      cudaStreamSynchronize(stream);
    }
  });
  return verdict(result, launches);
}
