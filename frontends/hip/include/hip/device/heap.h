// `malloc` and `free` in device code. The CPU has the C library's, and NVIDIA's driver has its own.
#pragma once

#if !defined(__HIP_DEVICE_COMPILE__) || defined(__OFFLOAD_HIP_CPU__) || defined(__NVPTX__)

extern "C" __device__ void *malloc(__SIZE_TYPE__ __size);
extern "C" __device__ void free(void *__chunk);

#else

// Blocks are cut from an array, in sizes that are powers of two, and a freed one waits on the list
// for its size. Nothing waits for another thread, since the lanes of a warp may move together.
namespace __hip {
struct alignas(16) __chunk {
  // Of the next free block.
  long __place;
  unsigned __order;
};

struct __heap {
  static constexpr unsigned __orders = 20, __count_bits = 20;
  // The first block's place, above a count of changes that tells a list from an earlier one with
  // the same head. A place is a signed distance from this object, since a block may be of another
  // source's heap.
  long __lists[__orders];
  unsigned __used;
  __chunk __blocks[1 << (__orders - 1)];

  static __HIP_DEVICE __heap &__get() {
    static __device__ __heap __own;
    return __own;
  }

  __HIP_DEVICE bool __replace(unsigned __order, long &__head, long __place) {
    long __count = (__head + 1) & ((1l << __count_bits) - 1);
    return __scoped_atomic_compare_exchange_n(&__lists[__order], &__head, __place * (1l << __count_bits) | __count,
                                              false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE);
  }

  __HIP_DEVICE __chunk *__take(unsigned __order) {
    long __head = __scoped_atomic_load_n(&__lists[__order], __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE);
    while (long __place = __head >> __count_bits) {
      __chunk *__first = (__chunk *)((long)this + __place * (long)sizeof(__chunk));
      long __next = __scoped_atomic_load_n(&__first->__place, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
      if (__replace(__order, __head, __next)) return __first;
    }
    unsigned __start = __scoped_atomic_load_n(&__used, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    while (__start + (1u << __order) <= 1u << (__orders - 1))
      if (__scoped_atomic_compare_exchange_n(&__used, &__start, __start + (1u << __order), false, __ATOMIC_RELAXED,
                                             __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE))
        return &__blocks[__start];
    return nullptr;
  }

  __HIP_DEVICE void __give(__chunk *__freed) {
    unsigned __order = __freed->__order;
    long __head = __scoped_atomic_load_n(&__lists[__order], __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    do __scoped_atomic_store_n(&__freed->__place, __head >> __count_bits, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    while (!__replace(__order, __head, ((long)__freed - (long)this) / (long)sizeof(__chunk)));
  }
};
} // namespace __hip

extern "C" __HIP_DEVICE void *malloc(__SIZE_TYPE__ __size) {
  using namespace __hip;
  if (__size > sizeof(__heap::__blocks) - sizeof(__chunk)) return nullptr;
  unsigned __order = 32 - __builtin_clz(unsigned((__size + sizeof(__chunk) - 1) / sizeof(__chunk)) | 1);
  __chunk *__taken = __heap::__get().__take(__order);
  if (!__taken) return nullptr;
  __taken->__order = __order;
  return __taken + 1;
}

extern "C" __HIP_DEVICE void free(void *__start) {
  if (__start) __hip::__heap::__get().__give((__hip::__chunk *)__start - 1);
}

#endif
