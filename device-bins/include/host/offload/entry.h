/* What surrounds a kernel. `offload cc` moves the kernel's statements into a `body`, and adds a
 * `call` that takes the arguments from a buffer. The entry runs that for a range of groups. */

typedef void __offload_call(const void *);

#define __OFFLOAD_BODY __attribute__((__always_inline__)) inline

#ifdef __clang__
#define __OFFLOAD_CALL __attribute__((__always_inline__))
#define __OFFLOAD_ROW_LOOP
#else
#define __OFFLOAD_CALL
/* gcc would unroll a vectorised row completely, since it knows the longest. */
#define __OFFLOAD_ROW_LOOP _Pragma("GCC unroll 1")
#endif

/* Below this group an index stays under 2^31 even with an offset, which lets compilers widen it. */
#define __OFFLOAD_NEAR_GROUPS (0x20000000u / __OFFLOAD_MAX_ITEMS)

/* Runs the work-items of a row from `x` on, one after another. */
__OFFLOAD_INLINE void __offload_run_row(__offload_call *__call, const void *__arguments,
                                        __offload_u32 __group_x, int __x, int __count) {
  __OFFLOAD_ROW_LOOP
  for (; __x < __count; ++__x) {
    __offload_tls_group_x = __group_x;
    __offload_tls_x = __x;
    __call(__arguments);
  }
}

/* A work-item with a stack. It stays alive from group to group. */
__OFFLOAD_INLINE void __offload_run_item(__offload_call *__call, struct __offload_item *__item) {
  for (;;) {
    __offload_resumed(__item);
    __call(__offload_tls_arguments);
    __item = __offload_tls_item;
    __item->context.pc = (void *)__offload_skip;
    --__offload_tls_group->live;
    __OFFLOAD_YIELD(__item, __builtin_offsetof(struct __offload_item, restart));
  }
}

/* Runs a range of groups: on stacks if there is a `group`, and otherwise in a loop. */
__OFFLOAD_INLINE void __offload_run(struct __offload_launch *__launch, __offload_call *__call,
                                    const void *__arguments, void (*__start)(struct __offload_item *),
                                    struct __offload_group *__group) {
  __offload_begin(__launch);
  const __offload_u32 __groups_x = __offload_tls_groups_x, __groups_y = __offload_tls_groups_y;
  const __offload_u32 __size_x = __offload_tls_size_x, __size_y = __offload_tls_size_y;
  const __offload_u32 __size_z = __offload_tls_size_z;
  if (__group) {
    __offload_tls_group = __group;
    __offload_tls_arguments = __arguments;
    __offload_create_items(__group, __launch, __start);
  }

  __offload_u32 __group_x = __launch->first_group % __groups_x;
  __offload_u32 __group_y = __launch->first_group / __groups_x % __groups_y;
  __offload_u32 __group_z = __launch->first_group / __groups_x / __groups_y;
  __offload_u32 __x = __launch->first_item[0], __y = __launch->first_item[1];
  __offload_u32 __z = __launch->first_item[2];
  for (__offload_u64 __left = __launch->end_group - __launch->first_group; __left; --__left) {
    __offload_tls_group_x = __group_x;
    __offload_tls_group_y = __group_y;
    __offload_tls_group_z = __group_z;
    if (__group) {
      __offload_run_group(__group);
    } else {
      for (; __z < __size_z; ++__z, __y = 0)
        for (; __y < __size_y; ++__y, __x = 0) {
          __offload_tls_y = __y;
          __offload_tls_z = __z;
          /* The remainder changes nothing, but tells the range. */
          if (__builtin_expect(__group_x < __OFFLOAD_NEAR_GROUPS, 1))
            __offload_run_row(__call, __arguments, __group_x % __OFFLOAD_NEAR_GROUPS, __x, __size_x);
          else
            __offload_run_row(__call, __arguments, __group_x, __x, __size_x);
        }
      __z = 0;
    }
    if (++__group_x == __groups_x) {
      __group_x = 0;
      if (++__group_y == __groups_y)
        __group_y = 0, ++__group_z;
    }
  }
}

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
  __builtin_memcpy(__arguments, __launch->arguments, bytes);                                       \
  __offload_run(__launch, call, __arguments, start, on_stacks ? __group : 0)
#endif

#define __OFFLOAD_FUNCTIONS(prefix, call, bytes, alignment, on_stacks)                             \
  static __attribute__((__flatten__)) void prefix##start(struct __offload_item *__item) {          \
    if (on_stacks)                                                                                 \
      __offload_run_item(call, __item);                                                            \
  }                                                                                                \
  static __attribute__((__flatten__)) void prefix##entry(struct __offload_launch *__launch) {      \
    __OFFLOAD_ENTER(call, prefix##start, bytes, alignment, on_stacks);                             \
  }

/* The survey reads one of these for each kernel, followed by each parameter's offset and size. */
struct __offload_outline {
  void (*entry)(struct __offload_launch *);
  __offload_u64 definition, parameters;
};

/* All that is left in the kernel's own function, which ties its symbol to its outline. It traps. */
void __offload_called_directly(const void *);

#ifdef __cplusplus
extern "C++" {
#include "entry_cxx.h"
}
#endif
