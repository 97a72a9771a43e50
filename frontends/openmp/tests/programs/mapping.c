#include "check.h"

CASE(directions) {
  int in[2] = {1, 2}, out[2] = {0, 0}, both[2] = {3, 4}, scratch[2] = {5, 6};
#pragma omp target map(to : in) map(from : out) map(both) map(alloc : scratch)
  for (int i = 0; i < 2; i++) {
    scratch[i] = 10 * in[i];
    out[i] = scratch[i];
    both[i] += in[i];
    in[i] = 0;
  }
  CHECK(in[1], 2);
  CHECK(out[1], 20);
  CHECK(both[1], 6);
  CHECK(scratch[1], 6);
  CHECK(IS_MAPPED(in), 0);
}

CASE(reference_counts) {
  int x = 1;
#pragma omp target enter data map(to : x)
  x = 2;
#pragma omp target enter data map(to : x)
#pragma omp target map(x)
  x += 10;
#pragma omp target exit data map(from : x)
  CHECK(x, 2);
#pragma omp target exit data map(from : x)
  CHECK(x, 11);
  CHECK(IS_MAPPED(&x), 0);
}

CASE(always_and_delete) {
  int x = 1;
#pragma omp target enter data map(to : x)
#pragma omp target enter data map(to : x)
  x = 2;
#pragma omp target map(always, present, tofrom : x)
  x *= 10;
  CHECK(x, 20);
#pragma omp target exit data map(delete : x)
  CHECK(IS_MAPPED(&x), 0);
}

CASE(hold) {
  int x = 1;
#pragma omp target data map(ompx_hold, tofrom : x)
  {
#pragma omp target exit data map(delete : x)
    CHECK(IS_MAPPED(&x), 1);
#pragma omp target map(x)
    x = 2;
    CHECK(x, 1);
  }
  CHECK(x, 2);
}

CASE(sections) {
  int values[10] = {0}, *pointer = values;
#pragma omp target data map(pointer[4 : 3])
  {
    CHECK(IS_MAPPED(values + 3) + IS_MAPPED(values + 7), 0);
    // Neither the pointer nor the whole array lies within what is mapped.
#pragma omp target
    pointer[4] = 1;
#pragma omp target
    values[6] = 2;
    CHECK(values[4], 0);
  }
  CHECK(values[4], 1);
  CHECK(values[6], 2);
}

CASE(unmapped_pointers_keep_their_value) {
  int x, *pointer = &x, *seen = 0;
#pragma omp target map(from : seen)
  seen = pointer;
  CHECK(seen, &x);
}

struct Record {
  char tag;
  int first;
  _Alignas(16) double middle[2];
  int *items;
  struct Record *next;
};

CASE(members) {
  struct Record record = {'a', 1, {2, 3}};
  long misalignment = -1;
#pragma omp target map(to : record.first) map(record.middle) map(from : misalignment)
  {
    record.middle[1] += record.first++;
    double *volatile middle = record.middle;
    misalignment = (long)middle % 16;
  }
  CHECK(record.first, 1);
  CHECK(record.middle[1], 4);
  CHECK(misalignment, 0);
}

CASE(sections_are_as_aligned_as_on_the_host) {
  static _Alignas(256) double cells[80];
  double *from_one = cells + 31;
#pragma omp target data map(alloc : from_one[1 : 8])
  CHECK((long)omp_get_mapped_ptr(from_one + 1, DEVICE) % 256, 0);
}

// The new target is likely to get the device address that the last one had.
CASE(new_targets_are_attached_again) {
  int items[4], is_null;
  struct Record record = {.items = items};
#pragma omp target data map(to : record)
  for (int round = 0; round < 2; round++) {
#pragma omp target data map(alloc : record.items[0 : 4])
#pragma omp target map(from : is_null)
    is_null = !record.items, record.items = 0;
    CHECK(is_null, 0);
  }
}

CASE(attached_pointers) {
  int items[4] = {1, 2, 3, 4};
  struct Record tail = {.items = items}, head = {.next = &tail};
#pragma omp target enter data map(to : head, head.next[0 : 1])
#pragma omp target enter data map(to : tail.items[1 : 2])
  tail.first = 10;
#pragma omp target update to(tail)
#pragma omp target
  head.next->items[2] += head.next->first++;
#pragma omp target update from(tail)
  CHECK(tail.first, 11);
  CHECK(tail.items, items);
  CHECK(items[2], 3);
#pragma omp target exit data map(from : tail.items[1 : 2])
#pragma omp target exit data map(from : head, head.next[0 : 1])
  CHECK(items[2], 13);
  CHECK(head.next, &tail);
  CHECK(IS_MAPPED(&head) + IS_MAPPED(&tail) + IS_MAPPED(items + 1), 0);
}

// Stretches without a pointer are copied as they are, and the rest through a buffer.
CASE(attached_pointers_in_a_large_struct) {
  enum { FAR = 300 << 10 };
  static struct { char head[FAR]; int *first, near, *second; char tail[FAR]; int *last; } large;
  int items[3] = {1, 2, 3}, sum = 0;
  large.first = items, large.second = items + 1, large.last = items + 2;
#pragma omp target enter data map(to : large)
#pragma omp target enter data map(to : large.first[0 : 1], large.second[0 : 1], large.last[0 : 1])
  large.head[FAR - 1] = large.near = large.tail[0] = large.tail[FAR - 1] = 10;
#pragma omp target update to(large)
#pragma omp target map(sum)
  sum = *large.first * large.head[FAR - 1]++ + *large.second * large.near++ +
        *large.last * (large.tail[0]++ + large.tail[FAR - 1]++);
#pragma omp target update from(large)
  CHECK(sum, 90);
  CHECK(large.head[FAR - 1] + large.near + large.tail[0] + large.tail[FAR - 1], 44);
  CHECK(large.first == items && large.second == items + 1 && large.last == items + 2, 1);
}

const int primes[4] = {2, 3, 5, 7};

CASE(constants_are_not_copied_back) {
  volatile int index = 2, seen = 0;
#pragma omp target map(primes) map(seen)
  seen = primes[index];
  CHECK(seen, 5);
}

typedef struct {
  int length;
  int *data;
} Vector;
#pragma omp declare mapper(Vector v) map(v, v.data[0 : v.length])

CASE(mappers) {
  int data[3][2] = {{1, 2}, {3, 4}, {5, 6}};
  Vector vectors[3] = {{2, data[0]}, {1, data[1]}, {2, data[2]}};
#pragma omp target data map(vectors[0 : 3])
  {
    data[1][0] = 30;
#pragma omp target update to(vectors[1 : 1])
#pragma omp target map(vectors[0 : 3])
    for (int v = 0; v < 3; v++)
      for (int i = 0; i < vectors[v].length; i++)
        vectors[v].data[i] *= 2;
    CHECK(data[2][1], 6);
  }
  CHECK(data[1][0], 60);
  CHECK(data[1][1], 4);
  CHECK(data[2][1], 12);
  CHECK(vectors[2].data, data[2]);
  CHECK(IS_MAPPED(data[2]), 0);
}

CASE(mappers_pass_modifiers_on) {
  int data[1] = {1};
  Vector vector = {1, data};
#pragma omp target enter data map(to : vector)
#pragma omp target enter data map(to : vector)
  data[0] = 2;
#pragma omp target map(always, tofrom : vector)
  vector.data[0] *= 10;
  CHECK(data[0], 20);
#pragma omp target exit data map(delete : vector)
  CHECK(IS_MAPPED(&vector) + IS_MAPPED(data), 0);
}

CASE(mapper_without_waiting) {
  int data[2] = {1, 2};
  Vector vector = {2, data};
#pragma omp target map(vector) nowait
  vector.data[1] += vector.data[0];
#pragma omp taskwait
  CHECK(data[1], 3);
}

CASE(strided_updates) {
  int cube[4][3][7] = {0};
#pragma omp target data map(cube)
  {
    for (int i = 0; i < 84; i++)
      cube[i / 21][i / 7 % 3][i % 7] = i + 1;
#pragma omp target update to(cube[0 : 2 : 2][1 : 2][0 : 3 : 2])
  }
  for (int i = 0; i < 84; i++) {
    int z = i / 21, y = i / 7 % 3, x = i % 7;
    CHECK(cube[z][y][x], z % 2 == 0 && y >= 1 && x < 6 && x % 2 == 0 ? i + 1 : 0);
  }
}

CASE(strided_updates_with_an_offset) {
  int values[12] = {0};
#pragma omp target data map(to : values)
  {
#pragma omp target
    for (int i = 0; i < 12; i++)
      values[i] = 1;
#pragma omp target update from(values[2 : 3 : 3])
  }
  for (int i = 0; i < 12; i++)
    CHECK(values[i], i == 2 || i == 5 || i == 8);
}

CASE(strided_updates_from_a_negative_bound) {
  int grid[8][2] = {0}, (*middle)[2] = grid + 4;
#pragma omp target data map(grid)
  {
    for (int i = 0; i < 16; i++)
      grid[i / 2][i % 2] = 1;
#pragma omp target update to(middle[-3 : 2][1 : 1])
  }
  for (int i = 0; i < 16; i++)
    CHECK(grid[i / 2][i % 2], i == 3 || i == 5);
}

CASE(strided_updates_of_variable_length) {
  int grid[4][7] = {0};
  volatile int rows = 2, columns = 3;
#pragma omp target data map(grid)
  {
    for (int i = 0; i < 28; i++)
      grid[i / 7][i % 7] = 1;
#pragma omp target update to(grid[0 : rows : 2][0 : columns : 2])
#pragma omp target update to(grid[3 : 1][0 : columns : 3])
#pragma omp target update to(grid[0 : rows][5 : 1])
  }
  const char *expected = "x.x.xx."
                         ".....x."
                         "x.x.x.."
                         "x..x..x";
  for (int i = 0; i < 28; i++)
    CHECK(grid[i / 7][i % 7], expected[i] == 'x');
}

// The innermost axis looks like an element, whose bytes equal the number of dimensions.
CASE(strided_update_of_single_elements) {
  int cube[2][3][2] = {0};
#pragma omp target data map(cube)
  {
    for (int i = 0; i < 12; i++)
      cube[i / 6][i / 2 % 3][i % 2] = 1;
#pragma omp target update to(cube[0 : 2][2 : 1][0 : 1])
  }
  for (int i = 0; i < 12; i++)
    CHECK(cube[i / 6][i / 2 % 3][i % 2], i == 4 || i == 10);
}

CASE(strided_updates_within_structs) {
  struct { int before, grid[4][3], after; } record = {0};
  int *all = &record.before;
#pragma omp target data map(record)
  {
    for (int i = 0; i < 14; i++)
      all[i] = 1;
#pragma omp target update to(record.grid[1 : 2 : 2][1 : 2], record.after)
  }
  for (int i = 0; i < 14; i++)
    CHECK(all[i], ".....xx....xxx"[i] == 'x');
}

CASE(strided_updates_with_a_mapper) {
  int data[5] = {0};
  Vector vectors[5];
  for (int v = 0; v < 5; v++)
    vectors[v] = (Vector){1, data + v};
#pragma omp target data map(vectors[0 : 5])
  {
    for (int v = 0; v < 5; v++)
      data[v] = 1;
#pragma omp target update to(vectors[1 : 2 : 2])
  }
  for (int v = 0; v < 5; v++)
    CHECK(data[v], v % 2);
}

CASE(device_pointers) {
  int values[4] = {1, 2, 3, 4}, *pointer = values;
#pragma omp target data map(pointer[1 : 2]) use_device_ptr(pointer)
  {
    CHECK(pointer + 1, omp_get_mapped_ptr(values + 1, DEVICE));
#pragma omp target is_device_ptr(pointer)
    pointer[2] = 30;
  }
  CHECK(values[2], 30);
}

int counter = 5, linked[2] = {1, 2};
#pragma omp declare target enter(counter) link(linked)

CASE(declared_variables) {
  counter = 100;
  linked[1] = 20;
  CHECK(IS_MAPPED(linked), 0);
#pragma omp target map(linked)
  linked[0] = ++counter + linked[1];
  CHECK(linked[0], 26);
#pragma omp target exit data map(delete : counter)
  CHECK(counter, 100);
#pragma omp target update from(counter)
  CHECK(counter, 6);
}

int read_counter(void) { return counter; }
#pragma omp declare target enter(read_counter) indirect

CASE(indirect_functions) {
  int (*volatile chosen)(void) = read_counter;
  int (*function)(void) = chosen, seen = 0;
  counter = 100;
#pragma omp target map(from : seen)
  seen = function();
  CHECK(seen, 5);
}

// Every thread must find the table's contents, whichever of them uploads it.
CASE(threads_share_a_mapping) {
  static int table[20000];
  table[19999] = 7;
  int sum = 0;
#pragma omp parallel for num_threads(4) reduction(+ : sum)
  for (int i = 0; i < 200; i++) {
    int seen = 0;
#pragma omp target map(to : table) map(from : seen)
    seen = table[19999];
    sum += seen;
  }
  CHECK(sum, 1400);
  CHECK(IS_MAPPED(table), 0);
}
