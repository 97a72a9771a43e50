// Atomic operations. All are relaxed, and each has a form for the block, the device and the system.
#pragma once

namespace __hip {
template <int __scope, class _T> __HIP_DEVICE _T __compare_and_swap(_T *__at, _T __expected, _T __value) {
  using _Bits = __bits_of<_T>;
  _Bits __seen = __bits_as<_Bits>(__expected);
  __scoped_atomic_compare_exchange_n((_Bits *)__at, &__seen, __bits_as<_Bits>(__value), false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED, __scope);
  return __bits_as<_T>(__seen);
}

// For what has no instruction. Gives the old value.
template <int __scope, class _T, class _Change> __HIP_DEVICE _T __update(_T *__at, _Change __change) {
  using _Bits = __bits_of<_T>;
  _Bits __seen = __scoped_atomic_load_n((_Bits *)__at, __ATOMIC_RELAXED, __scope);
  while (!__scoped_atomic_compare_exchange_n((_Bits *)__at, &__seen, __bits_as<_Bits>(__change(__bits_as<_T>(__seen))),
                                             false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __scope)) {}
  return __bits_as<_T>(__seen);
}

// For NVIDIA's GPUs clang gives the system's scope only to a compare-and-swap.
constexpr bool __has_instructions(int __scope) {
#ifdef __NVPTX__
  return __scope != __MEMORY_SCOPE_SYSTEM;
#else
  return true;
#endif
}
} // namespace __hip

// `result` is the new value, made of `__old` and `__x`.
#define __HIP_BY_LOOP(name, scope, T, result)                                                                          \
  __HIP_DEVICE T name(T *__at, T __x) {                                                                                \
    return __hip::__update<scope>(__at, [__x](T __old) -> T { return result; });                                       \
  }
#define __HIP_BY_INSTRUCTION(name, scope, T, builtin, result)                                                          \
  __HIP_DEVICE T name(T *__at, T __x) {                                                                                \
    if (__hip::__has_instructions(scope)) return __scoped_atomic_##builtin(__at, __x, __ATOMIC_RELAXED, scope);        \
    return __hip::__update<scope>(__at, [__x](T __old) -> T { return result; });                                       \
  }
// Most GPUs have no instruction that subtracts.
#define __HIP_ANY_TYPE(suffix, scope, T)                                                                               \
  __HIP_BY_INSTRUCTION(atomicAdd##suffix, scope, T, fetch_add, __old + __x)                                            \
  __HIP_DEVICE T atomicSub##suffix(T *__at, T __x) { return atomicAdd##suffix(__at, -__x); }                           \
  __HIP_DEVICE T atomicCAS##suffix(T *__at, T __expected, T __x) {                                                     \
    return __hip::__compare_and_swap<scope>(__at, __expected, __x);                                                    \
  }
#define __HIP_INTEGER(suffix, scope, T)                                                                                \
  __HIP_ANY_TYPE(suffix, scope, T)                                                                                     \
  __HIP_BY_INSTRUCTION(atomicExch##suffix, scope, T, exchange_n, __x)                                                  \
  __HIP_BY_INSTRUCTION(atomicAnd##suffix, scope, T, fetch_and, __old & __x)                                            \
  __HIP_BY_INSTRUCTION(atomicOr##suffix, scope, T, fetch_or, __old | __x)                                              \
  __HIP_BY_INSTRUCTION(atomicXor##suffix, scope, T, fetch_xor, __old ^ __x)                                            \
  __HIP_BY_INSTRUCTION(atomicMin##suffix, scope, T, fetch_min, __x < __old ? __x : __old)                              \
  __HIP_BY_INSTRUCTION(atomicMax##suffix, scope, T, fetch_max, __x > __old ? __x : __old)
#define __HIP_FLOAT(suffix, scope, T)                                                                                  \
  __HIP_ANY_TYPE(suffix, scope, T)                                                                                     \
  __HIP_DEVICE T atomicExch##suffix(T *__at, T __x) {                                                                  \
    using _Bits = __hip::__bits_of<T>;                                                                                 \
    return __hip::__bits_as<T>(atomicExch##suffix((_Bits *)__at, __hip::__bits_as<_Bits>(__x)));                       \
  }                                                                                                                    \
  __HIP_BY_LOOP(atomicMin##suffix, scope, T, __x < __old ? __x : __old)                                                \
  __HIP_BY_LOOP(atomicMax##suffix, scope, T, __x > __old ? __x : __old)

#if defined(__NVPTX__)
#define __HIP_WRAP(kind) __nvvm_atom_##kind##_gen_ui(__at, __x)
#elif defined(__AMDGPU__)
#define __HIP_WRAP(kind) __builtin_amdgcn_atomic_##kind##32(__at, __x, __ATOMIC_RELAXED, "agent")
#endif
#ifdef __HIP_WRAP
#define __HIP_WRAPPING(name, scope, kind, result)                                                                      \
  __HIP_DEVICE unsigned name(unsigned *__at, unsigned __x) {                                                           \
    if (scope != __MEMORY_SCOPE_SYSTEM) return __HIP_WRAP(kind);                                                       \
    return __hip::__update<scope>(__at, [__x](unsigned __old) { return result; });                                     \
  }
#else
#define __HIP_WRAPPING(name, scope, kind, result) __HIP_BY_LOOP(name, scope, unsigned, result)
#endif

#define __HIP_ATOMICS(suffix, scope)                                                                                   \
  __HIP_INTEGER(suffix, scope, int)                                                                                    \
  __HIP_INTEGER(suffix, scope, unsigned)                                                                               \
  __HIP_INTEGER(suffix, scope, long)                                                                                   \
  __HIP_INTEGER(suffix, scope, unsigned long)                                                                          \
  __HIP_INTEGER(suffix, scope, long long)                                                                              \
  __HIP_INTEGER(suffix, scope, unsigned long long)                                                                     \
  __HIP_FLOAT(suffix, scope, float)                                                                                    \
  __HIP_FLOAT(suffix, scope, double)                                                                                   \
  __HIP_WRAPPING(atomicInc##suffix, scope, inc, __old >= __x ? 0 : __old + 1)                                          \
  __HIP_WRAPPING(atomicDec##suffix, scope, dec, __old == 0 || __old > __x ? __x : __old - 1)                           \
  __HIP_DEVICE unsigned short atomicCAS##suffix(unsigned short *__at, unsigned short __expected, unsigned short __x) { \
    return __hip::__compare_and_swap<scope>(__at, __expected, __x);                                                    \
  }
__HIP_ATOMICS(_block, __MEMORY_SCOPE_WRKGRP)
__HIP_ATOMICS(, __MEMORY_SCOPE_DEVICE)
__HIP_ATOMICS(_system, __MEMORY_SCOPE_SYSTEM)

// On AMD's GPUs, the unsafe addition is one instruction, which works only on device memory.
#define __HIP_SAFE_AND_UNSAFE(T)                                                                                       \
  __HIP_DEVICE T unsafeAtomicAdd(T *__at, T __x) {                                                                     \
    [[clang::atomic(no_remote_memory, no_fine_grained_memory, ignore_denormal_mode)]] {                                \
      return __scoped_atomic_fetch_add(__at, __x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);                            \
    }                                                                                                                  \
  }                                                                                                                    \
  __HIP_DEVICE T unsafeAtomicMin(T *__at, T __x) { return atomicMin(__at, __x); }                                      \
  __HIP_DEVICE T unsafeAtomicMax(T *__at, T __x) { return atomicMax(__at, __x); }                                      \
  __HIP_DEVICE T safeAtomicAdd(T *__at, T __x) { return atomicAdd(__at, __x); }                                        \
  __HIP_DEVICE T safeAtomicMin(T *__at, T __x) { return atomicMin(__at, __x); }                                        \
  __HIP_DEVICE T safeAtomicMax(T *__at, T __x) { return atomicMax(__at, __x); }
__HIP_SAFE_AND_UNSAFE(float)
__HIP_SAFE_AND_UNSAFE(double)
__HIP_DEVICE void atomicAddNoRet(float *__at, float __x) { atomicAdd(__at, __x); }

#undef __HIP_SAFE_AND_UNSAFE
#undef __HIP_ATOMICS
#undef __HIP_WRAPPING
#undef __HIP_WRAP
#undef __HIP_FLOAT
#undef __HIP_INTEGER
#undef __HIP_ANY_TYPE
#undef __HIP_BY_INSTRUCTION
#undef __HIP_BY_LOOP
