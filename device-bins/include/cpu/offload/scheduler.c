/* Runs a group whose work-items wait for each other: see group.h. */

#include <stdint.h>
#include <string.h>

typedef struct __offload_group Group;
typedef struct __offload_item Item;

enum { LANES = __OFFLOAD_LANES };

/* Converging lanes wait this many turns for those in a long loop. After that, they take it that the
 * loop waits for them. */
enum { PATIENCE = 4096 };

_Static_assert(sizeof(Item) == __OFFLOAD_ITEM_SIZE, "the switch steps by this size");

__OFFLOAD_DEFINE_SKIP(__offload_skip);

#define FOR_LANES(lane, mask)                                                                      \
  for (uint32_t rest_ = (mask), lane; rest_ && (lane = __builtin_ctz(rest_), 1); rest_ &= rest_ - 1)

static void start_afresh(Group *group, Item *item) {
  /* Tops at one offset in their pages would compete for one set of the cache. */
  uintptr_t top = group->launch->item_stacks[0] - item->index * 192 % 4096;
  top += (uintptr_t)(item->index + 1) * group->launch->item_stack_size;
  item->context = (struct __offload_context){.pc = __offload_skip, .sp = __OFFLOAD_FIRST_SP(top)};
  item->restart = group->start;
}

void __offload_create_items(Group *group, struct __offload_launch *launch, void (*start)(Item *)) {
  group->launch = launch;
  group->start = start;
  group->stop = 0;
  group->size = 0;
  memset(group->waiting, 0, sizeof group->waiting);
  memset(group->turns, 0, sizeof group->turns);
  for (uint32_t z = 0; z < launch->group_size[2]; ++z)
    for (uint32_t y = 0; y < launch->group_size[1]; ++y)
      for (uint32_t x = 0; x < launch->group_size[0]; ++x) {
        Item *item = &group->items[group->size];
        item->x = x, item->y = y, item->z = z, item->index = group->size++;
        start_afresh(group, item);
      }
}

void __offload_abandon(Group *group, Item *item) {
  start_afresh(group, item);
  --group->live;
  __OFFLOAD_ABANDON(item);
  __builtin_unreachable();
}

static uint32_t lanes_in(const Group *group, uint32_t warp) {
  uint32_t rest = group->size - warp * LANES;
  return rest < LANES ? rest : LANES;
}

static uint32_t all_lanes(const Group *group, uint32_t warp) {
  return UINT32_MAX >> (LANES - lanes_in(group, warp));
}

void __offload_stop_behind(Group *group, Item *item) {
  uint32_t warp = item->index / LANES;
  group->stop = &group->items[warp * LANES + lanes_in(group, warp)];
  group->displaced = group->stop->context;
  group->stop->context = group->items[group->size].context;
}

/* Resumes `item`, with the way back in `scheduler`. Returns the index at which the pass ended. */
static __attribute__((noinline)) uint32_t pass(Group *group, Item *item, Item *scheduler) {
  __OFFLOAD_SWITCH(scheduler, item);
  if (group->stop)
    group->stop->context = group->displaced;
  group->stop = 0;
  return item - group->items;
}

/* Resumes some of a warp's waiting lanes, each until it has to wait again. */
static void run_lanes(Group *group, uint32_t warp, uint32_t lanes) {
  Item *items = &group->items[warp * LANES];
  void *parked[LANES];
  uint32_t others = all_lanes(group, warp) & ~lanes;
  FOR_LANES(lane, others) {
    parked[lane] = items[lane].context.pc;
    items[lane].context.pc = __offload_skip;
  }
  group->waiting[warp] &= ~lanes;
  group->stop = items + lanes_in(group, warp);
  group->displaced = group->stop->context;
  pass(group, items + __builtin_ctz(lanes), group->stop);
  FOR_LANES(lane, others) items[lane].context.pc = parked[lane];
}

static uint32_t lanes_with(const uint64_t *values, uint32_t lanes, uint64_t value) {
  uint32_t found = 0;
  FOR_LANES(lane, lanes) found |= (uint32_t)(values[lane] == value) << lane;
  return found;
}

/* Replaces the values of lanes that have met by their results. */
static void complete(Group *group, uint32_t warp, uint32_t lanes) {
  uint32_t *values = &group->values[warp * LANES], given[LANES], common = lanes;
  const uint32_t *sources = &group->arguments[warp * LANES];
  const int operation = group->keys[warp * LANES + __builtin_ctz(lanes)] >> 32;
  if (operation == __OFFLOAD_SHUFFLE) {
    memcpy(given, values, sizeof given);
    FOR_LANES(lane, lanes) values[lane] = lanes >> sources[lane] & 1 ? given[sources[lane]] : 0;
    return;
  }
  if (operation == __OFFLOAD_BALLOT)
    FOR_LANES(lane, lanes) common &= ~((uint32_t)!values[lane] << lane);
  FOR_LANES(lane, lanes) values[lane] = common;
}

/* The lanes at the lowest place. The others may be waiting for them at the end of a branch. */
static uint32_t furthest_behind(const __offload_address *const *places, uint32_t lanes) {
  uint32_t found = lanes & -lanes;
  FOR_LANES(lane, lanes) {
    const __offload_address *own = places[lane], *lowest = places[__builtin_ctz(found)];
    while (*own && *own == *lowest)
      ++own, ++lowest;
    if (*own <= *lowest)
      found = (*own == *lowest ? found : 0) | 1u << lane;
  }
  return found;
}

static int have_ended(const Group *group, uint32_t warp, uint32_t lanes) {
  FOR_LANES(lane, lanes & all_lanes(group, warp))
  if (group->items[warp * LANES + lane].context.pc != __offload_skip)
    return 0;
  return 1;
}

/* Completes the lane operations of a warp. It returns early, with lanes still waiting, after it has
 * given those that suspended themselves one more turn. */
static void settle(Group *group, uint32_t warp) {
  const uint64_t *keys = &group->keys[warp * LANES];
  while (group->waiting[warp]) {
    uint32_t ready = 0, incomplete = 0, converging = 0, suspended = 0, spinning = 0;
    for (uint32_t rest = group->waiting[warp], alike; rest; rest &= ~alike) {
      uint64_t key = keys[__builtin_ctz(rest)];
      alike = lanes_with(keys, rest, key);
      if (key >> 32 == __OFFLOAD_CONVERGE) {
        converging = alike;
      } else if (key >> 32 == __OFFLOAD_SUSPEND) {
        suspended |= alike;
      } else if (key >> 32 == __OFFLOAD_SPIN) {
        suspended |= spinning = alike;
      } else if (have_ended(group, warp, (uint32_t)key & ~alike)) {
        complete(group, warp, alike);
        ready |= alike;
      } else if (!incomplete) {
        incomplete = alike;
      }
    }
    if (!ready && converging && spinning && ++group->turns[warp] < PATIENCE)
      converging = 0;
    if (!ready && (converging || !suspended)) {
      group->turns[warp] = 0;
      /* A mask that names lanes which never come is the kernel's mistake, but must not hang. */
      ready = converging ? furthest_behind(&group->places[warp * LANES], converging) : incomplete;
      complete(group, warp, ready);
    }
    run_lanes(group, warp, ready | suspended);
    if (suspended)
      return;
  }
}

/* Takes every work-item to its next barrier or its end. */
static void run_to_barrier(Group *group) {
  uint32_t unsettled = 0;
  for (uint32_t index = 0; index < group->size;) {
    index = pass(group, &group->items[index], &group->items[group->size]);
    uint32_t warp = (index - 1) / LANES;
    if (group->waiting[warp]) {
      settle(group, warp);
      unsettled |= (uint32_t)(group->waiting[warp] != 0) << warp;
    }
  }
  while (unsettled) {
    /* They may be waiting for a group that has trapped. */
    if (*group->launch->stopped)
      group->launch->leave(group->launch);
    FOR_LANES(warp, unsettled) {
      settle(group, warp);
      unsettled &= ~((uint32_t)!group->waiting[warp] << warp);
    }
  }
}

void __offload_run_group(Group *group) {
  for (Item *item = group->items, *end = item + group->size; item < end; ++item)
    item->context.pc = item->restart;
  for (group->live = group->size; group->live;)
    run_to_barrier(group);
}
