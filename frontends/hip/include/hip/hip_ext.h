// AMD's launch with an event before and after it.
#pragma once

#include <hip/hip_runtime.h>

#ifdef __HIP__
// The name of a template has no type, so the arguments then choose its instance.
template <class... _Arguments, class _Kernel = void (*)(_Arguments...)>
void hipExtLaunchKernelGGL(_Kernel kernel, dim3 grid, dim3 block, uint32_t shared, hipStream_t stream,
                           hipEvent_t start, hipEvent_t stop, uint32_t /* flags */, _Arguments... arguments) {
  if (start && hipEventRecord(start, stream) != hipSuccess) return;
  kernel<<<grid, block, shared, stream>>>(arguments...);
  if (stop) hipEventRecord(stop, stream);
}
#endif
