/* What surrounds a kernel. `offload cc` moves the kernel's statements into a `body`, adds a `call`
 * that takes the arguments from a buffer, and describes both in an outline. */

#define __OFFLOAD_BODY __attribute__((__always_inline__)) inline

#if __OFFLOAD_IR

/* The entry is written in IR, from the outline. */
#define __OFFLOAD_FUNCTIONS(prefix, call, bytes, alignment, on_stacks)
#define __OFFLOAD_START(prefix, call) call

#else

#if __OFFLOAD_SURVEY
/* Keeps the optimiser from concluding anything about these. */
static __attribute__((__used__)) void __offload_unsettle(void *__p, __offload_u32 __n) {
  __offload_begin((struct __offload_launch *)__p);
  __offload_tls_item = (struct __offload_item *)__p;
  __offload_tls_group = (struct __offload_group *)__p;
  __offload_tls_group_x = __offload_tls_group_y = __offload_tls_group_z = __offload_tls_x =
      __offload_tls_y = __offload_tls_z = __n;
}
#define __OFFLOAD_ENTER(call, start, bytes, alignment, on_stacks) call(__launch)
#else
/* No store of the kernel can change a private copy of the arguments, so they stay in registers. */
#define __OFFLOAD_ENTER(call, start, bytes, alignment, on_stacks)                                  \
  char __arguments[bytes + 1] __attribute__((__aligned__(alignment)));                             \
  struct __offload_group __group[1];                                                               \
  __builtin_memcpy(__arguments, ((struct __offload_launch *)__launch)->arguments, bytes);          \
  __offload_run((struct __offload_launch *)__launch, call, __arguments, start,                     \
                on_stacks ? __group : 0)
#endif

#define __OFFLOAD_FUNCTIONS(prefix, call, bytes, alignment, on_stacks)                             \
  static __attribute__((__flatten__)) void prefix##runs_item(struct __offload_item *__item) {      \
    if (on_stacks)                                                                                 \
      __offload_run_item(call, __item);                                                            \
  }                                                                                                \
  static __attribute__((__flatten__)) void prefix##runs_groups(const void *__launch) {             \
    __OFFLOAD_ENTER(call, prefix##runs_item, bytes, alignment, on_stacks);                         \
  }
#define __OFFLOAD_START(prefix, call) prefix##runs_groups

#endif

/* Each kernel has one, followed by each parameter's offset and size. src/cpu/outline.rs reads it. */
struct __offload_outline {
  void (*start)(const void *);
  /* `most_items` is the launch bound, or 0. */
  __offload_u64 definition, most_items, alignment, parameters;
};

/* All that is left in the kernel's own function, which ties its symbol to its outline. It traps. */
void __offload_called_directly(const void *);

#ifdef __cplusplus
extern "C++" {
#include "entry_cxx.h"
}
#endif
