/* The dialect on GPUs. It has the names of clang's header and stands in for it, because what that
 * one offers and means changes with clang's version and with the GPU.
 *
 * Each architecture's header supplies the address spaces, the work-item's place along each axis,
 * the barriers, __gpu_ballot, and __offload_read_lane: a shuffle whose source has to take part. */

#ifndef __GPUINTRIN_H
#define __GPUINTRIN_H

#include <stdint.h>

#define __OFFLOAD_INLINE static __inline__ __attribute__((__always_inline__, __unused__))

#ifdef __cplusplus
typedef bool __offload_bool;
#else
typedef _Bool __offload_bool;
#endif

#if defined(__NVPTX__)
#include <nvptxintrin.h>
#elif defined(__AMDGPU__)
#include <amdgpuintrin.h>
#else
#include <spirvintrin.h>
#endif

/* src/gpu/marks.rs reads the annotations. */
#define __gpu_launch_bounds(...) __attribute__((__annotate__("offload.launch_bounds", __VA_ARGS__)))

/* Only for NVIDIA GPUs does clang let a template be a kernel. */
#if defined(__SPIRV__) || defined(__OFFLOAD_PLAIN_KERNELS)
#define __gpu_kernel __attribute__((__annotate__("offload.kernel"), __visibility__("protected")))
#else
#define __gpu_kernel __attribute__((__OFFLOAD_KERNEL, __visibility__("protected")))
#endif

#define __GPU_X_DIM 0
#define __GPU_Y_DIM 1
#define __GPU_Z_DIM 2

#define __OFFLOAD_ANY_AXIS(name, beyond)                                                           \
  __OFFLOAD_INLINE uint32_t name(int __dim) {                                                      \
    return __dim == 0 ? name##_x() : __dim == 1 ? name##_y() : __dim == 2 ? name##_z() : beyond;   \
  }
__OFFLOAD_ANY_AXIS(__gpu_num_blocks, 1)
__OFFLOAD_ANY_AXIS(__gpu_block_id, 0)
__OFFLOAD_ANY_AXIS(__gpu_num_threads, 1)
__OFFLOAD_ANY_AXIS(__gpu_thread_id, 0)

#include <__offload_lanes.h>

#endif
