/* printf on AMD GPUs: it packs the format and its arguments into a ring in host memory, and the host
 * does the formatting. The AMDGPU plugin's print/ring.rs has the layout and the ordering rules. */

#ifndef __OFFLOAD_PRINTF_H
#define __OFFLOAD_PRINTF_H

#include <__offload_services.h>

/* Tells the runtime that this image needs the ring. */
__attribute__((__weak__, __used__)) char __OFFLOAD_PRINTF_SYMBOL;

#define __OFFLOAD_RING_WORDS (1u << 19)

struct __offload_ring {
  uint64_t __admitted, __reserved, __dropped, __padding[5];
  uint64_t __freed, __more_padding[7];
  uint64_t __words[__OFFLOAD_RING_WORDS];
};

/* Counts every word, and stores those before `end`. */
struct __offload_packer {
  __gpu_global struct __offload_ring *__ring;
  uint64_t __next, __end;
};

#define __OFFLOAD_INLINE static __inline__ __attribute__((__always_inline__))

__OFFLOAD_INLINE void __offload_pack_word(struct __offload_packer *__to, uint64_t __word) {
  if (__to->__next < __to->__end)
    __to->__ring->__words[__to->__next % __OFFLOAD_RING_WORDS] = __word;
  ++__to->__next;
}

/* At most __limit characters and a NUL, eight to a word. */
__OFFLOAD_INLINE void __offload_pack_text(struct __offload_packer *__to, const char *__text,
                                          uint32_t __limit) {
  uint64_t __word = 0;
  _Pragma("nounroll") for (uint32_t __i = 0; __i < __limit && __text[__i]; ++__i) {
    __word |= (uint64_t)(unsigned char)__text[__i] << (__i % 8 * 8);
    if (__i % 8 == 7) {
      __offload_pack_word(__to, __word);
      __word = 0;
    }
  }
  __offload_pack_word(__to, __word);
}

__OFFLOAD_INLINE void __offload_pack(struct __offload_packer *__to, const char *__format,
                                     __builtin_va_list __arguments) {
  __offload_pack_text(__to, __format, UINT32_MAX);
  int __in_conversion = 0, __is_wide = 0, __precision = -1;
  for (char __c; (__c = *__format); ++__format) {
    char __lower = __c | 0x20;
    if (!__in_conversion) {
      __in_conversion = __c == '%';
      __is_wide = 0;
      __precision = -1;
    } else if (__c == '.') {
      __precision = 0;
    } else if (__c >= '0' && __c <= '9') {
      if (__precision >= 0 && __precision < 100000000)
        __precision = 10 * __precision + (__c - '0');
    } else if (__c == '*') {
      int __number = __builtin_va_arg(__arguments, int);
      __offload_pack_word(__to, (uint32_t)__number);
      if (__precision == 0)
        __precision = __number;
    } else if (__lower == 'l' || __c == 'j' || __c == 'z' || __c == 't') {
      __is_wide = 1;
    } else if (__c != 'h' && __c != '-' && __c != '+' && __c != ' ' && __c != '#') {
      __in_conversion = 0;
      if (__c == 's') {
        const char *__text = __builtin_va_arg(__arguments, const char *);
        __offload_pack_text(__to, __text ? __text : "(null)", (uint32_t)__precision);
      } else if (__c != '%') {
        /* Every argument lies at a multiple of four bytes, so only its size matters. */
        __is_wide |= __lower == 'a' || (__lower >= 'e' && __lower <= 'g') || __c == 'p' || __c == 'n';
        __offload_pack_word(__to, __is_wide ? __builtin_va_arg(__arguments, uint64_t)
                                            : __builtin_va_arg(__arguments, uint32_t));
      }
    }
  }
}

/* Returns 0, or -1 if the ring is full or there is none. */
static int __offload_printf(const char *, ...) __asm__("__offload_printf")
    __attribute__((__format__(__printf__, 1, 2)));

static __attribute__((__noinline__, __unused__)) int __offload_printf(const char *__format, ...) {
  __gpu_global struct __offload_ring *__ring =
      (__gpu_global struct __offload_ring *)__offload_get_services()->__print_ring;
  if (!__ring)
    return -1;
  struct __offload_packer __packer = {__ring, 1, 0};
  __builtin_va_list __arguments;
  __builtin_va_start(__arguments, __format);
  __offload_pack(&__packer, __format, __arguments);
  __builtin_va_end(__arguments);

  /* Addition is the one atomic operation used, since every PCIe host with atomics has it. */
  uint64_t __size = __packer.__next;
  uint64_t __admitted = __atomic_add_fetch(&__ring->__admitted, __size, __ATOMIC_RELAXED);
  if ((int64_t)(__admitted - __atomic_load_n(&__ring->__freed, __ATOMIC_ACQUIRE)) >
      (int64_t)__OFFLOAD_RING_WORDS) {
    __atomic_fetch_add(&__ring->__admitted, -__size, __ATOMIC_RELAXED);
    __atomic_fetch_add(&__ring->__dropped, 1, __ATOMIC_RELAXED);
    return -1;
  }
  uint64_t __start = __atomic_fetch_add(&__ring->__reserved, __size, __ATOMIC_ACQ_REL);
  __packer.__next = __start + 1;
  __packer.__end = __start + __size;
  __builtin_va_start(__arguments, __format);
  __offload_pack(&__packer, __format, __arguments);
  __builtin_va_end(__arguments);
  __atomic_store_n(&__ring->__words[__start % __OFFLOAD_RING_WORDS], __size, __ATOMIC_RELEASE);
  return 0;
}

/* The back end would take a function of this name for OpenCL's. */
#define printf __offload_printf

#endif
