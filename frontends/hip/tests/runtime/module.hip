// Built both as a module and as a shared library, whose null stream is the thread's own.
#include <hip/hip_runtime.h>

__device__ int factor = 3;
__managed__ int launches = 40;

extern "C" __global__ void scale(char addend, int *value) {
  *value = *value * factor + addend;
  launches++;
}

extern "C" int scale_by_library(int *value) {
  // The legacy stream could not be captured.
  hipGraph_t graph;
  hipGraphExec_t exec;
  if (hipStreamBeginCapture(0, hipStreamCaptureModeGlobal)) return -1;
  scale<<<1, 1>>>(1, value);
  bool failed = hipStreamEndCapture(0, &graph) || hipGraphInstantiateWithFlags(&exec, graph, 0) ||
                hipGraphLaunch(exec, 0) || hipGraphExecDestroy(exec) || hipGraphDestroy(graph);
  return failed || hipDeviceSynchronize() ? -1 : launches;
}
