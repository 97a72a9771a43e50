/* What a work-item knows of itself, and how it waits and ends.
 *
 * The variables are file-local and their addresses are never taken, so once a kernel is inlined in
 * the loop over work-items, compilers keep them in registers. */

static __thread struct __offload_launch *__offload_tls_launch;
static __thread __offload_u32 __offload_tls_groups_x, __offload_tls_groups_y, __offload_tls_groups_z,
    __offload_tls_group_x, __offload_tls_group_y, __offload_tls_group_z, __offload_tls_size_x,
    __offload_tls_size_y, __offload_tls_size_z, __offload_tls_x, __offload_tls_y, __offload_tls_z;

/* Null while work-items run in a loop. */
static __thread struct __offload_item *__offload_tls_item;
static __thread struct __offload_group *__offload_tls_group;
static __thread const void *__offload_tls_arguments;

#define __OFFLOAD_GROUPS(axis) __offload_tls_groups_##axis
#define __OFFLOAD_GROUP_ID(axis) __offload_tls_group_##axis
#define __OFFLOAD_GROUP_SIZE(axis) __offload_tls_size_##axis
#define __OFFLOAD_ITEM_ID(axis)                                                                    \
  (__OFFLOAD_ANY_STACKS && __offload_tls_item ? __offload_tls_item->axis : __offload_tls_##axis)

/* Never defined. The survey build tells by the calls to it which kernels need stacks. */
void __offload_needs_stacks(void);

__OFFLOAD_INLINE void __offload_begin(struct __offload_launch *__launch) {
  __offload_tls_launch = __launch;
  __offload_tls_groups_x = __launch->groups[0];
  __offload_tls_groups_y = __launch->groups[1];
  __offload_tls_groups_z = __launch->groups[2];
  /* The remainder changes nothing, but tells the range. */
  __offload_tls_size_x = (__launch->group_size[0] - 1) % __OFFLOAD_MAX_ITEMS + 1;
  __offload_tls_size_y = __launch->group_size[1];
  __offload_tls_size_z = __launch->group_size[2];
  __offload_tls_item = 0;
}

__OFFLOAD_INLINE void __offload_assume(int __condition) {
  if (!__condition)
    __builtin_unreachable();
}

__OFFLOAD_INLINE __offload_bool __offload_holds(const __offload_address *__range, void *__ptr) {
  return (__offload_address)__ptr - __range[0] < __range[1] - __range[0];
}

__OFFLOAD_INLINE void __offload_resumed(struct __offload_item *__item) {
  __offload_assume(__item != 0);
  __offload_tls_item = __item;
}

__OFFLOAD_INLINE void __offload_barrier(void) {
#if __OFFLOAD_SURVEY
  __offload_needs_stacks();
#else
  struct __offload_item *__item = __offload_tls_item;
  __OFFLOAD_YIELD(__item, 0);
  __offload_resumed(__item);
#endif
}

/* Waits for the lanes of the mask, and returns this lane's result. */
__OFFLOAD_INLINE __offload_u64 __offload_exchange(int __operation, __offload_u64 __mask,
                                                  __offload_u64 __value, __offload_u32 __argument) {
  struct __offload_group *__group = __offload_tls_group;
  __offload_u32 __index = __offload_tls_item->index;
  __group->keys[__index] = (__offload_u64)__operation << 32 | (__offload_u32)__mask;
  __group->values[__index] = __value;
  __group->arguments[__index] = __argument;
  __group->waiting[__index / __OFFLOAD_LANES] |= 1u << __index % __OFFLOAD_LANES;
  if (__builtin_expect(!__group->stop, 0)) {
    struct __offload_item *__item = __offload_tls_item;
    __offload_stop_behind(__group, __item);
    __offload_resumed(__item);
  }
  __offload_barrier();
  return __offload_tls_group->values[__offload_tls_item->index];
}

__OFFLOAD_INLINE __offload_u64 __offload_converge(__offload_u32 __place) {
  return __offload_exchange(__OFFLOAD_CONVERGE, 0, 0, __place);
}

#define __OFFLOAD_COLD static __attribute__((__noreturn__, __noinline__, __cold__, __unused__))

__OFFLOAD_COLD void __offload_exit(void) {
  struct __offload_launch *__launch = __offload_tls_launch;
  if (__OFFLOAD_ANY_STACKS && __offload_tls_item)
    __offload_abandon(__offload_tls_group, __offload_tls_item);
  __offload_u64 __row = (__offload_u64)__offload_tls_group_z * __launch->groups[1];
  __launch->first_group = (__row + __offload_tls_group_y) * __launch->groups[0];
  __launch->first_group += __offload_tls_group_x;
  __launch->first_item[0] = __offload_tls_x + 1;
  __launch->first_item[1] = __offload_tls_y;
  __launch->first_item[2] = __offload_tls_z;
  __launch->leave(__launch);
  __builtin_unreachable();
}

/* Reports a failed assert, or a trap if there is no expression. */
static __attribute__((__noinline__, __cold__)) void
__offload_tell(const char *__expression, const char *__file, __offload_u32 __line,
               const char *__function) {
  struct __offload_report __report = {
      __expression,
      __file,
      __function,
      __line,
      {__OFFLOAD_GROUP_ID(x), __OFFLOAD_GROUP_ID(y), __OFFLOAD_GROUP_ID(z)},
      {__OFFLOAD_ITEM_ID(x), __OFFLOAD_ITEM_ID(y), __OFFLOAD_ITEM_ID(z)}};
  __offload_tls_launch->report(__offload_tls_launch, &__report);
}

__OFFLOAD_COLD void __offload_fail(const char *__expression, const char *__file,
                                   __offload_u32 __line, const char *__function) {
  __offload_tell(__expression, __file, __line, __function);
  __offload_exit();
}

__attribute__((__noreturn__, __cold__)) void __offload_trap(void) {
  __offload_tell(0, 0, 0, 0);
  __offload_tls_launch->leave(__offload_tls_launch);
  __builtin_unreachable();
}
