// `offload hipcc` includes this before every HIP source. The device's C library has to be declared
// before the C++ library's headers, so that their `using ::sin;` finds it.
//
// A function that is only declared is the dialect's, and `offload hipcc` supplies it.
#pragma once
#pragma GCC system_header

#include <hip/host_defines.h>

#include <hip/device/dialect.h>
#include <hip/device/heap.h>
#include <hip/device/libm.h>

#ifdef __OFFLOAD_HIP_REGISTERS_EARLY__
// clang registers a source's kernels only after its constructors have run, and those may use the
// device. So that is also done before any. The variable makes sure that clang emits the function.
static __device__ __attribute__((__used__)) char __hip_registered;
__asm__(".pushsection .init_array.00101, \"aw\", @init_array\n.balign 8\n.quad __hip_module_ctor\n.popsection");
#endif

extern "C" {
__device__ int printf(const char *__format, ...) __attribute__((__format__(__printf__, 1, 2)));
__device__ void *memcpy(void *__to, const void *__from, __SIZE_TYPE__ __size);
__device__ void *memmove(void *__to, const void *__from, __SIZE_TYPE__ __size);
__device__ void *memset(void *__to, int __byte, __SIZE_TYPE__ __size);

// What the C library's `assert` calls.
__device__ __attribute__((__noreturn__)) void __assert_fail(const char *__expression, const char *__file,
                                                            unsigned __line, const char *__function) noexcept;

// A real trap would lose an NVIDIA GPU to the process.
__HIP_DEVICE __attribute__((__noreturn__)) void abort() { __assert_fail("abort()", __FILE__, __LINE__, "abort"); }

__HIP_DEVICE int abs(int __x) { return __x < 0 ? -__x : __x; }
__HIP_DEVICE long labs(long __x) { return __x < 0 ? -__x : __x; }
__HIP_DEVICE long long llabs(long long __x) { return __x < 0 ? -__x : __x; }

#ifdef __NVPTX__
__HIP_DEVICE long clock() { return __nvvm_read_ptx_sreg_clock64(); }
#else
__HIP_DEVICE long clock() { return __builtin_readcyclecounter(); }
#endif
}

__HIP_DEVICE long abs(long __x) { return labs(__x); }
__HIP_DEVICE long long abs(long long __x) { return llabs(__x); }
