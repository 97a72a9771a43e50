// Devices. A case whose name starts with "two_" runs where there are two.

CASE(properties_match_attributes) {
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  CHECK(device.warpSize, attribute(hipDeviceAttributeWarpSize));
  CHECK(device.maxGridSize[1], attribute(hipDeviceAttributeMaxGridDimY));
  CHECK(device.maxSharedMemoryPerMultiProcessor, attribute(hipDeviceAttributeSharedMemPerMultiprocessor));
  CHECK(device.arch.has3dGrid && !device.arch.hasDynamicParallelism && !device.arch.hasSurfaceFuncs, true);
  int *values = device_zeros(device.maxThreadsPerBlock), version, count;
  add_index<<<1, device.maxThreadsPerBlock>>>(values);
  CHECK(fetch(values + device.maxThreadsPerBlock - 1), device.maxThreadsPerBlock - 1);

  size_t available, all;
  OK(hipMemGetInfo(&available, &all));
  CHECK(all, device.totalGlobalMem);
  CHECK(available > 0 && available <= all, true);
  CHECK(hipMalloc(&values, -1), hipErrorOutOfMemory);
  CHECK(values, nullptr);
  OK(hipRuntimeGetVersion(&version));
  CHECK(version, HIP_VERSION);
  OK(hipGetDeviceCount(&count));
  CHECK(hipSetDevice(count), hipErrorInvalidDevice);
  CHECK(hipGraphCreate(nullptr, 0), hipErrorNotSupported);
}

CASE(a_limit_is_at_least_what_was_asked) {
  for (hipLimit_t limit : {hipLimitPrintfFifoSize, hipLimitMallocHeapSize}) {
    size_t size = 0;
    OK(hipDeviceSetLimit(limit, 3 << 20));
    OK(hipDeviceGetLimit(&size, limit));
    CHECK(size >= 3 << 20, true);
  }
  CHECK(hipDeviceSetLimit(hipLimitRange, 1), hipErrorInvalidValue);
}

CASE(two_devices_copy_in_order) {
  int *first = device_zeros(), current;
  hipStream_t stream = new_stream();
  OK(hipSetDevice(1));
  in_threads(1, [&] { OK(hipGetDevice(&current)); });
  CHECK(current, 0);
  int *second = device_zeros(2);
  CHECK(hipEventRecord(new_event(), stream), hipErrorInvalidHandle);

  Gate gate(stream);
  append<<<1, 1, 0, stream>>>(first, 4);
  OK(hipMemcpyPeerAsync(second, 1, first, 0, sizeof(int), stream));
  // Neither of these touches the stream's own device.
  OK(hipMemsetAsync((char *)second + 1, 1, 1, stream));
  OK(hipMemcpyAsync(second + 1, second, sizeof(int), hipMemcpyDeviceToDevice, stream));
  CHECK(fetch(second), 0);
  gate.open();
  OK(hipStreamSynchronize(stream));
  append<<<1, 1>>>(second + 1, 2);
  CHECK(fetch(second + 1), 0x104 * 10 + 2);

  int can;
  OK(hipDeviceCanAccessPeer(&can, 1, 0));
  CHECK(hipDeviceEnablePeerAccess(0, 0), can ? hipSuccess : hipErrorInvalidDevice);
  if (!can) return;
  CHECK(hipDeviceEnablePeerAccess(0, 0), hipErrorPeerAccessAlreadyEnabled);
  append<<<1, 1>>>(first, 5);
  CHECK(fetch(first), 45);
}

__device__ int per_device = 1;
__managed__ int shared_by_devices = 1;

__global__ void append_to_both(int digit) {
  per_device = per_device * 10 + digit;
  shared_by_devices = shared_by_devices * 10 + digit;
}

CASE(two_devices_have_their_own_variables) {
  hipModule_t module;
  hipFunction_t function;
  OK(hipModuleLoad(&module, "module.co"));
  for (int device = 0; device < 2; device++) {
    int seen;
    OK(hipSetDevice(device));
    append_to_both<<<1, 1>>>(device + 2);
    OK(hipMemcpyFromSymbol(&seen, per_device, sizeof seen));
    CHECK(seen, 12 + device);
    OK(hipModuleGetFunction(&function, module, "scale"));
  }
  CHECK(shared_by_devices, 123);
}
