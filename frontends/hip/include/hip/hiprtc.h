// Compiling at run time is left out. Many sources include this header without using it, so it is
// here, and a call of hiprtc fails to build.
#pragma once

#include <hip/hip_runtime_api.h>
