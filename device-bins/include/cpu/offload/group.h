/* A group whose work-items wait for each other. Each has a stack, and all share one thread.
 *
 * # Ordering
 * A work-item that has to wait resumes the next one in the array, and the scheduler stands behind
 * the last. So one pass takes everyone to their next barrier, without any bookkeeping. The first
 * lane operation in a warp makes the pass end behind that warp, and the scheduler then repeats it
 * until all its lanes have reached a barrier, ended or suspended themselves. */

struct __offload_item {
  struct __offload_context context;
  /* Once it has ended: where it starts in the next group. */
  void *restart;
  __offload_u16 x, y, z, index;
};

enum {
  __OFFLOAD_BALLOT,
  /* The argument is the lane to read. */
  __OFFLOAD_SHUFFLE,
  /* Yields the lanes that wait at the same place. Lower places go first. */
  __OFFLOAD_CONVERGE,
  __OFFLOAD_SUSPEND,
  /* Suspended in a loop that may be waiting, or may just be long. */
  __OFFLOAD_SPIN
};

struct __offload_group {
  /* For each work-item that waits in a lane operation. Lanes that meet have the same key: the
   * operation above the mask. The value is replaced by the result. */
  __offload_u64 keys[__OFFLOAD_MAX_ITEMS];
  __offload_u32 values[__OFFLOAD_MAX_ITEMS];
  __offload_u32 arguments[__OFFLOAD_MAX_ITEMS];
  /* Numbers that end in a zero. The first that differs orders two places. */
  const __offload_address *places[__OFFLOAD_MAX_ITEMS];
  /* For each warp, the lanes that wait. */
  __offload_u32 waiting[__OFFLOAD_MAX_ITEMS / __OFFLOAD_LANES];
  /* For each warp, the turns that its converging lanes have waited for spinning ones. */
  __offload_u32 turns[__OFFLOAD_MAX_ITEMS / __OFFLOAD_LANES];
  __offload_u32 size, live;
  struct __offload_launch *launch;
  void (*start)(struct __offload_item *);
  /* The item whose context leads to the scheduler for now, and its real one. */
  struct __offload_item *stop;
  struct __offload_context displaced;
  struct __offload_item items[__OFFLOAD_MAX_ITEMS + 1];
};

#pragma GCC visibility push(hidden)
/* Makes every work-item call `start` when it is first resumed. */
void __offload_create_items(struct __offload_group *, struct __offload_launch *,
                            void (*)(struct __offload_item *));
/* Runs the work-items until all have ended. */
void __offload_run_group(struct __offload_group *);
/* Makes the current pass end behind the item's warp. */
void __offload_stop_behind(struct __offload_group *, struct __offload_item *);
/* Ends a work-item from any depth of calls. */
__attribute__((__noreturn__)) void __offload_abandon(struct __offload_group *,
                                                     struct __offload_item *);
/* Where a work-item that cannot run is resumed. */
void __offload_skip(void);
#pragma GCC visibility pop
