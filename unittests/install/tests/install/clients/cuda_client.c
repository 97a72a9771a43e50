// Relies on the state in which LLVM's library leaves NVIDIA's driver. It needs two GPUs.
#include <OffloadAPI.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static ol_device_handle_t gpus[2], host;
static ol_queue_handle_t queue;
static void *word;

static void check(ol_result_t result) {
  if (result)
    puts(result->Details);
}

static bool note(ol_device_handle_t device, void *count) {
  int index = (*(int *)count)++;
  *(index < 2 ? &gpus[index] : &host) = device;
  return true;
}

static void print_current(const char *after) {
  int (*device_of_context)(int *) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetDevice");
  int device = -1;
  device_of_context(&device);
  printf("%s %d\n", after, device);
}

static void *fill(void *unused) {
  const int value = 7;
  check(olMemFill(queue, word, sizeof value, &value, sizeof value));
  print_current("fill");
  return unused;
}

static void end(void) {
  int value = 0;
  check(olMemcpy(queue, &value, host, word, gpus[1], sizeof value));
  check(olSyncQueue(queue));
  printf("holds %d\n", value);
  check(olShutDown());
}

int main(void) {
  int count = 0;
  void *other;
  pthread_t thread;
  check(olInit());
  atexit(end);
  check(olIterateDevices(note, &count));
  print_current("listing");
  check(olMemAlloc(gpus[1], OL_ALLOC_TYPE_DEVICE, sizeof(int), &word));
  print_current("allocation");
  check(olCreateQueue(gpus[1], &queue));
  check(olMemAlloc(gpus[0], OL_ALLOC_TYPE_DEVICE, sizeof(int), &other));
  print_current("allocation");
  pthread_create(&thread, NULL, fill, NULL);
  pthread_join(thread, NULL);
}
