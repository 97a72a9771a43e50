// Launches, symbols and modules.
#include <assert.h>
#include <dlfcn.h>

__device__ int counter = 5;
__constant__ int weights[4];
__managed__ int total = 100;

__global__ void weigh() { total += counter++ * weights[2]; }

CASE(symbols) {
  CHECK(total, 100);
  int two[] = {6, 7}, seen, *address;
  size_t size;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), two, sizeof two, sizeof(int)));
  weigh<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&seen, counter, sizeof seen));
  CHECK(seen, 6);
  CHECK(total, 135);
  OK(hipMemcpyFromSymbol(&seen, total, sizeof seen));
  CHECK(seen, 135);
  OK(hipGetSymbolAddress((void **)&address, weights));
  CHECK(fetch(address + 1), 6);
  OK(hipGetSymbolSize(&size, &weights));
  CHECK(size, 16);
  CHECK(hipMemcpyToSymbol(weights, two, sizeof two, 12), hipErrorInvalidValue);
  CHECK(hipGetSymbolSize(&size, seen), hipErrorInvalidSymbol);
}

CASE(reset_starts_afresh) {
  int *number = device_zeros(), seen;
  hipStream_t stream = new_stream();
  weigh<<<1, 1, 0, stream>>>();
  OK(hipDeviceReset());
  CHECK(hipFree(number), hipErrorInvalidValue);
  CHECK(hipStreamQuery(stream), hipErrorContextIsDestroyed);
  weigh<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&seen, counter, sizeof seen));
  CHECK(seen, 6);
}

CASE(bad_launches_set_the_last_error) {
  int *number = device_zeros();
  append<<<0, 1>>>(number, 1);
  OK(hipDeviceSynchronize());
  CHECK(hipPeekAtLastError(), hipErrorInvalidConfiguration);
  in_threads(1, [] { OK(hipGetLastError()); });
  CHECK(hipGetLastError(), hipErrorInvalidConfiguration);
  OK(hipGetLastError());
  append<<<1, attribute(hipDeviceAttributeMaxThreadsPerBlock) + 1>>>(number, 1);
  CHECK(hipGetLastError(), hipErrorInvalidConfiguration);
  append<<<1, 1, 1 << 30>>>(number, 1);
  CHECK(hipGetLastError(), hipErrorInvalidValue);
  CHECK(hipLaunchKernel((void *)fetch, 1, 1, nullptr), hipErrorInvalidDeviceFunction);
  CHECK(fetch(number), 0);
  CHECK(strcmp(hipGetErrorName(hipErrorInvalidResourceHandle), "hipErrorInvalidHandle"), 0);
  CHECK(strcmp(hipGetErrorString(hipErrorOutOfMemory), "out of memory"), 0);
}

CASE(an_argument_launches_too) {
  int *values = device_zeros(4);
  add_index<<<1, 4>>>((append<<<1, 1>>>(values + 3, 2), values));
  CHECK(fetch(values + 3), 5);
}

__global__ void insist(int value) { assert(value == 1); }

CASE(an_assert_fails_one_sync) {
  int *number = device_zeros();
  hipStream_t stream = new_stream(hipStreamNonBlocking);
  insist<<<1, 1>>>(0);
  CHECK(hipDeviceSynchronize(), hipErrorAssert);
  OK(hipDeviceSynchronize());
  insist<<<1, 1, 0, stream>>>(0);
  OK(hipStreamDestroy(stream));
  CHECK(hipDeviceSynchronize(), hipErrorAssert);
  insist<<<1, 1>>>(1);
  append<<<1, 1>>>(number, 4);
  CHECK(fetch(number), 4);
}

CASE(queries_tell_of_an_assert) {
  hipEvent_t event = new_event();
  insist<<<1, 1>>>(0);
  OK(hipEventRecord(event));
  hipError_t outcome;
  while ((outcome = hipStreamQuery(0)) == hipErrorNotReady) usleep(100);
  CHECK(outcome, hipErrorAssert);
  CHECK(hipEventQuery(event), hipErrorAssert);
  CHECK(hipStreamSynchronize(0), hipErrorAssert);
  OK(hipStreamQuery(0));
}

CASE(occupancy_bounds_cooperative_launches) {
  int blocks, grid, threads;
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &threads, add_index, 0, 32));
  CHECK(threads, 32);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add_index, 32, 0));
  CHECK(blocks > 0 && blocks * 32 <= attribute(hipDeviceAttributeMaxThreadsPerMultiProcessor), true);
  CHECK(grid, blocks * attribute(hipDeviceAttributeMultiprocessorCount));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add_index, 32, 1 << 30));
  CHECK(blocks, 0);

  int *values = device_zeros(grid * 32);
  void *arguments[] = {&values};
  hipError_t outcome = hipLaunchCooperativeKernel(add_index, grid, 32, arguments, 0, 0);
  if (!attribute(hipDeviceAttributeCooperativeLaunch)) return CHECK(outcome, hipErrorNotSupported);
  OK(outcome);
  CHECK(fetch(values + grid * 32 - 1), grid * 32 - 1);
  CHECK(hipLaunchCooperativeKernel(add_index, 1 << 24, 32, arguments, 0, 0), hipErrorCooperativeLaunchTooLarge);
}

static hipFunction_t scale_of(hipModule_t module) {
  hipFunction_t function;
  OK(hipModuleGetFunction(&function, module, "scale"));
  return function;
}

CASE(modules) {
  static char image[1 << 22];
  FILE *file = fopen("module.co", "rb");
  CHECK(fread(image, 1, sizeof image, file) < sizeof image, true);
  hipModule_t from_file, from_memory;
  OK(hipModuleLoad(&from_file, "module.co"));
  OK(hipModuleLoadData(&from_memory, image));
  memset(image, 0, sizeof image);

  int *factor, *launches, ten = 10;
  size_t size;
  OK(hipModuleGetGlobal((void **)&factor, &size, from_memory, "factor"));
  CHECK(size, sizeof(int));
  OK(hipMemcpyHtoD(factor, &ten, size));
  struct {
    char addend;
    int *value;
  } packed = {2, device_zeros()};
  size = sizeof packed;
  void *each[] = {&packed.addend, &packed.value};
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  hipFunction_t scale = scale_of(from_file), absent;
  OK(hipModuleLaunchKernel(scale, 1, 1, 1, 1, 1, 1, 0, 0, each, nullptr));
  OK(hipExtModuleLaunchKernel(scale, 1, 1, 1, 64, 1, 1, 0, 0, nullptr, extra));
  CHECK(hipExtModuleLaunchKernel(scale, 1, 1, 1, 64, 64, 1, 0, 0, nullptr, extra), hipErrorInvalidValue);
  CHECK(hipExtModuleLaunchKernel(scale, 3, 1, 1, 2, 1, 1, 0, 0, nullptr, extra), hipErrorInvalidValue);
  OK(hipModuleLaunchKernel(scale_of(from_memory), 1, 1, 1, 1, 1, 1, 0, 0, each, nullptr));
  OK(hipModuleUnload(from_memory));
  CHECK(fetch(packed.value), (2 * 3 + 2) * 10 + 2);
  OK(hipModuleGetGlobal((void **)&launches, &size, from_file, "launches"));
  CHECK(size, sizeof(int));
  CHECK(*launches, 42);

  CHECK(hipModuleGetFunction(&absent, from_file, "factor"), hipErrorNotFound);
  OK(hipModuleUnload(from_file));
  CHECK(hipModuleLaunchKernel(scale, 1, 1, 1, 1, 1, 1, 0, 0, each, nullptr), hipErrorInvalidHandle);
  CHECK(hipModuleLoad(&from_file, "absent.co"), hipErrorFileNotFound);
  CHECK(hipModuleLoadData(&from_memory, "no image"), hipErrorInvalidImage);
}

__device__ int only_named_by_kernels = 5;
__global__ void hand_out(int **address) { *address = &only_named_by_kernels; }

CASE(a_kernel_may_hand_out_a_variable) {
  int **address = (int **)pinned_zeros(2), value = 0;
  hand_out<<<1, 1>>>(address);
  OK(hipDeviceSynchronize());
  OK(hipMemcpy(&value, *address, sizeof value, hipMemcpyDefault));
  CHECK(value, 5);
}

CASE(libraries_come_and_go) {
  int *value = device_zeros();
  for (int round = 0; round < 2; round++) {
    void *library = dlopen("./libmodule.so", RTLD_NOW);
    CHECK(((int (*)(int *))dlsym(library, "scale_by_library"))(value), 41);
    CHECK(dlclose(library), 0);
  }
  CHECK(fetch(value), 4);
}

// It lives from before `main` until after it, in every case.
static struct Lifelong {
  int *number = device_zeros();
  hipStream_t stream = new_stream();
  bool is_used = false;

  Lifelong() {
    append<<<1, 1>>>(number, 0);
    OK(hipGetLastError());
  }
  ~Lifelong() {
    if (!is_used) return;
    OK(hipStreamDestroy(stream));
    OK(hipFree(number));
  }
} lifelong;

CASE(static_objects_use_the_device) {
  static struct Late {
    ~Late() {
      append<<<1, 1, 0, hipStreamPerThread>>>(lifelong.number, 2);
      CHECK(fetch(lifelong.number), 12);
      append<<<1, 1, 0, lifelong.stream>>>(lifelong.number, 3);
    }
  } late;
  lifelong.is_used = true;
  append<<<1, 1, 0, hipStreamPerThread>>>(lifelong.number, 1);
}
