// Allocations, copies and fills.

CASE(free_waits_for_the_device) {
  int *number = pinned_zeros(), *other = device_zeros();
  hipStream_t stream = new_stream(hipStreamNonBlocking);
  Gate gate(stream);
  append<<<1, 1, 0, stream>>>(number, 7);
  gate.open_soon();
  OK(hipFree(other));
  CHECK(*number, 7);
  CHECK(hipFree(other), hipErrorInvalidValue);
  CHECK(hipHostFree(number + 1), hipErrorInvalidValue);
}

CASE(pageable_copies_keep_their_order) {
  int *on_device = device_zeros(), value = 5;
  hipStream_t stream = new_stream(hipStreamNonBlocking);
  OK(hipMemcpyAsync(on_device, &value, sizeof value, hipMemcpyHostToDevice, stream));
  value = 0;
  append<<<1, 1, 0, stream>>>(on_device, 6);
  OK(hipMemcpyAsync(&value, on_device, sizeof value, hipMemcpyDeviceToHost, stream));
  CHECK(value, 56);

  Gate gate(stream);
  OK(hipLaunchHostFunc(stream, [](void *value) { *(int *)value = 8; }, &value));
  gate.open_soon();
  OK(hipMemcpyAsync(on_device, &value, sizeof value, hipMemcpyHostToDevice, stream));
  OK(hipStreamSynchronize(stream));
  CHECK(fetch(on_device), 8);
}

CASE(pinned_copies_do_not_wait) {
  alignas(4096) static int registered[1024];
  int *on_device = device_zeros(), *pinned = pinned_zeros(), *alias;
  OK(hipHostRegister(registered, sizeof registered, hipHostRegisterMapped));
  CHECK(hipHostRegister(registered + 1, 4, 0), hipErrorHostMemoryAlreadyRegistered);
  OK(hipHostGetDevicePointer(&alias, registered + 2, 0));
  Gate gate(0);
  OK(hipMemcpyAsync(on_device, pinned, sizeof(int), hipMemcpyDefault));
  OK(hipMemcpyAsync(alias, on_device, sizeof(int), hipMemcpyDefault));
  append<<<1, 1>>>(alias, 2);
  *pinned = 4;
  gate.open();
  OK(hipStreamSynchronize(0));
  CHECK(registered[2], 42);
  OK(hipHostUnregister(registered));
  CHECK(hipHostUnregister(registered), hipErrorHostMemoryNotRegistered);
}

CASE(addresses_decide_the_direction) {
  int *on_device = device_zeros(2), value = 9;
  OK(hipMemcpy(on_device, &value, sizeof value, hipMemcpyDeviceToHost));
  OK(hipMemcpy(on_device + 1, on_device, sizeof value, hipMemcpyDefault));
  CHECK(fetch(on_device + 1), 9);
  CHECK(hipMemcpy(on_device + 1, on_device, 5, hipMemcpyDefault), hipErrorInvalidValue);
  CHECK(hipMemcpy(on_device, &value, 4, (hipMemcpyKind)7), hipErrorInvalidMemcpyDirection);
  OK(hipMemcpy(nullptr, nullptr, 0, hipMemcpyDefault));
  OK(hipFree(on_device));
  CHECK(hipMemcpy(on_device, &value, sizeof value, hipMemcpyHostToDevice), hipErrorInvalidValue);
}

CASE(boxes_are_copied_and_filled) {
  unsigned char source[4][5][6], result[5][7][9];
  for (unsigned i = 0; i < sizeof source; i++) ((unsigned char *)source)[i] = i;
  hipPitchedPtr box;
  OK(hipMalloc3D(&box, make_hipExtent(9, 7, 5)));
  OK(hipMemset3D(box, 200, make_hipExtent(9, 7, 5)));
  OK(hipMemset3DAsync(box, 201, make_hipExtent(2, 3, 4)));
  OK(hipMemsetD2D16((char *)box.ptr + 6, box.pitch, 0xcbca, 2, 2));

  hipMemcpy3DParms in = {}, out = {};
  in.srcPtr = make_hipPitchedPtr(source, 6, 6, 5), in.srcPos = make_hipPos(1, 2, 1);
  in.dstPtr = box, in.dstPos = make_hipPos(3, 4, 2);
  in.extent = make_hipExtent(4, 3, 2), in.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3DAsync(&in));
  out.srcPtr = box, out.dstPtr = make_hipPitchedPtr(result, 9, 9, 7);
  out.extent = make_hipExtent(9, 7, 5), out.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3D(&out));
  for (int z = 0; z < 5; z++)
    for (int y = 0; y < 7; y++)
      for (int x = 0; x < 9; x++) {
        int expected = x < 2 && y < 3 && z < 4 ? 201 : 200;
        if (z == 0 && y < 2 && (x == 6 || x == 7)) expected = 0xca + x - 6;
        if (x >= 3 && x < 7 && y >= 4 && z >= 2 && z < 4) expected = source[z - 1][y - 2][x - 2];
        CHECK(result[z][y][x], expected);
      }

  in.dstPos.z = 4;
  CHECK(hipMemcpy3D(&in), hipErrorInvalidValue);
  CHECK(hipMemcpy2D(result, 8, box.ptr, box.pitch, 9, 2, hipMemcpyDefault), hipErrorInvalidPitchValue);
  CHECK(hipMemset2D(box.ptr, box.pitch, 0, 9, -1), hipErrorInvalidValue);
}

CASE(fills_count_elements) {
  int *values = pinned_zeros(4);
  OK(hipMemsetD32(values, 0x01020304, 3));
  OK(hipMemsetD16(values, 0x0506, 3));
  OK(hipMemset(values, 0x107, 1));
  int expected[] = {0x05060507, 0x01020506, 0x01020304, 0};
  for (int i = 0; i < 4; i++) CHECK(values[i], expected[i]);
  CHECK(hipMemsetD32(values, 0, 5), hipErrorInvalidValue);
  CHECK(hipMemset(expected, 0, 4), hipErrorInvalidValue);
}

CASE(managed_memory_remembers_advice) {
  int *values, answer;
  OK(hipMallocManaged(&values, 3 * 4096));
  values[33] = 9;
  OK(hipMemAdvise(values + 1024, 1, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
  OK(hipMemPrefetchAsync(values, 3 * 4096, 0));
  add_index<<<2, 32>>>(values);
  OK(hipDeviceSynchronize());
  CHECK(values[33], 42);
  OK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributePreferredLocation, values + 1024, 4096));
  CHECK(answer, hipCpuDeviceId);
  OK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributePreferredLocation, values + 1024, 4097));
  CHECK(answer, hipInvalidDeviceId);
}

CASE(pointers_tell_their_kind) {
  int *managed, local;
  OK(hipMallocManaged(&managed, 8));
  // In the order of hipMemoryType.
  int *pointers[] = {&local, pinned_zeros(2) + 1, device_zeros(2) + 1, managed + 1};
  for (int type = 0; type < 4; type++) {
    hipPointerAttribute_t found;
    OK(hipPointerGetAttributes(&found, pointers[type]));
    CHECK(found.type, type);
    CHECK(found.devicePointer, type == hipMemoryTypeUnregistered ? nullptr : pointers[type]);
    CHECK(found.hostPointer, type == hipMemoryTypeDevice ? nullptr : pointers[type]);
  }
  hipDeviceptr_t base;
  size_t size;
  OK(hipMemGetAddressRange(&base, &size, pointers[2]));
  CHECK(base, pointers[2] - 1);
  CHECK(size, 8);
}

CASE(stream_ordered_memory) {
  hipStream_t stream = new_stream(hipStreamNonBlocking);
  int *results = pinned_zeros(3), *scratch;
  Gate gate(stream);
  for (int i = 0; i < 3; i++) {
    OK(hipMallocAsync(&scratch, 1000, stream));
    OK(hipMemsetD32Async(scratch, i + 1, 1, stream));
    append<<<1, 1, 0, stream>>>(scratch, 7);
    OK(hipMemcpyAsync(results + i, scratch, sizeof(int), hipMemcpyDefault, stream));
    OK(hipFreeAsync(scratch, stream));
  }
  gate.open();
  OK(hipStreamSynchronize(stream));
  for (int i = 0; i < 3; i++) CHECK(results[i], 10 * i + 17);
  hipMemPool_t pool;
  uint64_t now, most;
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &now));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &most));
  CHECK(now, 0);
  CHECK(most, 1000);
}

CASE(an_upload_follows_kernels_that_write_a_registered_part) {
  alignas(4096) static int pages[2][1024];
  int *on_device = device_zeros(2048), *alias;
  OK(hipHostRegister(pages[1], sizeof pages[1], hipHostRegisterMapped));
  OK(hipHostGetDevicePointer(&alias, pages[1], 0));
  for (int round = 0; round < 8; round++) append<<<1, 1>>>(alias, 1);
  OK(hipMemcpyAsync(on_device, pages, sizeof pages, hipMemcpyHostToDevice, 0));
  CHECK(fetch(on_device + 1024), 11111111);
}

CASE(a_pitch_or_height_of_zero_means_no_gaps) {
  int numbers[2][2][2] = {1, 2, 3, 4, 5, 6, 7, 8}, *on_device = device_zeros(8);
  HIP_MEMCPY3D copy = {};
  copy.srcMemoryType = hipMemoryTypeHost, copy.srcHost = numbers;
  copy.dstMemoryType = hipMemoryTypeDevice, copy.dstDevice = on_device;
  copy.WidthInBytes = sizeof numbers[0][0], copy.Height = copy.Depth = 2;
  OK(hipDrvMemcpy3D(&copy));
  CHECK(fetch(on_device + 6), 7);
}
