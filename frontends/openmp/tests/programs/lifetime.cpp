// The runtime's start and end, and `fork`.
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

CASE(cuda_starts_before_main) {
  int (*state)(int, unsigned *, int *);
  *(void **)&state = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDevicePrimaryCtxGetState");
  unsigned flags;
  int is_active = 0;
  CHECK(state(0, &flags, &is_active), 0);
  CHECK(is_active, 1);
}

static struct Container {
  int *values = nullptr;

  ~Container() {
    int *mapped = values;
    if (!mapped)
      return;
#pragma omp target
    mapped[0] *= 10;
#pragma omp target exit data map(from : mapped[0 : 1])
    if (mapped[0] != 40)
      _exit(1);
  }
} container;

CASE(constructs_in_static_destructors) {
  int *mapped = container.values = new int(4);
#pragma omp target enter data map(to : mapped[0 : 1])
}

static int counter, tasks;

// It runs after the image has unregistered.
__attribute__((destructor)) static void check_tasks() {
  if (counter < tasks)
    _exit(1);
}

CASE(tasks_end_before_the_program) {
  for (; tasks < 20; tasks++) {
#pragma omp target nowait map(counter) depend(inout : counter) thread_limit(1)
    counter++;
  }
}

CASE(other_threads_may_outlive_main) {
  auto count = [](void *) -> void * {
    for (;;) {
#pragma omp target map(counter) thread_limit(1)
      counter++;
    }
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, count, nullptr);
  while (*(volatile int *)&counter < 3)
    usleep(1000);
}

static void use_device_in_child(void) {
  int status, is_host = 1;
  if (fork() == 0) {
    alarm(60);
#pragma omp target map(is_host)
    is_host = omp_is_initial_device();
    _exit(is_host);
  }
  wait(&status);
  CHECK(status, 0);
}

CASE(cpu_child_of_an_idle_parent) { use_device_in_child(); }

CASE(cpu_child_of_a_parent_that_counted) {
  CHECK(omp_get_num_devices() > 0, 1);
  use_device_in_child();
}
