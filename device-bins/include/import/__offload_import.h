/* What a module of LLVM IR may call by name. `offload cc` adds a wrapper for each function that a
 * module declares (see src/import/supply.rs). */

/* The user never sees this text. But a declaration that would lose part of a value is a mistake. */
#pragma clang diagnostic ignored "-Weverything"
#pragma clang diagnostic error "-Wimplicit-function-declaration"
#pragma clang diagnostic error "-Wint-conversion"
#pragma clang diagnostic error "-Wincompatible-function-pointer-types"
#pragma clang diagnostic error "-Wreturn-type"
#pragma clang diagnostic error "-Wshorten-64-to-32"
#pragma clang diagnostic error "-Wimplicit-int-conversion"
#pragma clang diagnostic error "-Wfloat-conversion"
#pragma clang diagnostic error "-Wimplicit-float-conversion"

#include <assert.h>
#include <gpuintrin.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef int (*__offload_printer)(const char *, ...);

/* glibc's name for what a failed assert calls. */
#if defined(__NVPTX__) || defined(__AMDGPU__) || defined(__SPIRV__)
#define __assert_fail(expression, file, line, function)                                            \
  __offload_assert_fail(__offload_assert_log(), __offload_assert_ticket(), expression, file, line, \
                        function)
#else
#include <stdlib.h>
#include <time.h>
#define __assert_fail __offload_fail
#endif

/* In C, clang packs the arguments at each call. A va_list here has the same layout. */
#ifdef __NVPTX__
int vprintf(const char *, __builtin_va_list);

static int __offload_import_printf(const char *__format, ...) {
  __builtin_va_list __arguments;
  __builtin_va_start(__arguments, __format);
  int __result = vprintf(__format, __arguments);
  __builtin_va_end(__arguments);
  return __result;
}
#define printf __offload_import_printf
#endif
