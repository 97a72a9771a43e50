// HIP's runtime API, for any C or C++ compiler.
//
// The library's types, its exports and the list in docs/hip.md are all made from the headers in
// api/ that are included first. They keep to the plain C that frontends/hip/build reads.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <hip/hip_common.h>
#include <hip/hip_version.h>
#include <hip/hip_vector_types.h>
#include <hip/host_defines.h>

#ifdef __cplusplus
#define __HIP_DEFAULT(value) = value
#else
#define __HIP_DEFAULT(value)
#endif

// Marks a function that has a twin in which the null stream is the thread's own.
#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM
#define __HIP_PER_THREAD(name) __asm__(#name "_spt")
#else
#define __HIP_PER_THREAD(name)
#endif

#ifdef __HIP_PLATFORM_AMD__
#define HIP_SYMBOL(variable) variable
#else
#define HIP_SYMBOL(variable) &variable
#endif

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

#include <hip/api/errors.h>
#include <hip/api/execution_types.h>
#include <hip/api/device_types.h>
#include <hip/api/memory_types.h>
#include <hip/api/functions.h>
#include <hip/api/left_out.h>

// With -fgpu-default-stream=per-thread, clang looks this name up for the chevrons.
hipError_t hipLaunchKernel_spt(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
    hipStream_t stream);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

static inline hipPos make_hipPos(size_t x, size_t y, size_t z) {
  hipPos position = {x, y, z};
  return position;
}

static inline hipExtent make_hipExtent(size_t width, size_t height, size_t depth) {
  hipExtent extent = {width, height, depth};
  return extent;
}

static inline hipPitchedPtr make_hipPitchedPtr(void *start, size_t pitch, size_t width, size_t height) {
  hipPitchedPtr rows = {start, pitch, width, height};
  return rows;
}

static inline hipChannelFormatDesc hipCreateChannelDesc(int x, int y, int z, int w, hipChannelFormatKind kind) {
  hipChannelFormatDesc format = {x, y, z, w, kind};
  return format;
}

#ifndef __HIP_PLATFORM_AMD__
#include <hip/api/cuda_names.h>
#endif
#ifdef __cplusplus
#include <hip/api/overloads.h>
#endif
