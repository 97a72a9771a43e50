// CUDA source, built with -foffload-via-llvm.
#include <stdio.h>

extern "C" void *llvm_omp_target_alloc_shared(size_t, int);

__global__ void number(char step, int *cells, double first) {
#ifdef __NVPTX__
  int block = __nvvm_read_ptx_sreg_ctaid_x(), thread = __nvvm_read_ptx_sreg_tid_x();
  cells[3 * block + thread] = first + step * block + thread;
#endif
}

int main() {
  int *cells = (int *)llvm_omp_target_alloc_shared(6 * sizeof(int), 0);
  number<<<2, 3>>>(10, cells, 100);
  for (int i = 0; i < 6; i++)
    printf("%d%c", cells[i], i < 5 ? ' ' : '\n');
}
