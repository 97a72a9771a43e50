// Constructs with `nowait`. Regions wait for flags in pinned memory, so no case depends on timing.
#include "check.h"

static volatile int *flags(int count) {
  void *memory = omp_alloc(count * sizeof(int), llvm_omp_target_host_mem_alloc);
  return (int *)memset(memory, 0, count * sizeof(int));
}

static void await(volatile int *flag) {
  while (!*flag)
    usleep(1000);
}

// libomp has 8 helper threads.
CASE(cuda_regions_outnumber_threads) {
  enum { REGIONS = 12 };
  volatile int *started = flags(REGIONS), *go = flags(1);
  int results[REGIONS] = {};
  for (int r = 0; r < REGIONS; r++) {
#pragma omp target nowait is_device_ptr(started, go) map(from : results[r : 1]) thread_limit(1)
    {
      for (started[r] = 1; !*go;) {}
      results[r] = r + 1;
    }
  }
  for (int r = 0; r < REGIONS; r++)
    await(started + r);
  *go = 1;
#pragma omp taskwait
  for (int r = 0; r < REGIONS; r++)
    CHECK(results[r], r + 1);
}

#pragma omp declare target
int live_objects;
#pragma omp end declare target

struct Counted {
  int value = 7;
  Counted() { __atomic_add_fetch(&live_objects, 1, __ATOMIC_RELAXED); }
  Counted(const Counted &) : Counted() {}
  ~Counted() { __atomic_sub_fetch(&live_objects, 1, __ATOMIC_RELAXED); }
};

// libomp by itself runs a task's destructors each time that it has asked whether the task is done.
CASE(gpu_private_objects_end_once) {
  volatile int *started = flags(1), *go = flags(1);
  Counted object;
  int seen = 0;
#pragma omp target nowait is_device_ptr(started, go) firstprivate(object) map(seen) thread_limit(1)
  {
    for (*started = 1; !*go;) {}
    seen = object.value;
  }
  await(started);
  usleep(20000);
  CHECK(live_objects, 2);
  *go = 1;
#pragma omp taskwait
  CHECK(seen, 7);
  CHECK(live_objects, 1);
}

CASE(gpu_successors_wait_for_the_device) {
  volatile int *started = flags(1), *go = flags(1);
  int x = 1, seen = 0;
#pragma omp target nowait is_device_ptr(started, go) map(x) depend(out : x) thread_limit(1)
  {
    for (*started = 1; !*go;) {}
    x = 2;
  }
  await(started);
  usleep(20000);
  *go = 1;
#pragma omp task depend(in : x) shared(x, seen)
  seen = x;
#pragma omp taskwait
  CHECK(seen, 2);
}

CASE(pipeline) {
  enum { CHUNKS = 12, LENGTH = 64 };
  int *all = (int *)flags(CHUNKS * LENGTH);
  for (int i = 0; i < CHUNKS * LENGTH; i++)
    all[i] = i;
#pragma omp target data map(alloc : all[0 : CHUNKS * LENGTH])
  {
    for (int *chunk = all; chunk < all + CHUNKS * LENGTH; chunk += LENGTH) {
#pragma omp target update to(chunk[0 : LENGTH]) nowait depend(inout : chunk[0])
#pragma omp target teams distribute parallel for nowait depend(inout : chunk[0])
      for (int i = 0; i < LENGTH; i++)
        chunk[i] *= 3;
#pragma omp target update from(chunk[0 : LENGTH]) nowait depend(inout : chunk[0])
    }
#pragma omp taskwait
  }
  for (int i = 0; i < CHUNKS * LENGTH; i++)
    CHECK(all[i], 3 * i);
}

// The mapping comes and goes among the regions, and none may undo another's work.
CASE(regions_share_a_mapping) {
  enum { REGIONS = 60 };
  int pageable[REGIONS] = {};
  for (int *cells : (int *[]){pageable, (int *)flags(REGIONS)}) {
    for (int r = 0; r < REGIONS; r++) {
#pragma omp target nowait map(cells[0 : REGIONS]) thread_limit(1)
      cells[r] += r + 1;
      usleep(r % 4 * 1000);
    }
#pragma omp taskwait
    for (int r = 0; r < REGIONS; r++)
      CHECK(cells[r], r + 1);
    CHECK(IS_MAPPED(cells), 0);
  }
}

CASE(within_final_and_parallel_tasks) {
  int cells[4] = {};
#pragma omp parallel num_threads(2) shared(cells)
#pragma omp single
  for (int i = 0; i < 4; i++) {
#pragma omp task final(i % 2)
    {
#pragma omp target nowait map(cells[i : 1]) thread_limit(1)
      cells[i] = i + 1;
#pragma omp taskwait
      CHECK(cells[i], i + 1);
    }
  }
}
