#include "check.h"

CASE(runs_on_the_device) {
  for (int device = 0; device <= omp_get_num_devices(); device++) {
    int is_host = -1;
#pragma omp target device(device) map(from : is_host)
    is_host = omp_is_initial_device();
    CHECK(is_host, device == HOST);
  }
  CHECK(HOST > 0, 1);
}

CASE(every_thread_knows_its_device) {
  for (int device = 0; device < omp_get_num_devices(); device++) {
    int strays = 0;
#pragma omp target parallel num_threads(2) device(device) reduction(+ : strays)
    strays += omp_get_device_num() != device;
    CHECK(strays, 0);
  }
  CHECK(omp_get_device_num(), HOST);
}

CASE(loops_of_any_length) {
  static int values[70001];
  for (int length : (int[]){1, 33, 1000, 70001}) {
    memset(values, 0, sizeof values);
#pragma omp target teams distribute parallel for map(values[0 : length])
    for (int i = 0; i < length; i++)
      values[i] += i + 1;
    for (int i = 0; i < length; i++)
      CHECK(values[i], i + 1);
  }
}

CASE(teams_reductions) {
  for (long length : (long[]){5000, 7}) {
    long sum = 3;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (long i = 0; i < length; i++)
      sum += i;
    CHECK(sum, 3 + length * (length - 1) / 2);
  }
}

CASE(clauses_bound_teams_and_threads) {
  int teams = 0, threads = 0;
#pragma omp target teams num_teams(2) thread_limit(40) map(from : teams, threads)
  if (omp_get_team_num() == 0) {
    teams = omp_get_num_teams();
#pragma omp parallel
    if (omp_get_thread_num() == 0)
      threads = omp_get_num_threads();
  }
  CHECK(teams >= 1 && teams <= 2, 1);
  CHECK(threads >= 1 && threads <= 40, 1);
}

CASE(private_copies) {
  struct { int numbers[100]; } large = {{1, 2}};
  double real = 2.5;
  char letter = 'a';
  int sum = 0;
#pragma omp target firstprivate(large) map(from : sum)
  sum = ++large.numbers[1] + (int)(real *= 4) + letter++;
  CHECK(sum, 3 + 10 + 'a');
  CHECK(large.numbers[1] + real * 2 + letter, 2 + 5 + 'a');
}

CASE(large_private_copies) {
  struct { int numbers[3000]; } large = {};
  large.numbers[2999] = 5;
  int seen = 0;
#pragma omp target firstprivate(large) map(from : seen)
  seen = ++large.numbers[2999];
  CHECK(seen, 6);
  CHECK(large.numbers[2999], 5);
}

#define TEN(action, prefix)                                                                        \
  action(prefix##0) action(prefix##1) action(prefix##2) action(prefix##3) action(prefix##4)        \
  action(prefix##5) action(prefix##6) action(prefix##7) action(prefix##8) action(prefix##9)
#define DECLARE(number) volatile long v##number = number;
#define MIX(number) hash = 3 * hash + v##number;

CASE(many_arguments) {
  TEN(DECLARE, 1) TEN(DECLARE, 2) TEN(DECLARE, 3)
  long hash = 0, results[2];
#pragma omp target map(from : results)
  { TEN(MIX, 1) results[0] = hash; }
#pragma omp target map(results)
  { TEN(MIX, 1) TEN(MIX, 2) TEN(MIX, 3) results[1] = hash; }
  TEN(MIX, 1)
  CHECK(results[0], hash);
  TEN(MIX, 2) TEN(MIX, 3)
  CHECK(results[1], hash);
}

CASE(lambdas) {
  int total[1] = {1}, values[2] = {10, 20};
  auto add = [&](int i) { total[0] += values[i]; };
#pragma omp target data map(total, values)
  {
#pragma omp target
    add(1);
    CHECK(total[0], 1);
  }
  CHECK(total[0], 21);
}

CASE(lambdas_that_are_copied_back) {
  int total[1] = {1};
  auto add = [&total] { total[0] += 10; };
#pragma omp target data map(total)
#pragma omp target map(tofrom : add)
  add();
  add();
  CHECK(total[0], 21);
}

static int two = 2;

CASE(scopes_are_no_steps) {
  struct Size { enum { THREE = 3 }; } size;
  int values[8] = {};
#pragma omp target data map(values)
  {
    for (int &value : values)
      value = 1;
#pragma omp target update to(values[0 : ::two])
#pragma omp target update to(values[3 : decltype(size)::THREE])
#pragma omp target update to(values[5 + ::two])
  }
  for (int i = 0; i < 8; i++)
    CHECK(values[i], i != 2 && i != 6);
}

#pragma omp begin declare target
volatile int seed = 6;
struct Square {
  int value;
  Square() : value(seed * seed) {}
} square;

struct Shape {
  virtual int corners() { return 0; }
};
struct Triangle : Shape {
  int corners() override { return 3; }
};

// clang 23 calls this on x86-64 too, where no device runtime defines it.
#if __clang_major__ == 23
extern "C" void *__llvm_omp_indirect_call_lookup(void *function) { return function; }
#endif
#pragma omp end declare target

CASE(constructors) {
  int seen = 0;
  square.value = 0;
#pragma omp target map(from : seen)
  seen = square.value;
  CHECK(seen, 36);
}

CASE(virtual_functions) {
  int corners = 0;
#pragma omp target map(from : corners)
  {
    Triangle triangle;
    Shape *volatile shape = &triangle;
    corners = shape->corners();
  }
  CHECK(corners, 3);
}

CASE(dependences) {
  int x = 1;
#pragma omp target enter data map(to : x) nowait depend(inout : x)
  for (int digit = 2; digit <= 5; digit++) {
#pragma omp target map(x) nowait depend(inout : x)
    x = 10 * x + digit;
  }
#pragma omp target update from(x) nowait depend(inout : x)
#pragma omp target exit data map(release : x) nowait depend(inout : x)
#pragma omp taskwait
  CHECK(x, 12345);
  CHECK(IS_MAPPED(&x), 0);
}
