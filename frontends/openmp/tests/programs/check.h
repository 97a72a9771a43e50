// A program is a list of cases, of which its argument picks one.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(actual, expected)                                                                    \
  do {                                                                                             \
    long long found = (long long)(actual), wanted = (long long)(expected);                         \
    if (found != wanted) {                                                                         \
      printf("%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #actual, found, wanted);         \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

#define DEVICE omp_get_default_device()
#define HOST omp_get_initial_device()
#define IS_MAPPED(pointer) omp_target_is_present(pointer, DEVICE)

static struct {
  const char *name;
  void (*run)(void);
} cases[64];
static int case_count;

#define CASE(function)                                                                             \
  static void function(void);                                                                      \
  __attribute__((constructor)) static void list_##function(void) {                                 \
    cases[case_count].name = #function;                                                            \
    cases[case_count++].run = function;                                                            \
  }                                                                                                \
  static void function(void)

int main(int count, char **arguments) {
  alarm(120); // A hang fails its own case.
  for (int i = 0; i < case_count; i++)
    if (count == 2 && !strcmp(arguments[1], cases[i].name)) {
      cases[i].run();
      return 0;
    }
  puts("no such case");
  return 2;
}
