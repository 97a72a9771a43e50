// printf from a constructor and a destructor.
#include <gpuintrin.h>
#include <stdio.h>

int answer = 42;

__attribute__((constructor)) static void hello(void) { printf("hello %d\n", answer); }
__attribute__((destructor)) static void goodbye(void) { printf("goodbye %d\n", answer); }
