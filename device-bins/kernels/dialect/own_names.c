// Helpers with the names of <math.h>, and other meanings, so that it shows which one was called.
#include <gpuintrin.h>

static float log2f(float x) { return x + 1; }

#include <math.h>

static float exp10f(float x) { return x + 2; }
static inline float rsqrtf(float x) { return x + 3; }
double rsqrt(double x) { return x + 4; }
static void sincosf(float x, float *both) { *both = x + 5; }
float modff(float x) { return x + 6; }
const float frexpf = 7;

__gpu_kernel void own_names(float x, float *results) {
  // A compiler may think that it knows this one's value.
  results[0] = log2f(10);
  results[1] = exp10f(x);
  results[2] = rsqrtf(x);
  results[3] = (float)rsqrt(x);
  sincosf(x, &results[4]);
  results[5] = modff(x);
  results[6] = x + frexpf;
  // The others are still the library's.
  results[7] = ldexpf(x, 3);
}
