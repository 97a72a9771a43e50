// A program with an OMPT tool of its own. The variable CALLBACKS says which the tool registers.
#include "check.h"

#include <omp-tools.h>

static int host;
static _Atomic int is_copying, regions;

static const char *side(int device) { return device == host ? "host" : device < 0 ? "none" : "device"; }

// Runtimes differ in how many devices they have.
static void on_initialize(int device) { device || puts("initialize"); }
static void on_finalize(int device) { device || puts("finalize"); }

static void on_load(int device, const char *file, int64_t offset, void *place, size_t bytes,
                    const char *image) {
  printf("load on %d of %.3s\n", device, bytes > 4 ? image + 1 : "");
}

static ompt_id_t current;

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t end, int device, ompt_data_t *task,
                      ompt_id_t id, const void *code) {
  CHECK(end == ompt_scope_begin || id == current, 1);
  CHECK(code != 0, 1);
  current = id;
  printf("target %d, end %d, device %d\n", kind, end, device);
}

static void on_operation(ompt_id_t target, ompt_id_t id, ompt_target_data_op_t kind, void *from,
                         int from_device, void *to, int to_device, size_t bytes) {
  CHECK(target, current);
  printf("  operation %d, %zu bytes from %s to %s\n", kind, bytes, side(from_device), side(to_device));
}

static void on_submit(ompt_id_t target, ompt_id_t id, unsigned teams) {
  CHECK(target, current);
  printf("  submit %u\n", teams);
}

static void on_target_emi(ompt_target_t kind, ompt_scope_endpoint_t end, int device,
                          ompt_data_t *task, ompt_data_t *target_task, ompt_data_t *data,
                          const void *code) {
  if (end == ompt_scope_begin)
    data->value = current + 1;
  on_target(kind, end, device, task, data->value, code);
}

static void on_operation_emi(ompt_scope_endpoint_t end, ompt_data_t *target_task, ompt_data_t *data,
                             ompt_id_t *id, ompt_target_data_op_t kind, void *from, int from_device,
                             void *to, int to_device, size_t bytes) {
  if (end == ompt_scope_begin)
    *id = 1000 + kind;
  CHECK(*id, 1000 + kind);
  printf("  end %d, %s", end, to ? "with a destination" : "without");
  on_operation(data->value, *id, kind, from, from_device, to, to_device, bytes);
}

static void on_submit_emi(ompt_scope_endpoint_t end, ompt_data_t *data, ompt_id_t *id, unsigned teams) {
  printf("  end %d", end);
  on_submit(data->value, *id, teams);
}

static void hold_large_copy(ompt_id_t target, ompt_id_t id, ompt_target_data_op_t kind, void *from,
                            int from_device, void *to, int to_device, size_t bytes) {
  if (bytes < 4096 || kind == ompt_target_data_alloc)
    return;
  int goal = regions + 3;
  for (is_copying = 1; regions < goal;)
    usleep(100);
}

static void delay_download(ompt_id_t target, ompt_id_t id, ompt_target_data_op_t kind) {
  if (kind == ompt_target_data_transfer_from_device) {
    is_copying = 1;
    usleep(100000);
  }
}

static int start(ompt_function_lookup_t lookup, int initial_device, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
#define SET(event, function) CHECK(set(ompt_callback_##event, (ompt_callback_t)function), ompt_set_always)
  const char *form = getenv("CALLBACKS");
  if (!strcmp(form, "hold")) {
    SET(target_data_op, hold_large_copy);
  } else if (!strcmp(form, "delay")) {
    SET(target_data_op, delay_download);
  } else if (strcmp(form, "none")) {
    SET(device_initialize, on_initialize);
    SET(device_finalize, on_finalize);
    SET(device_load, on_load);
  }
  if (!strcmp(form, "plain")) {
    SET(target, on_target);
    SET(target_data_op, on_operation);
    SET(target_submit, on_submit);
  } else if (!strcmp(form, "emi")) {
    SET(target_emi, on_target_emi);
    SET(target_data_op_emi, on_operation_emi);
    SET(target_submit_emi, on_submit_emi);
  }
  return 1;
}

static void stop(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {start, stop};
  return getenv("CALLBACKS") ? &tool : 0;
}

CASE(constructs) {
  int values[4] = {1, 2, 3, 4}, sum, factor = 10;
  host = HOST;
#pragma omp target enter data map(to : values)
#pragma omp target map(from : sum) // the region
  sum = values[0] *= factor;
#pragma omp target update from(values)
#pragma omp target exit data map(release : values)
  CHECK(sum + values[0], 20);
}

#pragma omp declare target
int *global;
#pragma omp end declare target

CASE(attachment) {
  global = calloc(1, sizeof *global);
#pragma omp target map(global[0 : 1])
  *global = 3;
  CHECK(*global, 3);
}

void __tgt_set_info_flag(unsigned);

CASE(info_by_call) {
  constructs();
  __tgt_set_info_flag(32);
  constructs();
}

static char large[4096];

CASE(copy_beside_regions) {
  _Atomic int is_done = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
#pragma omp target data map(large)
    {
#pragma omp target update from(large)
    }
    is_done = 1;
  } else {
    for (; !is_done; regions++) {
      int x = 1;
#pragma omp target map(x)
      x++;
      CHECK(x, 2);
    }
  }
  CHECK(is_copying, 1);
}

// It looks at `large` while the tool delays another thread's copy of that.
static void beside_unmapping(void (*look)(void)) {
#pragma omp target enter data map(alloc : large)
#pragma omp target
  large[9] = 7;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
#pragma omp target exit data map(from : large)
  } else {
    while (!is_copying)
      usleep(100);
    look();
    CHECK(*(volatile char *)&large[9], 7);
  }
}

static void update(void) {
#pragma omp target update from(large[9 : 1])
}

static void ask(void) { CHECK(IS_MAPPED(large), 0); }

CASE(update_beside_unmapping) { beside_unmapping(update); }
CASE(query_beside_unmapping) { beside_unmapping(ask); }
