// The table of the functions that the library has. Each "##" names a row of the list in docs/hip.md.
#pragma once

// ## Start-up
hipError_t hipInit(unsigned flags);
hipError_t hipDriverGetVersion(int *version);
hipError_t hipRuntimeGetVersion(int *version);
hipError_t hipGetProcAddress(const char *name, void **function, int version, uint64_t flags,
    hipDriverProcAddressQueryResult *status __HIP_DEFAULT(0));

// ## Errors
hipError_t hipGetLastError(void);
hipError_t hipExtGetLastError(void);
hipError_t hipPeekAtLastError(void);
const char *hipGetErrorName(hipError_t error);
const char *hipGetErrorString(hipError_t error);
hipError_t hipDrvGetErrorName(hipError_t error, const char **name);
hipError_t hipDrvGetErrorString(hipError_t error, const char **text);

// ## Devices
hipError_t hipGetDeviceCount(int *count);
hipError_t hipGetDevice(int *device);
hipError_t hipSetDevice(int device);
hipError_t hipDeviceGet(hipDevice_t *device, int ordinal);
hipError_t hipChooseDevice(int *device, const hipDeviceProp_t *wanted);
hipError_t hipDeviceSynchronize(void);
hipError_t hipDeviceReset(void);
hipError_t hipGetDeviceFlags(unsigned *flags);
hipError_t hipSetDeviceFlags(unsigned flags);
hipError_t hipDeviceGetCacheConfig(hipFuncCache_t *config);
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t config);
hipError_t hipDeviceGetSharedMemConfig(hipSharedMemConfig *config);
hipError_t hipDeviceSetSharedMemConfig(hipSharedMemConfig config);
hipError_t hipDeviceGetLimit(size_t *value, hipLimit_t limit);
hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value);

// ## Device properties
hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device);
hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device);
hipError_t hipDeviceGetName(char *name, int size, hipDevice_t device);
hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device);
hipError_t hipDeviceComputeCapability(int *major, int *minor, hipDevice_t device);
hipError_t hipDeviceTotalMem(size_t *size, hipDevice_t device);
hipError_t hipDeviceGetPCIBusId(char *id, int size, int device);
hipError_t hipDeviceGetByPCIBusId(int *device, const char *id);

// ## Peer access
hipError_t hipDeviceCanAccessPeer(int *can, int device, int peer);
hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags);
hipError_t hipDeviceDisablePeerAccess(int peer);
hipError_t hipDeviceGetP2PAttribute(int *value, hipDeviceP2PAttr attribute, int device, int peer);

// ## Contexts
hipError_t hipCtxCreate(hipCtx_t *context, unsigned flags, hipDevice_t device);
hipError_t hipCtxDestroy(hipCtx_t context);
hipError_t hipCtxPushCurrent(hipCtx_t context);
hipError_t hipCtxPopCurrent(hipCtx_t *context);
hipError_t hipCtxSetCurrent(hipCtx_t context);
hipError_t hipCtxGetCurrent(hipCtx_t *context);
hipError_t hipCtxGetDevice(hipDevice_t *device);
hipError_t hipCtxSynchronize(void);
hipError_t hipDevicePrimaryCtxRetain(hipCtx_t *context, hipDevice_t device);
hipError_t hipDevicePrimaryCtxRelease(hipDevice_t device);

// ## Streams
hipError_t hipStreamCreate(hipStream_t *stream);
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags);
hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamQuery(hipStream_t stream) __HIP_PER_THREAD(hipStreamQuery);
hipError_t hipStreamSynchronize(hipStream_t stream) __HIP_PER_THREAD(hipStreamSynchronize);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipStreamWaitEvent);
hipError_t hipStreamGetFlags(hipStream_t stream, unsigned *flags) __HIP_PER_THREAD(hipStreamGetFlags);
hipError_t hipStreamGetPriority(hipStream_t stream, int *priority) __HIP_PER_THREAD(hipStreamGetPriority);
hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t *device);
hipError_t hipDeviceGetStreamPriorityRange(int *least, int *greatest);
hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void *userData, unsigned flags)
    __HIP_PER_THREAD(hipStreamAddCallback);
hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t callback, void *userData)
    __HIP_PER_THREAD(hipLaunchHostFunc);

// ## Events
hipError_t hipEventCreate(hipEvent_t *event);
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipEventRecord);
hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream __HIP_DEFAULT(0),
    unsigned flags __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipEventRecordWithFlags);
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop);

// ## Device memory
hipError_t hipMalloc(void **pointer, size_t size);
hipError_t hipExtMallocWithFlags(void **pointer, size_t size, unsigned flags);
hipError_t hipMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height);
hipError_t hipMemAllocPitch(hipDeviceptr_t *pointer, size_t *pitch, size_t width, size_t height, unsigned elementSize);
hipError_t hipMalloc3D(hipPitchedPtr *rows, hipExtent extent);
hipError_t hipFree(void *pointer);
hipError_t hipMemGetInfo(size_t *available, size_t *total);

// ## Pinned memory
hipError_t hipHostMalloc(void **pointer, size_t size, unsigned flags __HIP_DEFAULT(hipHostMallocDefault));
hipError_t hipHostAlloc(void **pointer, size_t size, unsigned flags __HIP_DEFAULT(hipHostAllocDefault));
hipError_t hipMallocHost(void **pointer, size_t size);
hipError_t hipMemAllocHost(void **pointer, size_t size);
hipError_t hipHostFree(void *pointer);
hipError_t hipFreeHost(void *pointer);
hipError_t hipHostRegister(void *pointer, size_t size, unsigned flags);
hipError_t hipHostUnregister(void *pointer);
hipError_t hipHostGetDevicePointer(void **onDevice, void *pointer, unsigned flags);
hipError_t hipHostGetFlags(unsigned *flags, void *pointer);

// ## Managed memory
hipError_t hipMallocManaged(void **pointer, size_t size, unsigned flags __HIP_DEFAULT(hipMemAttachGlobal));
hipError_t hipMemPrefetchAsync(const void *pointer, size_t size, int device, hipStream_t stream __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipMemPrefetchAsync);
hipError_t hipMemAdvise(const void *pointer, size_t size, hipMemoryAdvise advice, int device);
hipError_t hipMemRangeGetAttribute(void *value, size_t valueSize, hipMemRangeAttribute attribute, const void *pointer,
    size_t size);
hipError_t hipMemRangeGetAttributes(void **values, size_t *valueSizes, hipMemRangeAttribute *attributes, size_t count,
    const void *pointer, size_t size);
hipError_t hipStreamAttachMemAsync(hipStream_t stream, void *pointer, size_t size __HIP_DEFAULT(0),
    unsigned flags __HIP_DEFAULT(hipMemAttachSingle)) __HIP_PER_THREAD(hipStreamAttachMemAsync);

// ## Stream-ordered memory
hipError_t hipMallocAsync(void **pointer, size_t size, hipStream_t stream) __HIP_PER_THREAD(hipMallocAsync);
hipError_t hipMallocFromPoolAsync(void **pointer, size_t size, hipMemPool_t pool, hipStream_t stream)
    __HIP_PER_THREAD(hipMallocFromPoolAsync);
hipError_t hipFreeAsync(void *pointer, hipStream_t stream) __HIP_PER_THREAD(hipFreeAsync);
hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t *pool, int device);
hipError_t hipDeviceGetMemPool(hipMemPool_t *pool, int device);
hipError_t hipDeviceSetMemPool(int device, hipMemPool_t pool);
hipError_t hipMemPoolCreate(hipMemPool_t *pool, const hipMemPoolProps *properties);
hipError_t hipMemPoolDestroy(hipMemPool_t pool);
hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t keep);
hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value);
hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value);
hipError_t hipMemPoolGetAccess(hipMemAccessFlags *flags, hipMemPool_t pool, const hipMemLocation *location);
hipError_t hipMemPoolSetAccess(hipMemPool_t pool, const hipMemAccessDesc *list, size_t count);

// ## Pointers
hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *pointer);
hipError_t hipPointerGetAttribute(void *value, hipPointer_attribute attribute, hipDeviceptr_t pointer);
hipError_t hipDrvPointerGetAttributes(unsigned count, hipPointer_attribute *attributes, void **values,
    hipDeviceptr_t pointer);
hipError_t hipMemGetAddressRange(hipDeviceptr_t *base, size_t *size, hipDeviceptr_t pointer);
hipError_t hipMemPtrGetInfo(void *pointer, size_t *size);

// ## Copies
hipError_t hipMemcpy(void *dst, const void *src, size_t size, hipMemcpyKind kind) __HIP_PER_THREAD(hipMemcpy);
hipError_t hipMemcpyAsync(void *dst, const void *src, size_t size, hipMemcpyKind kind,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemcpyAsync);
hipError_t hipMemcpyWithStream(void *dst, const void *src, size_t size, hipMemcpyKind kind, hipStream_t stream)
    __HIP_PER_THREAD(hipMemcpyWithStream);
hipError_t hipMemcpyHtoD(hipDeviceptr_t dst, const void *src, size_t size) __HIP_PER_THREAD(hipMemcpyHtoD);
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, const void *src, size_t size, hipStream_t stream)
    __HIP_PER_THREAD(hipMemcpyHtoDAsync);
hipError_t hipMemcpyDtoH(void *dst, hipDeviceptr_t src, size_t size) __HIP_PER_THREAD(hipMemcpyDtoH);
hipError_t hipMemcpyDtoHAsync(void *dst, hipDeviceptr_t src, size_t size, hipStream_t stream)
    __HIP_PER_THREAD(hipMemcpyDtoHAsync);
hipError_t hipMemcpyDtoD(hipDeviceptr_t dst, hipDeviceptr_t src, size_t size) __HIP_PER_THREAD(hipMemcpyDtoD);
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t dst, hipDeviceptr_t src, size_t size, hipStream_t stream)
    __HIP_PER_THREAD(hipMemcpyDtoDAsync);
hipError_t hipMemcpyPeer(void *dst, int dstDevice, const void *src, int srcDevice, size_t size)
    __HIP_PER_THREAD(hipMemcpyPeer);
hipError_t hipMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice, size_t size,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemcpyPeerAsync);

// ## 2D and 3D copies
hipError_t hipMemcpy2D(void *dst, size_t dstPitch, const void *src, size_t srcPitch, size_t width, size_t height,
    hipMemcpyKind kind) __HIP_PER_THREAD(hipMemcpy2D);
hipError_t hipMemcpy2DAsync(void *dst, size_t dstPitch, const void *src, size_t srcPitch, size_t width, size_t height,
    hipMemcpyKind kind, hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemcpy2DAsync);
hipError_t hipMemcpy3D(const hipMemcpy3DParms *copy) __HIP_PER_THREAD(hipMemcpy3D);
hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms *copy, hipStream_t stream __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipMemcpy3DAsync);
hipError_t hipMemcpyParam2D(const hip_Memcpy2D *copy) __HIP_PER_THREAD(hipMemcpyParam2D);
hipError_t hipMemcpyParam2DAsync(const hip_Memcpy2D *copy, hipStream_t stream __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipMemcpyParam2DAsync);
hipError_t hipDrvMemcpy2DUnaligned(const hip_Memcpy2D *copy) __HIP_PER_THREAD(hipDrvMemcpy2DUnaligned);
hipError_t hipDrvMemcpy3D(const HIP_MEMCPY3D *copy) __HIP_PER_THREAD(hipDrvMemcpy3D);
hipError_t hipDrvMemcpy3DAsync(const HIP_MEMCPY3D *copy, hipStream_t stream) __HIP_PER_THREAD(hipDrvMemcpy3DAsync);

// ## Fills
// A count is in elements, and a width in bytes.
hipError_t hipMemset(void *dst, int value, size_t size) __HIP_PER_THREAD(hipMemset);
hipError_t hipMemsetAsync(void *dst, int value, size_t size, hipStream_t stream __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipMemsetAsync);
hipError_t hipMemsetD8(hipDeviceptr_t dst, unsigned char value, size_t count) __HIP_PER_THREAD(hipMemsetD8);
hipError_t hipMemsetD8Async(hipDeviceptr_t dst, unsigned char value, size_t count, hipStream_t stream __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipMemsetD8Async);
hipError_t hipMemsetD16(hipDeviceptr_t dst, unsigned short value, size_t count) __HIP_PER_THREAD(hipMemsetD16);
hipError_t hipMemsetD16Async(hipDeviceptr_t dst, unsigned short value, size_t count,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemsetD16Async);
hipError_t hipMemsetD32(hipDeviceptr_t dst, int value, size_t count) __HIP_PER_THREAD(hipMemsetD32);
hipError_t hipMemsetD32Async(hipDeviceptr_t dst, int value, size_t count, hipStream_t stream __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipMemsetD32Async);
hipError_t hipMemset2D(void *dst, size_t pitch, int value, size_t width, size_t height) __HIP_PER_THREAD(hipMemset2D);
hipError_t hipMemset2DAsync(void *dst, size_t pitch, int value, size_t width, size_t height,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemset2DAsync);
hipError_t hipMemsetD2D8(hipDeviceptr_t dst, size_t pitch, unsigned char value, size_t width, size_t height)
    __HIP_PER_THREAD(hipMemsetD2D8);
hipError_t hipMemsetD2D8Async(hipDeviceptr_t dst, size_t pitch, unsigned char value, size_t width, size_t height,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemsetD2D8Async);
hipError_t hipMemsetD2D16(hipDeviceptr_t dst, size_t pitch, unsigned short value, size_t width, size_t height)
    __HIP_PER_THREAD(hipMemsetD2D16);
hipError_t hipMemsetD2D16Async(hipDeviceptr_t dst, size_t pitch, unsigned short value, size_t width, size_t height,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemsetD2D16Async);
hipError_t hipMemsetD2D32(hipDeviceptr_t dst, size_t pitch, unsigned value, size_t width, size_t height)
    __HIP_PER_THREAD(hipMemsetD2D32);
hipError_t hipMemsetD2D32Async(hipDeviceptr_t dst, size_t pitch, unsigned value, size_t width, size_t height,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemsetD2D32Async);
hipError_t hipMemset3D(hipPitchedPtr dst, int value, hipExtent extent) __HIP_PER_THREAD(hipMemset3D);
hipError_t hipMemset3DAsync(hipPitchedPtr dst, int value, hipExtent extent, hipStream_t stream __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipMemset3DAsync);
hipError_t hipStreamWriteValue32(hipStream_t stream, void *dst, uint32_t value, unsigned flags)
    __HIP_PER_THREAD(hipStreamWriteValue32);
hipError_t hipStreamWriteValue64(hipStream_t stream, void *dst, uint64_t value, unsigned flags)
    __HIP_PER_THREAD(hipStreamWriteValue64);

// ## Symbols
hipError_t hipGetSymbolAddress(void **pointer, const void *symbol);
hipError_t hipGetSymbolSize(size_t *size, const void *symbol);
hipError_t hipMemcpyToSymbol(const void *symbol, const void *src, size_t size, size_t offset __HIP_DEFAULT(0),
    hipMemcpyKind kind __HIP_DEFAULT(hipMemcpyHostToDevice)) __HIP_PER_THREAD(hipMemcpyToSymbol);
hipError_t hipMemcpyToSymbolAsync(const void *symbol, const void *src, size_t size, size_t offset, hipMemcpyKind kind,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemcpyToSymbolAsync);
hipError_t hipMemcpyFromSymbol(void *dst, const void *symbol, size_t size, size_t offset __HIP_DEFAULT(0),
    hipMemcpyKind kind __HIP_DEFAULT(hipMemcpyDeviceToHost)) __HIP_PER_THREAD(hipMemcpyFromSymbol);
hipError_t hipMemcpyFromSymbolAsync(void *dst, const void *symbol, size_t size, size_t offset, hipMemcpyKind kind,
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipMemcpyFromSymbolAsync);

// ## Modules
hipError_t hipModuleLoad(hipModule_t *module, const char *path);
hipError_t hipModuleLoadData(hipModule_t *module, const void *image);
hipError_t hipModuleLoadDataEx(hipModule_t *module, const void *image, unsigned count, hipJitOption *options,
    void **values);
hipError_t hipModuleUnload(hipModule_t module);
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name);
hipError_t hipModuleGetGlobal(hipDeviceptr_t *pointer, size_t *size, hipModule_t module, const char *name);

// ## Kernels
hipError_t hipGetFuncBySymbol(hipFunction_t *function, const void *kernel);
hipError_t hipFuncGetAttributes(hipFuncAttributes *attributes, const void *kernel);
hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attribute, hipFunction_t function);
hipError_t hipFuncSetAttribute(const void *kernel, hipFuncAttribute attribute, int value);
hipError_t hipFuncSetCacheConfig(const void *kernel, hipFuncCache_t config);
hipError_t hipFuncSetSharedMemConfig(const void *kernel, hipSharedMemConfig config);
const char *hipKernelNameRef(hipFunction_t function);
const char *hipKernelNameRefByPtr(const void *kernel, hipStream_t stream);

// ## Launches
hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared __HIP_DEFAULT(0),
    hipStream_t stream __HIP_DEFAULT(0)) __HIP_PER_THREAD(hipLaunchKernel);
hipError_t hipLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, unsigned shared,
    hipStream_t stream) __HIP_PER_THREAD(hipLaunchCooperativeKernel);
hipError_t hipExtLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
    hipStream_t stream, hipEvent_t start, hipEvent_t stop, int flags) __HIP_PER_THREAD(hipExtLaunchKernel);
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX, unsigned gridY, unsigned gridZ,
    unsigned blockX, unsigned blockY, unsigned blockZ, unsigned shared, hipStream_t stream, void **arguments,
    void **extra) __HIP_PER_THREAD(hipModuleLaunchKernel);
hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t threadsX, uint32_t threadsY, uint32_t threadsZ,
    uint32_t blockX, uint32_t blockY, uint32_t blockZ, size_t shared, hipStream_t stream, void **arguments,
    void **extra, hipEvent_t start __HIP_DEFAULT(0), hipEvent_t stop __HIP_DEFAULT(0), uint32_t flags __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipExtModuleLaunchKernel);
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned gridX, unsigned gridY, unsigned gridZ,
    unsigned blockX, unsigned blockY, unsigned blockZ, unsigned shared, hipStream_t stream, void **arguments)
    __HIP_PER_THREAD(hipModuleLaunchCooperativeKernel);
hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared __HIP_DEFAULT(0),
    hipStream_t stream __HIP_DEFAULT(0));
hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, hipStream_t *stream);

// ## Occupancy
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int blockSize, size_t shared);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel, int blockSize,
    size_t shared, unsigned flags __HIP_DEFAULT(hipOccupancyDefault));
hipError_t hipOccupancyMaxPotentialBlockSize(int *gridSize, int *blockSize, const void *kernel, size_t shared,
    int limit);
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, hipFunction_t function, int blockSize,
    size_t shared);
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, hipFunction_t function,
    int blockSize, size_t shared, unsigned flags);
hipError_t hipModuleOccupancyMaxPotentialBlockSize(int *gridSize, int *blockSize, hipFunction_t function, size_t shared,
    int limit);
hipError_t hipModuleOccupancyMaxPotentialBlockSizeWithFlags(int *gridSize, int *blockSize, hipFunction_t function,
    size_t shared, int limit, unsigned flags);

// ## Graphs
hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) __HIP_PER_THREAD(hipStreamBeginCapture);
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) __HIP_PER_THREAD(hipStreamEndCapture);
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status)
    __HIP_PER_THREAD(hipStreamIsCapturing);
hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id)
    __HIP_PER_THREAD(hipStreamGetCaptureInfo);
hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus *status,
    unsigned long long *id __HIP_DEFAULT(0), hipGraph_t *graph __HIP_DEFAULT(0),
    const hipGraphNode_t **nodes __HIP_DEFAULT(0), size_t *count __HIP_DEFAULT(0))
    __HIP_PER_THREAD(hipStreamGetCaptureInfo_v2);
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode);
hipError_t hipGraphInstantiate(hipGraphExec_t *exec, hipGraph_t graph, hipGraphNode_t *errorNode, char *log,
    size_t logSize);
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *exec, hipGraph_t graph, unsigned long long flags);
hipError_t hipGraphUpload(hipGraphExec_t exec, hipStream_t stream) __HIP_PER_THREAD(hipGraphUpload);
hipError_t hipGraphLaunch(hipGraphExec_t exec, hipStream_t stream) __HIP_PER_THREAD(hipGraphLaunch);
hipError_t hipGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph, hipGraphNode_t *errorNode,
    hipGraphExecUpdateResult *result);
hipError_t hipGraphExecDestroy(hipGraphExec_t exec);
hipError_t hipGraphClone(hipGraph_t *clone, hipGraph_t graph);
hipError_t hipGraphDestroy(hipGraph_t graph);
