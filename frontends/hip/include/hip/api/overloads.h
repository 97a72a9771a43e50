// C++ overloads that take typed pointers, variables and kernels without a cast.
#pragma once

extern "C++" {

template <class _T> hipError_t hipMalloc(_T **pointer, size_t size) { return hipMalloc((void **)pointer, size); }

template <class _T> hipError_t hipExtMallocWithFlags(_T **pointer, size_t size, unsigned flags) {
  return hipExtMallocWithFlags((void **)pointer, size, flags);
}

template <class _T> hipError_t hipMallocPitch(_T **pointer, size_t *pitch, size_t width, size_t height) {
  return hipMallocPitch((void **)pointer, pitch, width, height);
}

template <class _T> hipError_t hipHostMalloc(_T **pointer, size_t size, unsigned flags = hipHostMallocDefault) {
  return hipHostMalloc((void **)pointer, size, flags);
}

template <class _T> hipError_t hipHostAlloc(_T **pointer, size_t size, unsigned flags = hipHostAllocDefault) {
  return hipHostAlloc((void **)pointer, size, flags);
}

template <class _T> hipError_t hipMallocHost(_T **pointer, size_t size) {
  return hipMallocHost((void **)pointer, size);
}

template <class _T> hipError_t hipHostGetDevicePointer(_T **onDevice, void *pointer, unsigned flags) {
  return hipHostGetDevicePointer((void **)onDevice, pointer, flags);
}

template <class _T> hipError_t hipMallocManaged(_T **pointer, size_t size, unsigned flags = hipMemAttachGlobal) {
  return hipMallocManaged((void **)pointer, size, flags);
}

template <class _T> hipError_t hipMallocAsync(_T **pointer, size_t size, hipStream_t stream) {
  return hipMallocAsync((void **)pointer, size, stream);
}

template <class _T> hipError_t hipMallocAsync(_T **pointer, size_t size, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void **)pointer, size, pool, stream);
}

template <class _T>
hipError_t hipMallocFromPoolAsync(_T **pointer, size_t size, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void **)pointer, size, pool, stream);
}

namespace __hip {
// A symbol is given as the variable itself, or as its address, which is a temporary.
template <class _T> struct Symbol {
  static const void *of(_T value) { return (const void *)value; }
};
template <class _T> struct Symbol<_T &> {
  static const void *of(_T &variable) { return (const void *)__builtin_addressof(variable); }
};
} // namespace __hip

template <class _T> hipError_t hipGetSymbolAddress(void **pointer, _T &&symbol) {
  return hipGetSymbolAddress(pointer, __hip::Symbol<_T>::of(symbol));
}

template <class _T> hipError_t hipGetSymbolSize(size_t *size, _T &&symbol) {
  return hipGetSymbolSize(size, __hip::Symbol<_T>::of(symbol));
}

template <class _T>
hipError_t hipMemcpyToSymbol(_T &&symbol, const void *src, size_t size, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return hipMemcpyToSymbol(__hip::Symbol<_T>::of(symbol), src, size, offset, kind);
}

template <class _T>
hipError_t hipMemcpyToSymbolAsync(_T &&symbol, const void *src, size_t size, size_t offset = 0,
                                  hipMemcpyKind kind = hipMemcpyHostToDevice, hipStream_t stream = 0) {
  return hipMemcpyToSymbolAsync(__hip::Symbol<_T>::of(symbol), src, size, offset, kind, stream);
}

template <class _T>
hipError_t hipMemcpyFromSymbol(void *dst, _T &&symbol, size_t size, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return hipMemcpyFromSymbol(dst, __hip::Symbol<_T>::of(symbol), size, offset, kind);
}

template <class _T>
hipError_t hipMemcpyFromSymbolAsync(void *dst, _T &&symbol, size_t size, size_t offset = 0,
                                    hipMemcpyKind kind = hipMemcpyDeviceToHost, hipStream_t stream = 0) {
  return hipMemcpyFromSymbolAsync(dst, __hip::Symbol<_T>::of(symbol), size, offset, kind, stream);
}

template <class... _P> hipError_t hipFuncGetAttributes(hipFuncAttributes *attributes, void (*kernel)(_P...)) {
  return hipFuncGetAttributes(attributes, (const void *)kernel);
}

template <class... _P> hipError_t hipFuncSetAttribute(void (*kernel)(_P...), hipFuncAttribute attribute, int value) {
  return hipFuncSetAttribute((const void *)kernel, attribute, value);
}

template <class... _P> hipError_t hipFuncSetCacheConfig(void (*kernel)(_P...), hipFuncCache_t config) {
  return hipFuncSetCacheConfig((const void *)kernel, config);
}

template <class... _P>
hipError_t hipLaunchKernel(void (*kernel)(_P...), dim3 grid, dim3 block, void **arguments, size_t shared = 0,
                           hipStream_t stream = 0) {
  return hipLaunchKernel((const void *)kernel, grid, block, arguments, shared, stream);
}

template <class _K>
hipError_t hipLaunchCooperativeKernel(_K kernel, dim3 grid, dim3 block, void **arguments, unsigned shared = 0,
                                      hipStream_t stream = 0) {
  return hipLaunchCooperativeKernel((const void *)kernel, grid, block, arguments, shared, stream);
}

template <class _K>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, _K kernel, int blockSize, size_t shared) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void *)kernel, blockSize, shared);
}

template <class _K>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, _K kernel, int blockSize, size_t shared,
                                                                 unsigned flags) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, (const void *)kernel, blockSize, shared, flags);
}

template <class _K>
hipError_t hipOccupancyMaxPotentialBlockSize(int *gridSize, int *blockSize, _K kernel, size_t shared = 0,
                                             int limit = 0) {
  return hipOccupancyMaxPotentialBlockSize(gridSize, blockSize, (const void *)kernel, shared, limit);
}

template <class _K>
hipError_t hipOccupancyMaxPotentialBlockSizeWithFlags(int *gridSize, int *blockSize, _K kernel, size_t shared = 0,
                                                      int limit = 0, unsigned flags = 0) {
  if (flags > hipOccupancyDisableCachingOverride) return hipErrorInvalidValue;
  return hipOccupancyMaxPotentialBlockSize(gridSize, blockSize, (const void *)kernel, shared, limit);
}

// Tries each whole number of warps, and keeps the largest block of those that fill the device best.
template <class _SharedOfBlockSize, class _K>
hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(int *gridSize, int *blockSize, _K kernel,
                                                                  _SharedOfBlockSize shared, int limit = 0,
                                                                  unsigned flags = 0) {
  const void *address = (const void *)kernel;
  if (!gridSize || !blockSize || !address || limit < 0) return hipErrorInvalidValue;
  int device, warp, units, best = 0;
  hipFuncAttributes attributes;
  hipError_t error = hipFuncGetAttributes(&attributes, address);
  if (!error) error = hipGetDevice(&device);
  if (!error) error = hipDeviceGetAttribute(&warp, hipDeviceAttributeWarpSize, device);
  if (!error) error = hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, device);
  if (error) return error;
  if (limit == 0 || limit > attributes.maxThreadsPerBlock) limit = attributes.maxThreadsPerBlock;
  *gridSize = *blockSize = 0;
  for (int size = limit; size > 0; size = (size - 1) / warp * warp) {
    int blocks;
    error = hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, address, size, shared(size), flags);
    if (error) return error;
    if (blocks * size <= best) continue;
    best = blocks * size;
    *gridSize = blocks * units;
    *blockSize = size;
  }
  return hipSuccess;
}

template <class _SharedOfBlockSize, class _K>
hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMem(int *gridSize, int *blockSize, _K kernel,
                                                         _SharedOfBlockSize shared, int limit = 0) {
  return hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(gridSize, blockSize, kernel, shared, limit, 0);
}

// Only arrays take a format, and they are left out.
template <class _T> hipChannelFormatDesc hipCreateChannelDesc() {
  return hipCreateChannelDesc(8 * (int)sizeof(_T), 0, 0, 0, hipChannelFormatKindNone);
}

} // extern "C++"
