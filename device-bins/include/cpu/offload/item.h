/* What a work-item that runs as written knows of itself, and how it waits and ends.
 *
 * In a program of one source the variables are file-local and their addresses are never taken, so
 * once a kernel is inlined in the loop over work-items, compilers keep them in registers. */

#if __OFFLOAD_SEVERAL_SOURCES
#define __OFFLOAD_STATE __attribute__((__weak__, __visibility__("hidden"))) __thread
#else
#define __OFFLOAD_STATE static __thread
#endif

__OFFLOAD_STATE struct __offload_launch *__offload_tls_launch;
__OFFLOAD_STATE __offload_u32 __offload_tls_groups_x, __offload_tls_groups_y, __offload_tls_groups_z,
    __offload_tls_group_x, __offload_tls_group_y, __offload_tls_group_z, __offload_tls_size_x,
    __offload_tls_size_y, __offload_tls_size_z, __offload_tls_x, __offload_tls_y, __offload_tls_z;

/* Null while work-items run in a loop. */
__OFFLOAD_STATE struct __offload_item *__offload_tls_item;
__OFFLOAD_STATE struct __offload_group *__offload_tls_group;
__OFFLOAD_STATE const void *__offload_tls_arguments;
__OFFLOAD_STATE __offload_u32 __offload_tls_spins;

/* Never defined. The survey build tells by the calls to them what each kernel needs. */
void __offload_needs_stacks(void);
void __offload_needs_places(void);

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

#define __OFFLOAD_OF_AXIS(prefix) (__axis == 0 ? prefix##x : __axis == 1 ? prefix##y : prefix##z)

__OFFLOAD_DIALECT __offload_u32 __offload_groups(int __axis) {
  return __OFFLOAD_OF_AXIS(__offload_tls_groups_);
}

__OFFLOAD_DIALECT __offload_u32 __offload_group_size(int __axis) {
  return __OFFLOAD_OF_AXIS(__offload_tls_size_);
}

__OFFLOAD_DIALECT __offload_u32 __offload_group_id(int __axis) {
  return __OFFLOAD_OF_AXIS(__offload_tls_group_);
}

__OFFLOAD_DIALECT __offload_u32 __offload_item_id(int __axis) {
  const struct __offload_item *__item = __offload_tls_item;
  if (__OFFLOAD_ANY_STACKS && __item)
    return __axis == 0 ? __item->x : __axis == 1 ? __item->y : __item->z;
  return __OFFLOAD_OF_AXIS(__offload_tls_);
}

__OFFLOAD_DIALECT __offload_u32 __offload_lane_id(void) {
  if (__OFFLOAD_ANY_STACKS && __offload_tls_item)
    return __offload_tls_item->index % __OFFLOAD_LANES;
  __offload_u32 __row = __offload_tls_z * __offload_tls_size_y + __offload_tls_y;
  return (__row * __offload_tls_size_x + __offload_tls_x) % __OFFLOAD_LANES;
}

__OFFLOAD_INLINE __offload_bool __offload_holds(const __offload_address *__range,
                                                __offload_address __address) {
  return __address - __range[0] < __range[1] - __range[0];
}

__OFFLOAD_DIALECT __offload_bool __offload_is_shared(__offload_address __address) {
  return __offload_holds(__offload_tls_launch->group_memory, __address);
}

__OFFLOAD_DIALECT __offload_bool __offload_is_private(__offload_address __address) {
  return __offload_holds(__offload_tls_launch->stack, __address) ||
         __offload_holds(__offload_tls_launch->item_stacks, __address);
}

__OFFLOAD_INLINE void __offload_resumed(struct __offload_item *__item) {
  if (!__item)
    __builtin_unreachable();
  __offload_tls_item = __item;
}

__OFFLOAD_DIALECT void __offload_barrier(void) {
#if __OFFLOAD_SURVEY
  __offload_needs_stacks();
#else
  struct __offload_item *__item = __offload_tls_item;
  __OFFLOAD_YIELD(__item, 0);
  __offload_resumed(__item);
#endif
}

/* Waits for the lanes of the mask, and returns this lane's result. */
__OFFLOAD_INLINE __offload_u32 __offload_exchange(int __operation, __offload_u32 __mask,
                                                  __offload_u32 __value, __offload_u32 __argument) {
  struct __offload_group *__group = __offload_tls_group;
  __offload_u32 __index = __offload_tls_item->index;
  __group->keys[__index] = (__offload_u64)__operation << 32 | __mask;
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

__OFFLOAD_DIALECT void __offload_suspend(void) { __offload_exchange(__OFFLOAD_SUSPEND, 0, 0, 0); }

/* Most such loops end soon, and then cost no switch. */
#define __OFFLOAD_SPINS_IN_A_TURN 64

__OFFLOAD_DIALECT void __offload_spin(void) {
  if (__builtin_expect(++__offload_tls_spins % __OFFLOAD_SPINS_IN_A_TURN == 0, 0) &&
      __offload_tls_item)
    __offload_exchange(__OFFLOAD_SPIN, 0, 0, 0);
}

/* Waits until no lane is at a lower place, and gives those at this one. */
__OFFLOAD_INLINE __offload_u32 __offload_meet_at(const __offload_address *__place) {
#if __OFFLOAD_SURVEY
  __offload_needs_places();
#endif
  __offload_tls_group->places[__offload_tls_item->index] = __place;
  return __offload_exchange(__OFFLOAD_CONVERGE, 0, 0, 0);
}

#if __OFFLOAD_TRACKS_PLACES

/* The place is the return addresses from the outermost frame to `frame`, and then `last`. See
 * src/cpu/gcc/convergence.rs. A frame starts with its caller's, and the address to return to. */
static __offload_u32 __offload_meet_in(void **__frame, void *__last) {
  __offload_address __depth = 0;
  for (void **__at = __frame; __at[1]; __at = (void **)*__at) {
    ++__depth;
    /* The C library's functions may use the register for something else. */
    if (!__offload_is_private((__offload_address)*__at) || (void **)*__at <= __at)
      break;
  }
  __offload_address *__place = (__offload_address *)__builtin_alloca((__depth + 2) * sizeof *__place);
  __place[__depth] = (__offload_address)__last, __place[__depth + 1] = 0;
  for (; __depth; __frame = (void **)*__frame)
    __place[--__depth] = (__offload_address)__frame[1];
  return __offload_meet_at(__place);
}

static __offload_u32 __offload_converge_here(void) __asm__("__offload_converge");
static __offload_u32 __offload_converge_here(void) {
  return __offload_meet_in(*(void ***)__builtin_frame_address(0), __builtin_return_address(0));
}

static void __offload_next_round(void *) __asm__("__offload_next_round");
static __attribute__((__used__)) void __offload_next_round(void *__end) {
  if (__offload_tls_item)
    __offload_meet_in(*(void ***)__builtin_frame_address(0), __end);
}

#define __offload_converge(place) __offload_converge_here()

#else

__OFFLOAD_DIALECT __offload_u32 __offload_converge(__offload_u32 __number) {
  const __offload_address __place[] = {__number, 0};
  return __offload_meet_at(__place);
}

#endif

__OFFLOAD_DIALECT void __offload_sync_lanes(__offload_u32 __mask) {
  __offload_exchange(__OFFLOAD_BALLOT, __mask, 0, 0);
}

__OFFLOAD_DIALECT __offload_u32 __offload_ballot(__offload_u32 __mask, __offload_bool __x) {
  return __offload_exchange(__OFFLOAD_BALLOT, __mask, __x, 0);
}

__OFFLOAD_DIALECT __offload_u32 __offload_read_lane(__offload_u32 __mask, __offload_u32 __lane,
                                                    __offload_u32 __x) {
  return __offload_exchange(__OFFLOAD_SHUFFLE, __mask, __x, __lane % __OFFLOAD_LANES);
}

__OFFLOAD_RARE void __offload_exit(void) {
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

__OFFLOAD_RARE void __offload_tell(const char *__expression, const char *__file,
                                   __offload_u32 __line, const char *__function) {
  struct __offload_report __report = {
      __expression,
      __file,
      __function,
      __line,
      {__offload_group_id(0), __offload_group_id(1), __offload_group_id(2)},
      {__offload_item_id(0), __offload_item_id(1), __offload_item_id(2)}};
  __offload_tls_launch->report(__offload_tls_launch, &__report);
}

/* Each source has a copy. */
__attribute__((__weak__)) void __offload_trap(void) {
  __offload_tell(0, 0, 0, 0);
  __offload_tls_launch->leave(__offload_tls_launch);
  __builtin_unreachable();
}
