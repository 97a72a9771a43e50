// As a client that compiles at run time, it asks for the devices before it has an image.
#include <omp.h>
#include <stdio.h>

void __tgt_rtl_init(void), __tgt_init_all_rtls(void);

int main(void) {
  __tgt_rtl_init();
  int before = omp_get_num_devices();
  __tgt_init_all_rtls();
  printf("%d devices, then %d\n", before, omp_get_num_devices());
  return !omp_target_alloc(1, 0);
}
