// Complex numbers as vectors of two. The vectors' operators work on each part, so use these functions.
#pragma once
#pragma GCC system_header

#include <math.h>

#include <hip/hip_vector_types.h>

typedef float2 hipFloatComplex;
typedef double2 hipDoubleComplex;
typedef hipFloatComplex hipComplex;

#define __HIP_COMPLEX(Complex, T, f)                                                                                   \
  static __HIP_ANYWHERE Complex make_##Complex(T __re, T __im) { return make_##T##2(__re, __im); }   \
  static __HIP_ANYWHERE T hipCreal##f(Complex __z) { return __z.x; }                                                   \
  static __HIP_ANYWHERE T hipCimag##f(Complex __z) { return __z.y; }                                                   \
  static __HIP_ANYWHERE T hipCsqabs##f(Complex __z) { return __z.x * __z.x + __z.y * __z.y; }                          \
  static __HIP_ANYWHERE T hipCabs##f(Complex __z) { return hypot##f(__z.x, __z.y); }                                   \
  static __HIP_ANYWHERE Complex hipConj##f(Complex __z) { return make_##T##2(__z.x, -__z.y); }                         \
  static __HIP_ANYWHERE Complex hipCadd##f(Complex __a, Complex __b) {                                                 \
    return make_##T##2(__a.x + __b.x, __a.y + __b.y);                                                                  \
  }                                                                                                                    \
  static __HIP_ANYWHERE Complex hipCsub##f(Complex __a, Complex __b) {                                                 \
    return make_##T##2(__a.x - __b.x, __a.y - __b.y);                                                                  \
  }                                                                                                                    \
  static __HIP_ANYWHERE Complex hipCmul##f(Complex __a, Complex __b) {                                                 \
    return make_##T##2(__a.x * __b.x - __a.y * __b.y, __a.x * __b.y + __a.y * __b.x);                                  \
  }                                                                                                                    \
  static __HIP_ANYWHERE Complex hipCfma##f(Complex __a, Complex __b, Complex __c) {                                    \
    return hipCadd##f(hipCmul##f(__a, __b), __c);                                                                      \
  }                                                                                                                    \
  /* Scaling keeps the divisor's square within range. */                                                               \
  static __HIP_ANYWHERE Complex hipCdiv##f(Complex __a, Complex __b) {                                                 \
    T __size = fabs##f(__b.x) + fabs##f(__b.y);                                                                        \
    Complex __scaled = make_##T##2(__b.x / __size, -__b.y / __size), __product = hipCmul##f(__a, __scaled);            \
    T __divisor = __size * hipCsqabs##f(__scaled);                                                                     \
    return make_##T##2(__product.x / __divisor, __product.y / __divisor);                                              \
  }
__HIP_COMPLEX(hipFloatComplex, float, f)
__HIP_COMPLEX(hipDoubleComplex, double, )
#undef __HIP_COMPLEX

static __HIP_ANYWHERE hipComplex make_hipComplex(float __re, float __im) {
  return make_float2(__re, __im);
}
static __HIP_ANYWHERE hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex __z) { return make_float2(__z.x, __z.y); }
static __HIP_ANYWHERE hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex __z) { return make_double2(__z.x, __z.y); }
