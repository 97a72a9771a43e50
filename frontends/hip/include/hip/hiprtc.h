// Compiling at run time is left out. These are here for sources that also have a way without it,
// and each one fails.
#pragma once

#include <hip/hip_runtime_api.h>

typedef enum hiprtcResult {
  HIPRTC_SUCCESS = 0, HIPRTC_ERROR_COMPILATION = 6, HIPRTC_ERROR_INTERNAL_ERROR = 11
} hiprtcResult;
typedef struct _hiprtcProgram *hiprtcProgram;

static inline const char *hiprtcGetErrorString(hiprtcResult result) {
  return result == HIPRTC_SUCCESS ? "HIPRTC_SUCCESS" : "hiprtc is not supported; use `offload hipcc --genco`";
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define __HIPRTC_FAILS(name, ...)                                                                                      \
  static inline hiprtcResult name(__VA_ARGS__) { return HIPRTC_ERROR_INTERNAL_ERROR; }

__HIPRTC_FAILS(hiprtcCreateProgram, hiprtcProgram *program, const char *source, const char *name, int count,
               const char *const *headers, const char *const *names)
__HIPRTC_FAILS(hiprtcDestroyProgram, hiprtcProgram *program)
__HIPRTC_FAILS(hiprtcCompileProgram, hiprtcProgram program, int count, const char *const *options)
__HIPRTC_FAILS(hiprtcAddNameExpression, hiprtcProgram program, const char *expression)
__HIPRTC_FAILS(hiprtcGetLoweredName, hiprtcProgram program, const char *expression, const char **name)
__HIPRTC_FAILS(hiprtcGetProgramLogSize, hiprtcProgram program, size_t *size)
__HIPRTC_FAILS(hiprtcGetProgramLog, hiprtcProgram program, char *log)
__HIPRTC_FAILS(hiprtcGetCodeSize, hiprtcProgram program, size_t *size)
__HIPRTC_FAILS(hiprtcGetCode, hiprtcProgram program, char *code)

#undef __HIPRTC_FAILS
#pragma GCC diagnostic pop
