/* The upper half of a product. */

#ifndef __OFFLOAD_INTEGERS_H
#define __OFFLOAD_INTEGERS_H

__OFFLOAD_INLINE uint32_t __gpu_mulhi_u32(uint32_t __a, uint32_t __b) {
  return (uint32_t)((uint64_t)__a * __b >> 32);
}

__OFFLOAD_INLINE int32_t __gpu_mulhi_i32(int32_t __a, int32_t __b) {
  return (int32_t)((int64_t)__a * __b >> 32);
}

#ifdef __SPIRV__

/* Vulkan has no wider integers. None of these sums can overflow. */
__OFFLOAD_INLINE uint64_t __gpu_mulhi_u64(uint64_t __a, uint64_t __b) {
  uint64_t __a0 = (uint32_t)__a, __a1 = __a >> 32, __b0 = (uint32_t)__b, __b1 = __b >> 32;
  uint64_t __first = __a1 * __b0 + (__a0 * __b0 >> 32);
  uint64_t __second = __a0 * __b1 + (uint32_t)__first;
  return __a1 * __b1 + (__first >> 32) + (__second >> 32);
}

/* Read as unsigned, a negative factor is 2^64 too large. */
__OFFLOAD_INLINE int64_t __gpu_mulhi_i64(int64_t __a, int64_t __b) {
  uint64_t __excess = (uint64_t)(__a >> 63 & __b) + (uint64_t)(__b >> 63 & __a);
  return (int64_t)(__gpu_mulhi_u64((uint64_t)__a, (uint64_t)__b) - __excess);
}

#else

__OFFLOAD_INLINE uint64_t __gpu_mulhi_u64(uint64_t __a, uint64_t __b) {
  return (uint64_t)((__uint128_t)__a * __b >> 64);
}

__OFFLOAD_INLINE int64_t __gpu_mulhi_i64(int64_t __a, int64_t __b) {
  return (int64_t)((__int128_t)__a * __b >> 64);
}

#endif

#endif
