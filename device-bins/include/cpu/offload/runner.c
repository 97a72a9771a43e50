/* Linked to a program that was built from IR: the dialect's functions, and the loops over groups. */

#define __OFFLOAD_ANY_STACKS 1
#include "prelude.h"

/* What a function in lockstep is to run: one group, or a piece of a row that runs through several.
 * src/cpu/lockstep/emit/chunks.rs knows the offsets. */
struct __offload_span {
  __offload_u32 groups[3], group_size[3], group[3];
  /* The row's place in its groups, and the global indices in x that the piece has. */
  __offload_u32 y, z;
  __offload_u64 start, end;
};

typedef void Lockstep(const void *arguments, const struct __offload_span *);

/* A piece ends at a multiple of this. Each start of one costs as much as dozens of vectors. */
#define __OFFLOAD_MAX_ROW 4096

static __thread const struct __offload_span *__offload_tls_span;
static __thread __offload_call *__offload_tls_call;

static void begin(struct __offload_launch *launch, struct __offload_span *span) {
  __offload_begin(launch);
  __offload_tls_span = span;
  __builtin_memcpy(span->groups, launch->groups, sizeof span->groups);
  __builtin_memcpy(span->group_size, launch->group_size, sizeof span->group_size);
  __offload_find_group(launch, span->group);
}

void __offload_run_groups(struct __offload_launch *launch, Lockstep *run, const void *arguments) {
  struct __offload_span span;
  begin(launch, &span);
  for (__offload_u64 left = launch->end_group - launch->first_group; left; --left) {
    run(arguments, &span);
    __offload_pass_groups(span.groups, span.group, 1);
  }
}

void __offload_run_rows(struct __offload_launch *launch, Lockstep *run, const void *arguments) {
  struct __offload_span span;
  begin(launch, &span);
  for (__offload_u64 left = launch->end_group - launch->first_group; left;) {
    const __offload_u64 first = span.group[0], beside = span.groups[0] - first;
    const __offload_u64 taken = left < beside ? left : beside;
    const __offload_u64 end = (first + taken) * span.group_size[0];
    for (span.z = 0; span.z < span.group_size[2]; ++span.z)
      for (span.y = 0; span.y < span.group_size[1]; ++span.y)
        for (span.start = first * span.group_size[0]; span.start < end; span.start = span.end) {
          const __offload_u64 limit = (span.start | (__OFFLOAD_MAX_ROW - 1)) + 1;
          span.end = end < limit ? end : limit;
          run(arguments, &span);
        }
    __offload_pass_groups(span.groups, span.group, taken);
    left -= taken;
  }
}

/* Before code in lockstep calls a function, one of these two tells it which work-item calls. */
void __offload_select_in_group(__offload_u64 number) {
  const struct __offload_span *span = __offload_tls_span;
  const __offload_u32 row = (__offload_u32)number / span->group_size[0];
  __offload_tls_group_x = span->group[0];
  __offload_tls_group_y = span->group[1];
  __offload_tls_group_z = span->group[2];
  __offload_tls_x = (__offload_u32)number % span->group_size[0];
  __offload_tls_y = row % span->group_size[1];
  __offload_tls_z = row / span->group_size[1];
}

void __offload_select_in_row(__offload_u64 index) {
  const struct __offload_span *span = __offload_tls_span;
  __offload_tls_group_x = index / span->group_size[0];
  __offload_tls_group_y = span->group[1];
  __offload_tls_group_z = span->group[2];
  __offload_tls_x = index % span->group_size[0];
  __offload_tls_y = span->y;
  __offload_tls_z = span->z;
}

/* Vectors divide without the instruction that faults. */
void __offload_divide_by_zero(void) {
  static volatile int two = 2, zero;
  two /= zero;
}

static void start_item(struct __offload_item *item) { __offload_run_item(__offload_tls_call, item); }

void __offload_run_stacks(struct __offload_launch *launch, __offload_call *call,
                          const void *arguments) {
  struct __offload_group group;
  __offload_tls_call = call;
  __offload_run(launch, call, arguments, start_item, &group);
}

void __offload_run_loop(struct __offload_launch *launch, __offload_call *call,
                        const void *arguments) {
  __offload_run(launch, call, arguments, 0, 0);
}
