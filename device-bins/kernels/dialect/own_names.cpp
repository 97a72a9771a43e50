// Helpers with the names of <cmath>, and other meanings, so that it shows which one was called.
#include <cmath>
#include <gpuintrin.h>

struct Offset {
  float by;
};

// An overload leaves the library's in place.
static Offset ldexp(Offset x, int n) { return {std::ldexp(x.by, n)}; }

float rsqrt(float x) { return x + 1; }
static float exp10f(float x) { return x + 2; }
inline float frexpf(float x, int *) { return x + 3; }
static float sincosf(float x, float *, float *) { return x + 4; }
extern "C" float modff(float x, float *) { return x + 5; }
template <class T> T exp10(T x) { return x + 6; }

namespace {
float rsqrtf(float x) { return x + 7; }
} // namespace

extern "C" __gpu_kernel void own_names(float x, float *results) {
  results[0] = rsqrt(x);
  results[1] = exp10f(x);
  results[2] = frexpf(x, nullptr);
  results[3] = sincosf(x, nullptr, nullptr);
  results[4] = modff(x, nullptr);
  results[5] = exp10(x);
  results[6] = rsqrtf(x);
  results[7] = ldexp(Offset{x}, 3).by;
}
