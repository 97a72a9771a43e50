// On HIP's NVIDIA platform some of HIP's structures take CUDA's constants, so sources written for
// that platform spell them.
#pragma once

#define HIPRT_CB
#define CU_MEMORYTYPE_HOST hipMemoryTypeHost
#define CU_MEMORYTYPE_DEVICE hipMemoryTypeDevice
#define CU_MEMORYTYPE_ARRAY hipMemoryTypeArray
#define CU_MEMORYTYPE_UNIFIED hipMemoryTypeUnified
#define CUDA_ARRAY3D_SURFACE_LDST hipArraySurfaceLoadStore
#define cudaFuncAttributes hipFuncAttributes
#define cudaFuncGetAttributes hipFuncGetAttributes
#define cudaHostRegisterReadOnly hipHostRegisterReadOnly
#define cudaMemcpyHostToHost hipMemcpyHostToHost
#define cudaMemcpyHostToDevice hipMemcpyHostToDevice
#define cudaMemcpyDeviceToHost hipMemcpyDeviceToHost
#define cudaMemcpyDeviceToDevice hipMemcpyDeviceToDevice
#define cudaMemcpyDefault hipMemcpyDefault

static inline hipMemcpyKind hipMemcpyKindToCudaMemcpyKind(hipMemcpyKind kind) { return kind; }
