// A library that runs a kernel from its static constructor, and again from its static destructor.
// The variables LIBRARY, DEVICE_UID and IMAGE say what to use; the image is basic.c's.
#include "OffloadAPI.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *library;
static ol_device_handle_t device;
static ol_queue_handle_t kept_queue;

static void check(const char *function, ol_result_t result) {
  if (result) {
    fprintf(stderr, "%s: %s\n", function, result->Details);
    _exit(1);
  }
}

#define CALL(function, ...)                                                                        \
  check(#function, ((__typeof__(function) *)dlsym(library, #function))(__VA_ARGS__))

static bool pick(ol_device_handle_t candidate, void *wanted) {
  char uid[256];
  CALL(olGetDeviceInfo, candidate, OL_DEVICE_INFO_UID, sizeof uid, uid);
  if (strcmp(uid, wanted) == 0)
    device = candidate;
  return !device;
}

static void report(void *result) { printf("stored %u\n", *(uint32_t *)result); }

static void store(ol_queue_handle_t queue, uint32_t value) {
  static char image[4 << 20];
  FILE *file = fopen(getenv("IMAGE"), "rb");
  size_t size = fread(image, 1, sizeof image, file);
  fclose(file);

  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  struct {
    void *result;
    uint32_t value;
  } arguments = {NULL, value};
  ol_kernel_launch_size_args_t shape = {1, {4, 1, 1}, {1, 1, 1}, 0};
  CALL(olCreateProgram, device, image, size, &program);
  CALL(olGetSymbol, program, "store", OL_SYMBOL_KIND_KERNEL, &kernel);
  CALL(olMemAlloc, device, OL_ALLOC_TYPE_HOST, sizeof value, &arguments.result);
  CALL(olLaunchKernel, queue, device, kernel, &arguments, sizeof arguments, &shape);
  CALL(olLaunchHostFunction, queue, report, arguments.result);
  // A worker then runs the kernel, and has to do without the loader's lock.
  usleep(5000);
  CALL(olSyncQueue, queue);
  CALL(olMemFree, arguments.result);
  CALL(olDestroyProgram, program);
}

__attribute__((constructor)) static void begin(void) {
  library = dlopen(getenv("LIBRARY"), RTLD_NOW);
  if (!library) {
    fprintf(stderr, "%s\n", dlerror());
    _exit(1);
  }
  // A hang must not outlive the test.
  alarm(30);
  CALL(olInit);
  CALL(olIterateDevices, pick, getenv("DEVICE_UID"));
  CALL(olCreateQueue, device, &kept_queue);
  store(kept_queue, 1);
}

__attribute__((destructor)) static void end(void) {
  // A vendor's driver may have shut itself down by now. Then only letting go has to work.
  if (!getenv("ONLY_RELEASE"))
    store(kept_queue, 2);
  CALL(olDestroyQueue, kept_queue);
  CALL(olShutDown);
  dlclose(library);
  puts("shut down");
}
