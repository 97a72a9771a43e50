// The cases are one translation unit, since most of a build's time is the same for any source.
#include "../common/check.h"
#include "helpers.h"

#include "devices.h"
#include "graphs.h"
#include "kernels.h"
#include "memory.h"
#include "streams.h"

// It checks nothing itself, and so is not listed as the others are.
static Case lister("list_devices", [] {
  hipDeviceProp_t device;
  for (int i = 0; hipGetDeviceProperties(&device, i) == hipSuccess; i++) puts(device.gcnArchName);
});
