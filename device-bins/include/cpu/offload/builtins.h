/* Precedes every source while it is preprocessed: the builtins of clang's GPU targets that mean
 * something else on a CPU, or that gcc lacks. */

#pragma GCC system_header

/* A call knows its work-item, and works whatever signal handlers the host program has. */
#define __builtin_trap() __offload_trap()
#define __builtin_debugtrap() __offload_trap()
#define __builtin_verbose_trap(category, reason) __offload_trap()

#ifndef __MEMORY_SCOPE_SYSTEM
#define __MEMORY_SCOPE_SYSTEM 0
#define __MEMORY_SCOPE_DEVICE 1
#define __MEMORY_SCOPE_WRKGRP 2
#define __MEMORY_SCOPE_WVFRNT 3
#define __MEMORY_SCOPE_SINGLE 4
#define __MEMORY_SCOPE_CLUSTR 5
#endif

#if !__has_builtin(__scoped_atomic_thread_fence)
#define __scoped_atomic_thread_fence(order, scope) __atomic_thread_fence(order)
#endif

#if !__has_builtin(__scoped_atomic_load_n)
#define __scoped_atomic_load_n(p, order, scope) __atomic_load_n(p, order)
#define __scoped_atomic_load(p, to, order, scope) __atomic_load(p, to, order)
#define __scoped_atomic_store_n(p, v, order, scope) __atomic_store_n(p, v, order)
#define __scoped_atomic_store(p, from, order, scope) __atomic_store(p, from, order)
#define __scoped_atomic_exchange_n(p, v, order, scope) __atomic_exchange_n(p, v, order)
#define __scoped_atomic_exchange(p, from, to, order, scope) __atomic_exchange(p, from, to, order)
#define __scoped_atomic_compare_exchange_n(p, expected, v, weak, success, failure, scope)          \
  __atomic_compare_exchange_n(p, expected, v, weak, success, failure)
#define __scoped_atomic_compare_exchange(p, expected, from, weak, success, failure, scope)         \
  __atomic_compare_exchange(p, expected, from, weak, success, failure)
#define __scoped_atomic_fetch_add(p, v, order, scope) __atomic_fetch_add(p, v, order)
#define __scoped_atomic_fetch_sub(p, v, order, scope) __atomic_fetch_sub(p, v, order)
#define __scoped_atomic_fetch_and(p, v, order, scope) __atomic_fetch_and(p, v, order)
#define __scoped_atomic_fetch_or(p, v, order, scope) __atomic_fetch_or(p, v, order)
#define __scoped_atomic_fetch_xor(p, v, order, scope) __atomic_fetch_xor(p, v, order)
#define __scoped_atomic_fetch_nand(p, v, order, scope) __atomic_fetch_nand(p, v, order)
#define __scoped_atomic_fetch_min(p, v, order, scope) __atomic_fetch_min(p, v, order)
#define __scoped_atomic_fetch_max(p, v, order, scope) __atomic_fetch_max(p, v, order)
#define __scoped_atomic_add_fetch(p, v, order, scope) __atomic_add_fetch(p, v, order)
#define __scoped_atomic_sub_fetch(p, v, order, scope) __atomic_sub_fetch(p, v, order)
#define __scoped_atomic_and_fetch(p, v, order, scope) __atomic_and_fetch(p, v, order)
#define __scoped_atomic_or_fetch(p, v, order, scope) __atomic_or_fetch(p, v, order)
#define __scoped_atomic_xor_fetch(p, v, order, scope) __atomic_xor_fetch(p, v, order)
#define __scoped_atomic_nand_fetch(p, v, order, scope) __atomic_nand_fetch(p, v, order)
#define __scoped_atomic_min_fetch(p, v, order, scope) __atomic_min_fetch(p, v, order)
#define __scoped_atomic_max_fetch(p, v, order, scope) __atomic_max_fetch(p, v, order)
#endif

#ifdef __clang__
/* Tells `offload cc` which options the compiler takes. */
enum { __offload_compiler_is_clang };
#if __clang_major__ >= 19
enum { __offload_compiler_gives_ir };
#endif
#else

#define __builtin_assume(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define __builtin_nontemporal_load(p) (*(p))
#define __builtin_nontemporal_store(v, p) ((void)(*(p) = (v)))

#define __OFFLOAD_BIT_FUNCTIONS(bits, type)                                                        \
  static inline type __builtin_rotateleft##bits(type __x, type __n) {                              \
    return __x << (__n & (bits - 1)) | __x >> (-__n & (bits - 1));                                 \
  }                                                                                                \
  static inline type __builtin_rotateright##bits(type __x, type __n) {                             \
    return __builtin_rotateleft##bits(__x, -__n);                                                  \
  }                                                                                                \
  static inline type __builtin_bitreverse##bits(type __x) {                                        \
    __x = __builtin_bswap##bits(__x);                                                              \
    __x = (__x >> 4 & (type)-1 / 17) | (__x & (type)-1 / 17) << 4;                                 \
    __x = (__x >> 2 & (type)-1 / 5) | (__x & (type)-1 / 5) << 2;                                   \
    return (__x >> 1 & (type)-1 / 3) | (__x & (type)-1 / 3) << 1;                                  \
  }
#if !__has_builtin(__builtin_bitreverse32)
__OFFLOAD_BIT_FUNCTIONS(32, __UINT32_TYPE__)
__OFFLOAD_BIT_FUNCTIONS(64, __UINT64_TYPE__)
#endif

#ifndef __cplusplus
#define __builtin_bit_cast(type, value)                                                            \
  (((union { __typeof__(value) __from; type __to; }){.__from = (value)}).__to)
#endif

/* Replaces *p by `next`, an expression in __old and __operand, and yields __old or __new. */
#define __OFFLOAD_UPDATE(p, v, order, next, result)                                                \
  __extension__({                                                                                  \
    __typeof__(&*(p)) __target = (p);                                                              \
    __OFFLOAD_VALUE_OF(__target) __operand = (v), __old, __new;                                    \
    __atomic_load(__target, &__old, __ATOMIC_RELAXED);                                             \
    do                                                                                             \
      __new = next;                                                                                \
    while (!__atomic_compare_exchange(__target, &__old, &__new, 1, order, __ATOMIC_RELAXED));      \
    result;                                                                                        \
  })
#define __OFFLOAD_MIN (__operand < __old || __old != __old ? __operand : __old)
#define __OFFLOAD_MAX (__operand > __old || __old != __old ? __operand : __old)
#define __atomic_fetch_min(p, v, order) __OFFLOAD_UPDATE(p, v, order, __OFFLOAD_MIN, __old)
#define __atomic_fetch_max(p, v, order) __OFFLOAD_UPDATE(p, v, order, __OFFLOAD_MAX, __old)
#define __atomic_min_fetch(p, v, order) __OFFLOAD_UPDATE(p, v, order, __OFFLOAD_MIN, __new)
#define __atomic_max_fetch(p, v, order) __OFFLOAD_UPDATE(p, v, order, __OFFLOAD_MAX, __new)

/* gcc adds integers and pointers only. */
#ifdef __cplusplus
template <class __T> __T __offload_value_of(volatile __T *);
#define __OFFLOAD_VALUE_OF(p) decltype(__offload_value_of(p))

/* Keeps the operand out of deduction, so that the overloads for float and double win. */
template <class __T> struct __offload_operand { typedef __T __type; };
template <class __T> struct __offload_operand<__T *> { typedef __PTRDIFF_TYPE__ __type; };

#define __OFFLOAD_FLOAT_ATOMIC(name, type, next, result)                                           \
  inline type __offload##name(volatile type *__p, type __v, int __order) {                         \
    return __OFFLOAD_UPDATE(__p, __v, __order, next, result);                                      \
  }
#define __OFFLOAD_ATOMIC(name, next, result)                                                       \
  __OFFLOAD_FLOAT_ATOMIC(name, float, next, result)                                                \
  __OFFLOAD_FLOAT_ATOMIC(name, double, next, result)                                               \
  template <class __T>                                                                             \
  inline __T __offload##name(volatile __T *__p, typename __offload_operand<__T>::__type __v,       \
                             int __order) {                                                        \
    return name(__p, __v, __order);                                                                \
  }
__OFFLOAD_ATOMIC(__atomic_fetch_add, __old + __operand, __old)
__OFFLOAD_ATOMIC(__atomic_fetch_sub, __old - __operand, __old)
__OFFLOAD_ATOMIC(__atomic_add_fetch, __old + __operand, __new)
__OFFLOAD_ATOMIC(__atomic_sub_fetch, __old - __operand, __new)
#define __atomic_fetch_add(...) __offload__atomic_fetch_add(__VA_ARGS__)
#define __atomic_fetch_sub(...) __offload__atomic_fetch_sub(__VA_ARGS__)
#define __atomic_add_fetch(...) __offload__atomic_add_fetch(__VA_ARGS__)
#define __atomic_sub_fetch(...) __offload__atomic_sub_fetch(__VA_ARGS__)
#else
#define __OFFLOAD_VALUE_OF(p) __typeof__((void)0, *(p))

/* Both branches must compile for every type, so the one not taken gets a stand-in for `p`. */
#define __OFFLOAD_IF_FLOAT(p, yes, no) _Generic(*(p), float: yes, double: yes, default: no)
#define __OFFLOAD_ATOMIC(name, p, v, order, next, result)                                          \
  __OFFLOAD_IF_FLOAT(p,                                                                            \
                     __OFFLOAD_UPDATE(__OFFLOAD_IF_FLOAT(p, p, (float *)0), v, order, next, result), \
                     name(__OFFLOAD_IF_FLOAT(p, (int *)0, p), v, order))
#define __atomic_fetch_add(p, v, order)                                                            \
  __OFFLOAD_ATOMIC(__atomic_fetch_add, p, v, order, __old + __operand, __old)
#define __atomic_fetch_sub(p, v, order)                                                            \
  __OFFLOAD_ATOMIC(__atomic_fetch_sub, p, v, order, __old - __operand, __old)
#define __atomic_add_fetch(p, v, order)                                                            \
  __OFFLOAD_ATOMIC(__atomic_add_fetch, p, v, order, __old + __operand, __new)
#define __atomic_sub_fetch(p, v, order)                                                            \
  __OFFLOAD_ATOMIC(__atomic_sub_fetch, p, v, order, __old - __operand, __new)
#endif

#endif
