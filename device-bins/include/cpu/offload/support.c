/* What is linked into every program beside its kernels. Hidden definitions here take the place of
 * the C library's for this program only. */

#if __OFFLOAD_RUNNER
#include "runner.c"
#else
#include "abi.h"
#include "arch.h"
#include "group.h"
#endif
#include "scheduler.c"

#include <stdarg.h>
#include <stddef.h>

/* Not from the C library's headers, which would make the definitions below visible. */
#pragma GCC visibility push(default)
extern void *stdout;
void *malloc(size_t);
void free(void *);
int vsnprintf(char *, size_t, const char *, va_list);
size_t fwrite(const void *, size_t, size_t, void *);
#pragma GCC visibility pop

/* A program may bring its own. */
#define REPLACEMENT __attribute__((weak, visibility("hidden")))

__attribute__((noreturn)) void __offload_trap(void);

void __offload_called_directly(const void *outline) { __offload_trap(); }

REPLACEMENT void abort(void) { __offload_trap(); }

REPLACEMENT void __cxa_pure_virtual(void) { __offload_trap(); }

/* Formats before it takes the stream's lock, which a bad argument would otherwise leave held. */
REPLACEMENT int printf(const char *format, ...) {
  char small[512], *text = small;
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(small, sizeof small, format, arguments);
  va_end(arguments);
  if (length >= (int)sizeof small && (text = malloc(length + 1ul))) {
    va_start(arguments, format);
    vsnprintf(text, length + 1ul, format, arguments);
    va_end(arguments);
  }
  if (length < 0 || !text)
    return -1;
  fwrite(text, 1, length, stdout);
  if (text != small)
    free(text);
  return length;
}

/* The link script keeps constructors and destructors from the loader, so that they run as kernels
 * and a trap in one is an error. */
#pragma GCC visibility push(hidden)
extern void (*__offload_init_start[])(void), (*__offload_init_end[])(void);
extern void (*__offload_fini_start[])(void), (*__offload_fini_end[])(void);
#pragma GCC visibility pop

REPLACEMENT void *__dso_handle;

/* A variable in shared memory is never destroyed. */
REPLACEMENT int __cxa_thread_atexit(void (*function)(void *), void *argument, void *owner) {
  return 0;
}

static struct AtExit {
  void (*function)(void *);
  void *argument;
  struct AtExit *earlier;
} *at_exit;

REPLACEMENT int __cxa_atexit(void (*function)(void *), void *argument, void *owner) {
  struct AtExit *entry = malloc(sizeof *entry);
  if (!entry)
    return -1;
  *entry = (struct AtExit){function, argument, 0};
  entry->earlier = __atomic_exchange_n(&at_exit, entry, __ATOMIC_RELAXED);
  return 0;
}

void __offload_run_constructors(void) {
  for (void (**next)(void) = __offload_init_start; next < __offload_init_end; ++next)
    (*next)();
}

void __offload_run_destructors(void) {
  while (at_exit) {
    struct AtExit last = *at_exit;
    free(at_exit);
    at_exit = last.earlier;
    last.function(last.argument);
  }
  for (void (**next)(void) = __offload_fini_end; next > __offload_fini_start;)
    (*--next)();
}
