// Stands before ROCr, fails one call on demand, counts objects and doorbells, and lets the test
// change answers.
// The test defines ROCR as its path, and FUNCTIONS as a FORWARD for each function of the plugin.

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

enum { SUCCESS = 0, OUT_OF_RESOURCES = 0x1008 };

// The call that takes this from one to zero fails, and leaves its name.
atomic_long countdown;
const char *failed;
// Queues are not counted, since the plugin keeps them.
atomic_long objects;
atomic_long doorbells;
// Gets each call that has a status after ROCr has answered it, and gives the status to return.
int (*amend)(const char *name, const long *arguments, int status);

static int makes(const char *name) {
  return (strstr(name, "_create") && !strstr(name, "_queue")) || strstr(name, "_allocate") ||
         strstr(name, "_lock");
}

static int releases(const char *name) {
  return strstr(name, "_destroy") || strstr(name, "pool_free") || strstr(name, "_unlock");
}

// A signal's handle is the address of its kind, which is negative for a doorbell.
static int rings(const char *name, long signal) {
  return strstr(name, "signal_store") && *(long *)signal < 0;
}

// Every parameter is an integer or a pointer, and no function has more than eight.
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h

#define FORWARD(name, has_status)                                                                  \
  long name(PARAMETERS) {                                                                          \
    static long (*_Atomic real)(PARAMETERS);                                                       \
    if (!real)                                                                                     \
      real = dlsym(dlopen(ROCR, RTLD_NOW), #name);                                                 \
    doorbells += rings(#name, a);                                                                  \
    if (!has_status)                                                                               \
      return real(a, b, c, d, e, f, g, h);                                                         \
    objects -= releases(#name);                                                                    \
    if (--countdown == 0) {                                                                        \
      failed = #name;                                                                              \
      return OUT_OF_RESOURCES;                                                                     \
    }                                                                                              \
    int status = real(a, b, c, d, e, f, g, h);                                                     \
    if (amend)                                                                                     \
      status = amend(#name, (long[]){a, b, c, d, e, f, g, h}, status);                             \
    objects += status == SUCCESS && makes(#name);                                                  \
    return status;                                                                                 \
  }

FUNCTIONS
