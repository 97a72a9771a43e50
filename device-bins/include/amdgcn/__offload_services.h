/* What the runtime hands to a launch for its asserts and printf. The layout is that of `Services`
 * in offload-amdgpu-image, which also gives the symbol below its name.
 *
 * The block's address travels in the hidden argument that HIP uses for its host calls. Any function
 * can read that, and the compiler lists it in the metadata of just those kernels which may. */

#ifndef __OFFLOAD_SERVICES_H
#define __OFFLOAD_SERVICES_H

#include <gpuintrin.h>

/* Tells the runtime what this image expects in that argument. */
__attribute__((__weak__, __used__)) char __OFFLOAD_SERVICES_SYMBOL;

struct __offload_services {
  uint64_t __assert_log;
  uint64_t __assert_ticket;
  uint64_t __print_ring;
};

#define __OFFLOAD_HOSTCALL_ARGUMENT 10

static __inline__ __attribute__((__always_inline__)) const __gpu_constant struct __offload_services *
__offload_get_services(void) {
  const __gpu_constant uint64_t *__hidden =
      (const __gpu_constant uint64_t *)__builtin_amdgcn_implicitarg_ptr();
  return (const __gpu_constant struct __offload_services *)__hidden[__OFFLOAD_HOSTCALL_ARGUMENT];
}

#endif
