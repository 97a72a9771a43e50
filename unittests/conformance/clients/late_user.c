// A program whose exit handler was registered before the driver started, as the destructor of a
// global object is. The variables LIBRARY and DEVICE_UID say what to use. With an argument, it
// leaves work behind that never ends.
#include "OffloadAPI.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *library;
static ol_device_handle_t device;
static ol_queue_handle_t queue;
static uint32_t *word;
static bool is_stalled;

static void report(const char *function, ol_result_t result) {
  if (result)
    printf("%s: %s\n", function, result->Code == OL_ERRC_UNINITIALIZED ? "too late" : result->Details);
}

#define CALL(function, ...)                                                                        \
  report(#function, ((__typeof__(function) *)dlsym(library, #function))(__VA_ARGS__))

static bool pick(ol_device_handle_t candidate, void *wanted) {
  char uid[256];
  CALL(olGetDeviceInfo, candidate, OL_DEVICE_INFO_UID, sizeof uid, uid);
  if (strcmp(uid, wanted) == 0)
    device = candidate;
  return !device;
}

static void end(void) {
  ol_event_handle_t event;
  void *more;
  if (!is_stalled) {
    CALL(olCreateEvent, queue, &event);
    CALL(olSyncEvent, event);
    CALL(olDestroyEvent, event);
  }
  CALL(olSyncQueue, queue);
  printf("holds %u\n", *word);
  CALL(olMemAlloc, device, OL_ALLOC_TYPE_DEVICE, 1 << 20, &more);
  CALL(olMemFree, word);
  CALL(olDestroyQueue, queue);
  CALL(olShutDown);
  puts("shut down");
}

static void stall(void) {
  int (*wait_for_value)(void *, uint32_t *, uint32_t, unsigned) =
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamWaitValue32_v2");
  int (*make_current)(void *) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxSetCurrent");
  void *context, *stream;
  CALL(olSyncQueue, queue);
  CALL(olGetDeviceInfo, device, OL_DEVICE_INFO_NATIVE_CONTEXT, sizeof context, &context);
  CALL(olGetQueueInfo, queue, OL_QUEUE_INFO_NATIVE_HANDLE, sizeof stream, &stream);
  is_stalled = true;
  make_current(context);
  wait_for_value(stream, word, *word + 1, 0);
}

int main(int count, char **arguments) {
  const uint32_t value = 7;
  // A hang must not outlive the test.
  alarm(30);
  library = dlopen(getenv("LIBRARY"), RTLD_NOW);
  atexit(end);
  CALL(olInit);
  CALL(olIterateDevices, pick, getenv("DEVICE_UID"));
  CALL(olCreateQueue, device, &queue);
  CALL(olMemAlloc, device, OL_ALLOC_TYPE_HOST, sizeof value, (void **)&word);
  CALL(olMemFill, queue, word, sizeof value, &value, sizeof value);
  if (count > 1)
    stall();
}
