// Streams, events and callbacks.

CASE(null_stream_orders_blocking_streams) {
  int *number = device_zeros();
  hipStream_t before = new_stream(), after = new_stream();
  Gate gate(before);
  append<<<1, 1, 0, before>>>(number, 1);
  CHECK(hipStreamQuery(0), hipErrorNotReady);
  append<<<1, 1>>>(number, 2);
  append<<<1, 1, 0, after>>>(number, 3);
  append<<<1, 1, 0, hipStreamLegacy>>>(number, 4);
  append<<<1, 1, 0, hipStreamPerThread>>>(number, 5);
  CHECK(hipStreamQuery(after), hipErrorNotReady);
  OK(hipGetLastError());
  gate.open();
  CHECK(fetch(number), 12345);
  OK(hipStreamQuery(after));
}

CASE(other_streams_pass_each_other) {
  int *number = device_zeros();
  hipStream_t apart = new_stream(hipStreamNonBlocking), held = new_stream(), free = new_stream();
  Gate gate(apart);
  append<<<1, 1, 0, apart>>>(number, 3);
  append<<<1, 1>>>(number, 1);
  CHECK(fetch(number), 1);
  Gate second(held);
  append<<<1, 1, 0, free>>>(number, 2);
  OK(hipStreamSynchronize(free));
  gate.open(), second.open();
  OK(hipDeviceSynchronize());
  CHECK(fetch(number), 123);
}

CASE(destroyed_streams_finish) {
  int *number = pinned_zeros();
  for (unsigned flags : {hipStreamDefault, hipStreamNonBlocking}) {
    hipStream_t stream = new_stream(flags);
    Gate gate(stream);
    append<<<1, 1, 0, stream>>>(number, flags + 1);
    OK(hipStreamDestroy(stream));
    CHECK(hipStreamQuery(stream), hipErrorContextIsDestroyed);
    gate.open_soon();
    OK(flags ? hipDeviceSynchronize() : hipStreamSynchronize(0));
    CHECK(*number, flags ? 12 : 1);
  }
}

// What -fgpu-default-stream=per-thread makes of the call.
extern "C" hipError_t hipMemcpy_spt(void *, const void *, size_t, hipMemcpyKind);

CASE(each_thread_has_its_own_stream) {
  int *number = device_zeros();
  Gate gate(hipStreamPerThread);
  append<<<1, 1, 0, hipStreamPerThread>>>(number, 3);
  in_threads(1, [&] {
    int seen;
    append<<<1, 1, 0, hipStreamPerThread>>>(number, 1);
    OK(hipMemcpy_spt(&seen, number, sizeof seen, hipMemcpyDeviceToHost));
    CHECK(seen, 1);
    append<<<1, 1, 0, hipStreamPerThread>>>(number, 2);
    OK(hipStreamSynchronize(hipStreamPerThread));
  });
  gate.open();
  CHECK(fetch(number), 123);
}

CASE(threads_share_the_null_stream) {
  in_threads(6, [] {
    for (int round = 0; round < 10; round++) {
      int *number = device_zeros();
      hipStream_t own = new_stream();
      append<<<1, 1, 0, own>>>(number, 1);
      append<<<1, 1>>>(number, 2);
      append<<<1, 1, 0, own>>>(number, 3);
      OK(hipStreamDestroy(own));
      append<<<1, 1, 0, hipStreamLegacy>>>(number, 4);
      append<<<1, 1, 0, hipStreamPerThread>>>(number, 5);
      CHECK(fetch(number), 12345);
      OK(hipFree(number));
    }
  });
}

CASE(events_order_and_time) {
  int *number = device_zeros();
  hipStream_t first = new_stream(hipStreamNonBlocking), second = new_stream(hipStreamNonBlocking);
  hipEvent_t start = new_event(), stop = new_event(), untimed = new_event(hipEventDisableTiming);
  float milliseconds = -1;
  OK(hipEventQuery(stop));
  OK(hipStreamWaitEvent(second, stop));
  CHECK(hipEventElapsedTime(&milliseconds, start, stop), hipErrorInvalidHandle);

  OK(hipEventRecord(start, first));
  Gate gate(first);
  append<<<1, 1, 0, first>>>(number, 1);
  OK(hipEventRecord(untimed, first));
  OK(hipStreamWaitEvent(second, untimed));
  // The wait is for the record before it.
  OK(hipEventRecord(untimed, new_stream()));
  append<<<1, 1, 0, second>>>(number, 2);
  OK(hipEventRecord(stop, second));
  CHECK(hipEventQuery(stop), hipErrorNotReady);
  CHECK(hipEventElapsedTime(&milliseconds, start, stop), hipErrorNotReady);
  gate.open();
  OK(hipEventSynchronize(stop));
  CHECK(fetch(number), 12);
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds >= 0, true);
  CHECK(hipEventElapsedTime(&milliseconds, start, untimed), hipErrorInvalidHandle);
  OK(hipEventDestroy(stop));
  CHECK(hipEventQuery(stop), hipErrorContextIsDestroyed);
}

CASE(callbacks_run_in_order) {
  static hipStream_t stream = new_stream();
  int *number = pinned_zeros();
  append<<<1, 1, 0, stream>>>(number, 1);
  auto callback = [](hipStream_t its, hipError_t status, void *number) {
    CHECK(its, stream);
    OK(status);
    *(int *)number = *(int *)number * 10 + 2;
  };
  OK(hipStreamAddCallback(stream, callback, number, 0));
  append<<<1, 1, 0, stream>>>(number, 3);
  OK(hipStreamSynchronize(stream));
  CHECK(*number, 123);
}
