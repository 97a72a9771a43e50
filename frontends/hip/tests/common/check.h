// A program is a list of cases, of which its argument picks one.
#pragma once

#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(long long found, long long wanted, const char *what, const char *file, int line) {
  if (found == wanted) return;
  printf("%s:%d: %s is %lld, not %lld\n", file, line, what, found, wanted);
  fflush(stdout);
  _exit(1);
}

#define CHECK(actual, expected) check((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define OK(call) CHECK(call, hipSuccess)

struct Case {
  static inline Case *first;
  const char *name;
  void (*run)();
  Case *next;
  Case(const char *name, void (*run)()) : name(name), run(run), next(first) { first = this; }
};

#define CASE(name)                                                                                                     \
  static void name();                                                                                                  \
  static Case case_##name(#name, name);                                                                                \
  static void name()

int main(int count, char **arguments) {
  alarm(120); // A hang fails its own case.
  for (Case *it = Case::first; it; it = it->next)
    if (count == 2 && !strcmp(arguments[1], it->name)) return it->run(), 0;
  puts("no such case");
  return 2;
}
