// HIP's qualifiers. To a compiler that does not know HIP they mean nothing, so it can read headers
// that use them.
#pragma once
#pragma GCC system_header

#include <hip/hip_common.h>

#ifdef __HIP__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __managed__
#endif

#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __grid_constant__

#ifndef __HIP_DEVICE_COMPILE__
#define __launch_bounds__(...)
#elif defined(__AMDGPU__)
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#else
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#endif

// How the functions of these headers start.
#define __HIP_DEVICE __device__ __forceinline__
#define __HIP_ANYWHERE __host__ __device__ __forceinline__
// As a template, it gives way to a function of the program's own with the same parameters. The pack
// refuses a type, so `max<long>(1, 2)` goes to a real template.
#define __HIP_REPLACEABLE template <int...> __HIP_ANYWHERE
