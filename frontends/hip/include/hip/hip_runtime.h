// All of HIP: the runtime API and, under `offload hipcc`, the language of kernels.
#pragma once
#pragma GCC system_header

#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>

// Programs count on getting these from here.
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef __cplusplus
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <new>
#include <thread>
#include <utility>
#endif

typedef unsigned char uchar;

#define HIP_KERNEL_NAME(...) __VA_ARGS__

#ifdef __HIP__

#include <hip/device/math.h>

#include <hip/device/intrinsics.h>
#include <hip/device/threads.h>

#include <hip/device/atomics.h>
#include <hip/device/warp.h>

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_DYNAMIC_SHARED_ATTRIBUTE

#define __HIP_LAUNCH(kernel, grid, block, shared, stream, ...)                                                         \
  do {                                                                                                                 \
    kernel<<<(grid), (block), (shared), (stream)>>>(__VA_ARGS__);                                                      \
  } while (0)
// The parentheses keep the commas of a template's arguments from splitting the name.
#define hipLaunchKernelGGL(kernel, ...) __HIP_LAUNCH((kernel), __VA_ARGS__)

#ifdef __HIP_DEVICE_COMPILE__
#define __HIP_ON_DEVICE 1
#else
#define __HIP_ON_DEVICE 0
#endif
#define __HIP_ARCH_HAS_3DGRID__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_DOUBLES__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_DYNAMIC_PARALLEL__ 0
#define __HIP_ARCH_HAS_FLOAT_ATOMIC_ADD__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_GLOBAL_FLOAT_ATOMIC_EXCH__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_GLOBAL_INT32_ATOMICS__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_GLOBAL_INT64_ATOMICS__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_FLOAT_ATOMIC_EXCH__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_INT32_ATOMICS__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_INT64_ATOMICS__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_SURFACE_FUNCS__ 0
#define __HIP_ARCH_HAS_SYNC_THREAD_EXT__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_THREAD_FENCE_SYSTEM__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_BALLOT__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_FUNNEL_SHIFT__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_SHUFFLE__ __HIP_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_VOTE__ __HIP_ON_DEVICE

#endif
