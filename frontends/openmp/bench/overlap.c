// How well constructs overlap on a GPU: the median of several rounds.
// Usage: overlap [PART_OF_A_NAME [DIVISOR_OF_THE_WORK]]
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 9, REGIONS = 64, LANES = 32, CHUNKS = 16, THREADS = 8 };

// Of a chunk, and of a region's loop.
static long length = 4 << 20, steps = 1 << 20;
// What a round's time is divided by.
static long parts = 1;
static const char *wanted = "";
static double *pinned, cells[REGIONS * LANES], extra[8];

static void check(int is_right) {
  if (!is_right) {
    fputs("a result is wrong\n", stderr);
    exit(1);
  }
}

static void long_regions(void) {
  for (double *cell = cells; cell < cells + REGIONS * LANES; cell += LANES) {
    long count = steps;
#pragma omp target teams distribute parallel for num_teams(1) nowait
    for (int i = 0; i < LANES; i++) {
      double value = cell[i];
      for (long step = 0; step < count; step++)
        value = value * 0.999999 + 1e-6;
      cell[i] = value;
    }
  }
#pragma omp taskwait
}

static void short_regions(int are_chained) {
  for (int i = 0; i < 16 * REGIONS; i++) {
    double *cell = cells + (are_chained ? 0 : i % REGIONS * LANES);
#pragma omp target nowait depend(inout : cell[0])
    cell[0]++;
  }
#pragma omp taskwait
}

static void short_regions_in_64_chains(void) { short_regions(0); }
static void short_regions_in_one_chain(void) { short_regions(1); }

static void pipeline(void) {
  long count = length;
  double before = pinned[CHUNKS * count - 1];
  for (double *chunk = pinned; chunk < pinned + CHUNKS * count; chunk += count) {
#pragma omp target update to(chunk[0 : count]) nowait depend(inout : chunk[0])
#pragma omp target teams distribute parallel for nowait depend(inout : chunk[0])
    for (long i = 0; i < count; i++)
      chunk[i]++;
#pragma omp target update from(chunk[0 : count]) nowait depend(inout : chunk[0])
  }
#pragma omp taskwait
  check(pinned[CHUNKS * count - 1] == before + 1);
}

static void copies_from_threads(long count, int repeats) {
#pragma omp parallel num_threads(THREADS)
  for (int i = 0; i < repeats; i++) {
    double *chunk = pinned + omp_get_thread_num() * length;
#pragma omp target update to(chunk[0 : count])
#pragma omp target update from(chunk[0 : count])
  }
}

static void large_copies_from_threads(void) { copies_from_threads(length, 4); }
static void small_copies_from_threads(void) { copies_from_threads(length / 512, 256); }

static struct state {
  double *attached, grid[8 << 20];
} *state;

static void struct_with_a_pointer(void) {
#pragma omp target update to(state[0 : 1])
#pragma omp target update from(state[0 : 1])
  check(state->attached == extra);
}

static void region_beside_downloads(void) {
  atomic_int is_copying = 1;
  double *cell = cells;
  parts = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) {
    for (int i = 0; i < 4; i++) {
#pragma omp target update from(pinned[0 : CHUNKS * length])
    }
    is_copying = 0;
  } else {
    do {
#pragma omp target
      cell[0]++;
      parts++;
    } while (is_copying);
  }
}

static int compare(const void *left, const void *right) {
  return (*(double *)left > *(double *)right) - (*(double *)left < *(double *)right);
}

static void measure(const char *name, void (*work)(void)) {
  if (!strstr(name, wanted))
    return;
  double seconds[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    double start = omp_get_wtime();
    work();
    seconds[round] = (omp_get_wtime() - start) / parts;
  }
  qsort(seconds, ROUNDS, sizeof *seconds, compare);
  printf("%-44s %10.4f ms\n", name, 1e3 * seconds[ROUNDS / 2]);
}

int main(int count, char **arguments) {
  wanted = count > 1 ? arguments[1] : "";
  int divisor = count > 2 ? atoi(arguments[2]) : 1;
  length /= divisor, steps /= divisor;
  size_t bytes = CHUNKS * length * sizeof *pinned;
  pinned = memset(omp_alloc(bytes, llvm_omp_target_host_mem_alloc), 0, bytes);
  state = memset(malloc(sizeof *state), 0, sizeof *state);
  state->attached = extra;
#pragma omp target enter data map(to : cells, pinned[0 : CHUNKS * length], state[0 : 1])
#pragma omp target enter data map(to : state->attached[0 : 8])
  measure("64 long nowait regions", long_regions);
  measure("1024 short nowait regions in 64 chains", short_regions_in_64_chains);
  measure("1024 short nowait regions in one chain", short_regions_in_one_chain);
  measure("pipeline of 16 chunks of 32 MiB", pipeline);
  measure("8 threads copy 32 MiB both ways 4 times", large_copies_from_threads);
  measure("8 threads copy 64 KiB both ways 256 times", small_copies_from_threads);
  measure("64 MiB struct with a pointer, both ways", struct_with_a_pointer);
  measure("region beside downloads", region_beside_downloads);
}
