// Native handles, with which the CUDA driver does what a library such as cuBLAS would.

#include <dlfcn.h>
#include <sycl/ext/oneapi/experimental/backend/cuda.hpp>

constexpr backend cuda = backend::ext_oneapi_cuda;

template <class... Arguments> static void driver(const char *name, Arguments... arguments) {
  void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  CHECK(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0);
}

CASE(cuda_in_a_host_task) {
  queue here(gpus()[0]), there(gpus().back());
  auto values = counting(8);
  {
    buffer<int> a(values);
    add(here, a, a);
    there.submit([&](handler &h) {
      accessor seen(a, h);
      h.host_task([=](interop_handle handle) {
        int device = -1;
        driver("cuCtxGetDevice", &device);
        CHECK(device == handle.get_native_device<cuda>() && device == gpus().size() - 1);
        auto stream = handle.get_native_queue<cuda>();
        driver("cuMemsetD32Async", handle.get_native_mem<cuda>(seen), 50, size_t(2), stream);
        driver("cuStreamSynchronize", stream);
      });
    });
    add(here, a, a);
  }
  CHECK_EACH(i, 8, values[i] == (i < 2 ? 100 : 4 * i));
}

CASE(cuda_in_a_native_command) {
  for (queue q : {ordered(), unordered()}) {
    int *values = zeros(q, 8, usm::alloc::device), *seen = zeros(q, 8);
    q.fill(seen, 0, 1);
    event e = q.parallel_for(8, Step{values, 1});
    e = q.submit([&](handler &h) {
      h.depends_on(e);
      h.ext_codeplay_enqueue_native_command([=](interop_handle handle) {
        driver("cuMemcpyAsync", values + 4, values, size_t(16), handle.get_native_queue<cuda>());
        driver("cuMemsetD32Async", values, 7, size_t(4), handle.get_native_queue<cuda>());
      });
    });
    e = q.parallel_for(8, e, Step{values, 2});
    q.wait();
    q.copy(values, seen, 8).wait();
    CHECK_EACH(i, 8, seen[i] == (i < 4 ? 72 : 12));
  }
}

CASE(cuda_streams_events_and_memory_of_another_library) {
  context c(gpus()[0]);
  queue own(c, gpus()[0]);
  int *values, *seen = zeros(own, 8);
  CUstream stream;
  CUevent theirs;
  driver("cuCtxSetCurrent", get_native<cuda>(c)[0]);
  driver("cuStreamCreate", &stream, 1);
  driver("cuEventCreate", &theirs, 0);
  driver("cuMemAlloc_v2", &values, size_t(32));
  queue adopted = make_queue<cuda>(stream, c);
  CHECK(get_native<cuda>(adopted) == stream);

  driver("cuMemsetD32Async", values, 1, size_t(8), stream);
  adopted.parallel_for(8, Step{values, 2});
  driver("cuEventRecord", theirs, stream);
  event last = own.parallel_for(8, make_event<cuda>(theirs, c), Step{values, 3});
  driver("cuStreamWaitEvent", stream, get_native<cuda>(last), 0);
  adopted.copy(values, seen, 8);
  driver("cuStreamSynchronize", stream);
  CHECK_EACH(i, 8, seen[i] == 123);

  event done = own.fill(seen, 0, 8);
  done.wait();
  for (event e : {done, event()})
    driver("cuEventQuery", get_native<cuda>(e));
}
