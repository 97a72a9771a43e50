// AMD's launch with an event before and after it.
#pragma once

#include <hip/hip_runtime.h>

#ifdef __HIP__
template <class... Parameters, class... Arguments>
void hipExtLaunchKernelGGL(void (*kernel)(Parameters...), dim3 grid, dim3 block, uint32_t shared, hipStream_t stream,
                           hipEvent_t start, hipEvent_t stop, uint32_t /* flags */, Arguments... arguments) {
  if (start && hipEventRecord(start, stream) != hipSuccess) return;
  kernel<<<grid, block, shared, stream>>>(arguments...);
  if (stop) hipEventRecord(stop, stream);
}
#endif
