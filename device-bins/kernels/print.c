// printf from kernels.
#include <assert.h>
#include <gpuintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

__gpu_kernel void print_ids() {
  printf("group %u item %u\n", __gpu_block_id(0), __gpu_thread_id(0));
}

__gpu_kernel void print_values(int32_t number, uint64_t wide, double real) {
  printf("%d|%5d|%llx|%.3f|%c|%s|100%%\n", number, -number, (unsigned long long)wide, real, 'x',
         "text");
  printf("no conversions\n");
}

__gpu_kernel void print_then_fail(uint32_t code) {
  printf("last words %u\n", code);
  assert(code == 0);
}

__gpu_kernel void print_step(uint32_t step) { printf("step %u\n", step); }

// The optimiser turns these into other functions.
__gpu_kernel void print_simply(const char *text) {
  printf("a");
  printf("%c", text[0]);
  printf("%s\n", text);
  printf("%s", "");
}

// It computes nothing with doubles, though the optimiser moves some of this behind the conversion.
__gpu_kernel void print_floats(const float *values, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) {
    float x = values[i];
    printf("%.17e %.17e %g %g %g %g\n", x, __builtin_fabsf(x), i % 2 ? 0.5f : -3.f, (float)(i % 8),
           (float)(int16_t)(1 - i), 0.1);
  }
}

__gpu_kernel void print_wide_integers_as_doubles(const uint64_t *values, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i)
    printf("%.0f %.0f\n", (double)values[i], (double)(int64_t)values[i]);
}

// 104 bytes, with which Vulkan's push constants have no room for all that is hidden.
struct Words {
  uint32_t at[26];
};

__gpu_kernel void print_many_parameters(struct Words words) {
  printf("%u %u\n", words.at[0], words.at[25]);
  assert(words.at[1]);
}

#ifndef __NVPTX__
__gpu_kernel void print_all_conversions(int32_t one, const char *nothing) {
  static const char unended[4] = {'a', 'b', 'c', 'd'};
  printf("%c%%%hhd %hu %d %ld %llu %zx %jd %to\n", 'x', 256 + one, 65536 + one, -one, -2L * one, ~0ULL,
         (size_t)one << 40, (intmax_t)-3, (ptrdiff_t)8);
  printf("%i %f %e %G %a|%+08.2f|%#X|% d\n", one, .5 * one, 1e100 * one, 1e-10, 3., -1.25, 255, 7);
  printf("%*d|%-*d|%.*f|%*.*s|%.*s|\n", 4, one, 3, 2, one, .75, 5, 2 * one, "text", -one, "whole");
  printf("%s|%s|%.3s|%.4s|%.8s|%6s|%p|%s\n", "", "exactly8", unended, unended, "more than eight",
         "%d%n", (void *)0x1234, nothing);
  printf(one ? "%p %s\n" : "%p, %.1s\n", (void *)0x10, "chosen");
}

[[clang::loader_uninitialized]] static __gpu_local char shared_text[16];

__gpu_kernel void print_texts(const char *device_text, uint32_t one) {
  char private_text[16], format[] = "%s|%s|%s|%?\n";
  for (uint32_t i = 0; i < 15; ++i) {
    private_text[i] = 'a' + i * one;
    shared_text[i] = 'A' + i * one;
  }
  private_text[10 * one] = shared_text[12 * one] = 0;
  format[10 * one] = 's';
  const char *texts[] = {device_text, private_text, (const char *)shared_text};
  printf(format, device_text + one, private_text + one, (const char *)shared_text + 3, texts[one]);
  private_text[0] = shared_text[3] = '!';
  printf("%.2s|%.2s\n", texts[one], texts[2 * one] + 3);
}
#endif

__gpu_kernel void print_flood(const char *text, uint32_t first, int32_t *results) {
  uint32_t i = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
  results[i] = printf("%s%u\n", text, first + i);
}

#ifdef __NVPTX__
// Values of each size lie before the text, so whoever looks for it has to read the format right.
__gpu_kernel void print_text_last(const char *text, int32_t *results) {
  uint32_t i = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
  results[i] = printf("%d %.1f%% %hu %llu %3c %.3s %s\n", 1, 2.0, 3, 4ULL, 'x', text, text);
}
#endif
