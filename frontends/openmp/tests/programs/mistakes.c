// Cases whose output the harness judges. A comment marks each line that a message has to name.
#include "check.h"

#include <sys/mman.h>

CASE(absent) {
  int missing[4];
#pragma omp target update to(present : missing) // absent
}

CASE(extension) {
  int values[8];
#pragma omp target enter data map(alloc : values[0 : 4])
#pragma omp target enter data map(alloc : values[2 : 4]) // extension
}

CASE(negative_length) {
  int values[8], length = -2;
#pragma omp target enter data map(alloc : values[0 : length]) // negative_length
}

CASE(null_pointer) {
  int *values = 0;
#pragma omp target enter data map(to : values[0 : 4]) // null_pointer
}

CASE(unplaced_section) {
  struct { int before, grid[4][3]; } record;
#pragma omp target update to(record.before, record.grid[0 : 2][0 : 2]) // unplaced_section
}

CASE(computed_base) {
  int values[8], *first = values;
#pragma omp target update to((first + 1)[0 : 3 : 2]) // computed_base
}

CASE(changed_constant) {
  static const int constants[4] = {1, 2, 3, 4};
  int *table = (int *)constants;
#pragma omp target map(table[0 : 4]) // changed_constant
  table[3] = 5;
}

static char *new_pages(size_t size) {
  return mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

CASE(constant_at_the_end) {
  char *pages = new_pages(8192);
  mprotect(pages + 4096, 4096, PROT_READ);
#pragma omp target map(pages[0 : 8192]) // constant_at_the_end
  pages[8191] = 1;
}

CASE(unmapped_host_memory) {
  char *page = new_pages(4096);
#pragma omp target enter data map(to : page[0 : 4096])
  mprotect(page, 4096, PROT_NONE);
#pragma omp target exit data map(from : page[0 : 4096]) // unmapped_host_memory
}

CASE(overhang) {
  int values[9] = {0};
#pragma omp target enter data map(to : values[0 : 8])
  for (int round = 0; round < 2; round++) {
#pragma omp target update from(values[0 : 9])
#pragma omp target exit data map(from : values[0 : 9])
  }
}

CASE(where) {
  int is_host = -1;
#pragma omp target map(from : is_host) // where
  is_host = omp_is_initial_device();
  printf("%s of %d\n", is_host ? "host" : "device", omp_get_num_devices());
}

int __tgt_target_kernel(void *, long, int, int, void *, void *);
void __tgt_register_lib(void *);

CASE(newer_arguments) {
  int arguments[32] = {4};
  __tgt_target_kernel(0, -1, 0, 0, 0, arguments);
}

CASE(newer_entries) {
  long entries[7] = {0, 0x10002};
  void *descriptor[] = {0, 0, entries, entries + 7};
  __tgt_register_lib(descriptor);
}
