/* How compiled kernels and the CPU device (plugins/cpu/src/context.rs) call each other. Any change
 * here needs a new version of the image format.
 *
 * A kernel's entry is `void entry(struct __offload_launch *)`. The device calls it on a stack of its
 * own, with group memory installed: see arch.h. */

typedef __UINT16_TYPE__ __offload_u16;
typedef __UINT32_TYPE__ __offload_u32;
typedef __UINT64_TYPE__ __offload_u64;
typedef __UINTPTR_TYPE__ __offload_address;

#define __OFFLOAD_LANES 32
#define __OFFLOAD_MAX_ITEMS 1024

struct __offload_report {
  /* Null for a trap, which stops the launch. */
  const char *expression;
  const char *file;
  const char *function;
  __offload_u32 line;
  __offload_u32 group[3];
  __offload_u32 item[3];
};

/* One thread's part of a launch. Pairs of addresses are a start and an end. */
struct __offload_launch {
  __offload_u32 groups[3];
  __offload_u32 group_size[3];
  /* At any alignment. */
  const void *arguments;
  /* The groups to run, numbered with x changing fastest. */
  __offload_u64 first_group, end_group;
  /* Where to start within the first group. */
  __offload_u32 first_item[3];
  /* Includes a guard page at the bottom, and two pages that the top may be moved down by. */
  __offload_u32 item_stack_size;
  __offload_address item_stacks[2];
  __offload_address stack[2];
  __offload_address group_memory[2];
  /* Not zero once any thread has trapped. */
  const volatile char *stopped;
  void (*report)(struct __offload_launch *, const struct __offload_report *);
  /* Never returns. Unless the launch has stopped, the entry is called again, with first_group and
   * first_item as they are now. */
  void (*leave)(struct __offload_launch *);
};
