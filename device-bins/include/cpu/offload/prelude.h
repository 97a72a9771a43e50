/* Precedes a source after it has been preprocessed and rewritten. `offload cc` defines:
 *   __OFFLOAD_IR               1 if it goes on from the compiler's IR; if not, these matter too:
 *   __OFFLOAD_SURVEY           1 in the build that it only reads, to learn about the kernels;
 *   __OFFLOAD_ANY_STACKS       1 if the work-items of any kernel may wait for each other;
 *   __OFFLOAD_TRACKS_PLACES    1 if any kernel may ask for __gpu_lane_mask;
 *   __OFFLOAD_SEVERAL_SOURCES  1 if the program has more than one.
 * The macros here also apply to the user's text, so all have reserved names. */

#pragma GCC system_header

#define __OFFLOAD_INLINE static inline __attribute__((__always_inline__, __unused__))

#ifdef __cplusplus
typedef bool __offload_bool;
extern "C" {
#else
typedef _Bool __offload_bool;
#endif

/* See library.rs. Each yields its other operand for a NaN. */
#ifdef __cplusplus
#define __OFFLOAD_CONSTEXPR constexpr
#else
#define __OFFLOAD_CONSTEXPR
#endif
#define __OFFLOAD_EXTREME(name, type, beats)                                                       \
  __OFFLOAD_INLINE __OFFLOAD_CONSTEXPR type __offload_##name(type __a, type __b) {                 \
    return (__a beats __b) | (__b != __b) ? __a : __b;                                             \
  }
__OFFLOAD_EXTREME(fminf, float, <)
__OFFLOAD_EXTREME(fmaxf, float, >)
__OFFLOAD_EXTREME(fmin, double, <)
__OFFLOAD_EXTREME(fmax, double, >)

#if __OFFLOAD_IR || __OFFLOAD_RUNNER
#define __OFFLOAD_DIALECT
#define __OFFLOAD_RARE __attribute__((__cold__))
#else
#define __OFFLOAD_DIALECT __OFFLOAD_INLINE
#define __OFFLOAD_RARE static __attribute__((__noinline__, __cold__, __unused__))
#endif

#include "abi.h"
#include "dialect.h"
#if !__OFFLOAD_IR
#include "arch.h"
#include "group.h"
#include "item.h"
#include "loops.h"
#endif
#if !__OFFLOAD_IR && !__OFFLOAD_RUNNER
#include "atomics.h"
#endif
#if !__OFFLOAD_RUNNER
#include "entry.h"
#endif

void __offload_run_constructors(void);
void __offload_run_destructors(void);

#ifdef __cplusplus
}
#endif
