/* Counting in shared memory, as a histogram does. One thread runs a whole group, so that needs no
 * locked instruction, which costs several times the addition. */

__OFFLOAD_INLINE unsigned __offload_add_word(volatile void *__p, unsigned __value, int __order) {
  volatile unsigned *__word = (volatile unsigned *)__p;
  if (!__offload_is_shared((__offload_address)__p))
    return __atomic_fetch_add(__word, __value, __order);
  const unsigned __old = *__word;
  *__word = __old + __value;
  return __old;
}

#ifdef __cplusplus
extern "C++" {
template <class __T, class __V>
__OFFLOAD_INLINE __T __offload_fetch_add(volatile __T *__p, __V __value, int __order, int = 0) {
  return __atomic_fetch_add(__p, __value, __order);
}
template <class __V>
__OFFLOAD_INLINE unsigned __offload_fetch_add(volatile unsigned *__p, __V __value, int __order,
                                              int = 0) {
  return __offload_add_word(__p, __value, __order);
}
template <class __V>
__OFFLOAD_INLINE int __offload_fetch_add(volatile int *__p, __V __value, int __order, int = 0) {
  return __offload_add_word(__p, __value, __order);
}
}
#endif

#ifdef __cplusplus
#define __atomic_fetch_add(...) __offload_fetch_add(__VA_ARGS__)
#define __scoped_atomic_fetch_add(...) __offload_fetch_add(__VA_ARGS__)
#else
#define __atomic_fetch_add(p, value, order)                                                        \
  _Generic(*(p),                                                                                   \
      unsigned: __offload_add_word((void *)(p), (unsigned)(value), order),                         \
      int: (int)__offload_add_word((void *)(p), (unsigned)(value), order),                         \
      default: __atomic_fetch_add(p, value, order))
#define __scoped_atomic_fetch_add(p, value, order, scope) __atomic_fetch_add(p, value, order)
#endif
