/* Runs the work-items of a range of groups as the source has them: in a loop, or on stacks. */

/* Runs one work-item, with the arguments in a buffer. */
typedef void __offload_call(const void *);

#ifdef __clang__
#define __OFFLOAD_ROW_LOOP
#else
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

/* The place of the first group to run. */
__OFFLOAD_INLINE void __offload_find_group(const struct __offload_launch *__launch,
                                           __offload_u32 *__place) {
  const __offload_u64 __row = __launch->first_group / __launch->groups[0];
  __place[0] = __launch->first_group % __launch->groups[0];
  __place[1] = __row % __launch->groups[1];
  __place[2] = __row / __launch->groups[1];
}

/* Moves on by some groups, at most to the end of their row. */
__OFFLOAD_INLINE void __offload_pass_groups(const __offload_u32 *__groups, __offload_u32 *__place,
                                            __offload_u32 __count) {
  if ((__place[0] += __count) == __groups[0]) {
    __place[0] = 0;
    if (++__place[1] == __groups[1])
      __place[1] = 0, ++__place[2];
  }
}

/* Runs a range of groups: on stacks if there is a `group`, and otherwise in a loop. */
__OFFLOAD_INLINE void __offload_run(struct __offload_launch *__launch, __offload_call *__call,
                                    const void *__arguments, void (*__start)(struct __offload_item *),
                                    struct __offload_group *__group) {
  __offload_begin(__launch);
  const __offload_u32 __size_x = __offload_tls_size_x, __size_y = __offload_tls_size_y;
  const __offload_u32 __size_z = __offload_tls_size_z;
  if (__group) {
    __offload_tls_group = __group;
    __offload_tls_arguments = __arguments;
    __offload_create_items(__group, __launch, __start);
  }

  __offload_u32 __place[3];
  __offload_find_group(__launch, __place);
  __offload_u32 __x = __launch->first_item[0], __y = __launch->first_item[1];
  __offload_u32 __z = __launch->first_item[2];
  for (__offload_u64 __left = __launch->end_group - __launch->first_group; __left; --__left) {
    const __offload_u32 __group_x = __offload_tls_group_x = __place[0];
    __offload_tls_group_y = __place[1];
    __offload_tls_group_z = __place[2];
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
    __offload_pass_groups(__launch->groups, __place, 1);
  }
}
