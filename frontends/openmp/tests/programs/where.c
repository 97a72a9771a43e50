#include <omp.h>
#include <stdio.h>

int main(void) {
  int is_host = -1;
#pragma omp target map(from : is_host)
  is_host = omp_is_initial_device();
  puts(is_host ? "host" : "device");
}
