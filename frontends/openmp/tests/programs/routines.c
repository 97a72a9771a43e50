#include "check.h"
#include <dlfcn.h>

CASE(copies) {
  int last = omp_get_num_devices() - 1, in[4] = {1, 2, 3, 4}, out[4] = {0};
  int *first = omp_target_alloc(sizeof in, 0), *second = omp_target_alloc(sizeof in, last);
  CHECK(omp_target_memcpy(first, in, 12, 0, 4, 0, HOST), 0);
#pragma omp target is_device_ptr(first) device(0)
  first[1] *= 10;
  CHECK(omp_target_memcpy(second, first, 8, 8, 4, last, 0), 0);
  CHECK(omp_target_memcpy(out, second, 8, 4, 8, HOST, last), 0);
  CHECK(out[1], 30);
  CHECK(out[2], 4);
  CHECK(out[3], 0);
  omp_target_free(first, 0);
  omp_target_free(second, last);
  CHECK(omp_target_alloc(0, 0), 0);
  CHECK(omp_target_memcpy(0, 0, 0, 0, 0, 0, HOST), 0);
}

CASE(rectangles) {
  short in[3][4][5], out[2][3][4] = {0};
  for (int i = 0; i < 60; i++)
    in[i / 20][i / 5 % 4][i % 5] = i;
  size_t volume[] = {2, 2, 3}, corner[] = {1, 2, 1}, place[] = {0, 1, 0};
  size_t large[] = {3, 4, 5}, small[] = {2, 3, 4};
  short *memory = omp_target_alloc(sizeof out, DEVICE);
  omp_target_memcpy(memory, out, sizeof out, 0, 0, DEVICE, HOST);
  omp_target_memcpy_rect(memory, in, 2, 3, volume, place, corner, small, large, DEVICE, HOST);
  omp_target_memcpy(out, memory, sizeof out, 0, 0, HOST, DEVICE);
  for (int i = 0; i < 24; i++) {
    int z = i / 12, y = i / 4 % 3, x = i % 4;
    CHECK(out[z][y][x], y >= 1 && x < 3 ? in[z + 1][y + 1][x + 1] : 0);
  }
  CHECK(omp_target_memcpy_rect(0, 0, 0, 0, 0, 0, 0, 0, 0, DEVICE, HOST) >= 3, 1);
}

CASE(asynchronous_copies) {
  char out[4] = "abc", *memory = omp_target_alloc(4, DEVICE);
  omp_depend_t order;
#pragma omp depobj(order) depend(inout : out)
  omp_target_memset(memory, 'x', 4, DEVICE);
  omp_target_memset_async(memory + 1, 'y', 1, DEVICE, 1, &order);
  CHECK(omp_target_memcpy_async(out, memory, 3, 0, 0, HOST, DEVICE, 1, &order), 0);
#pragma omp taskwait
  CHECK(strcmp(out, "xyx"), 0);
}

CASE(associations) {
  int values[2] = {1, 2}, seen = 0, *memory = omp_target_alloc(16, DEVICE);
  CHECK(omp_target_associate_ptr(values, memory, sizeof values, 8, DEVICE), 0);
  CHECK(omp_get_mapped_ptr(values + 1, DEVICE), memory + 3);
#pragma omp target map(values)
  values[1] = 20;
  CHECK(values[1], 2);
  CHECK(omp_target_disassociate_ptr(values, DEVICE), 0);
  CHECK(IS_MAPPED(values), 0);
  omp_target_memcpy(&seen, memory, 4, 0, 12, HOST, DEVICE);
  CHECK(seen, 20);
}

void __tgt_rtl_init(void), __tgt_rtl_deinit(void), __tgt_set_info_flag(unsigned);
int __tgt_print_device_info(long);
typedef void Construct(long, int, void **, void **, long *, long *);
Construct __tgt_target_data_begin, __tgt_target_data_update, __tgt_target_data_end;

CASE(calls_by_hand) {
  int x = 1;
  void *address = &x;
  long size = sizeof x, to = 1, from = 2;
  __tgt_rtl_init();
  __tgt_set_info_flag(0);
  __tgt_target_data_begin(DEVICE, 1, &address, &address, &size, &to);
  x = 2;
  __tgt_target_data_update(DEVICE, 1, &address, &address, &size, &to);
#pragma omp target map(x)
  x *= 10;
  __tgt_target_data_end(DEVICE, 1, &address, &address, &size, &from);
  CHECK(x, 20);
  CHECK(__tgt_print_device_info(DEVICE), 1);
  __tgt_rtl_deinit();
}

CASE(allocators) {
  int *shared = omp_alloc(sizeof(int), llvm_omp_target_shared_mem_alloc);
  *shared = 1;
#pragma omp target is_device_ptr(shared)
  ++*shared;
  CHECK(*shared, 2);
  omp_free(shared, llvm_omp_target_shared_mem_alloc);
}

CASE(bad_arguments_fail) {
  int x = 0, *memory = omp_target_alloc(4, DEVICE);
  size_t one[] = {1}, two[] = {2};
  CHECK(omp_target_alloc(4, 99), 0);
  CHECK(omp_target_alloc((size_t)1 << 60, DEVICE), 0);
  CHECK(omp_target_memcpy(memory, 0, 4, 0, 0, DEVICE, HOST) != 0, 1);
  CHECK(omp_target_memcpy(memory, cases, 5, 0, 0, DEVICE, HOST) != 0, 1);
  CHECK(omp_target_memcpy_rect(memory, &x, 1, 1, two, one, one, two, two, DEVICE, HOST) != 0, 1);
  CHECK(omp_target_disassociate_ptr(&x, DEVICE) != 0, 1);
#pragma omp target data map(x)
  {
    CHECK(omp_target_associate_ptr(&x, memory, 4, 0, DEVICE) != 0, 1);
    // If this were accepted, the copy back would fail.
    omp_target_free(omp_get_mapped_ptr(&x, DEVICE), DEVICE);
  }
}

CASE(interop) {
  omp_interop_t object = omp_interop_none;
  int code = 9;
#pragma omp interop init(targetsync : object)
  CHECK(omp_get_interop_int(object, omp_ipr_device_num, &code), DEVICE);
  CHECK(code, omp_irc_success);
  omp_get_interop_ptr(object, omp_ipr_device_num, &code);
  CHECK(code, omp_irc_type_int);
  if (omp_get_interop_int(object, omp_ipr_fr_id, 0) == omp_ifr_cuda_driver)
    CHECK(omp_get_interop_ptr(object, omp_ipr_targetsync, 0) != 0, 1);
#pragma omp interop use(object)
#pragma omp interop destroy(object)
  CHECK(object, omp_interop_none);
}

static double device_time(void) {
  double time;
#pragma omp target map(from : time)
  time = omp_get_wtime();
  return time;
}

// However long the regions take, the host's readings enclose the device's.
CASE(timers_agree) {
  device_time();
  double before_first = omp_get_wtime(), first = device_time(), after_first = omp_get_wtime();
  usleep(50000);
  double before_last = omp_get_wtime(), last = device_time(), after_last = omp_get_wtime();
  CHECK(last - first > 0.9 * (before_last - after_first), 1);
  CHECK(last - first < 1.1 * (after_last - before_first), 1);
}

CASE(cuda_context_is_left_current) {
  int (*device_of_context)(int *) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetDevice");
  for (int device = omp_get_num_devices() - 1; device >= 0; device--) {
    int current = -1;
    omp_target_free(omp_target_alloc(8, device), device);
    CHECK(device_of_context(&current), 0);
    CHECK(current, device);
  }
}

#if defined __NVPTX__ || defined __AMDGPU__
#define IS_GPU 1
#else
#define IS_GPU 0
#endif

// Looked up by name, since LLVM 19's library, which the link uses, lacks it.
CASE(reach_is_the_device_s) {
  int (*reaches)(const void *, size_t, int) = dlsym(RTLD_DEFAULT, "omp_target_is_accessible");
  int pageable, *pinned = omp_alloc(64, llvm_omp_target_host_mem_alloc), is_gpu = 0;
#pragma omp target map(is_gpu)
  is_gpu = IS_GPU;
  CHECK(reaches(&pageable, sizeof pageable, DEVICE), !is_gpu);
  CHECK(reaches(pinned, 64, DEVICE), 1);
  CHECK(reaches(&pageable, sizeof pageable, HOST), 1);
}
