// The source of manifest1.spv, which `offload cc` of release 0.1.0 built. Never build that anew: it
// shows that images with a manifest of version 1 still run.
#include <assert.h>
#include <gpuintrin.h>

uint32_t factor = 3, offset;
[[clang::loader_uninitialized]] static __gpu_local uint32_t tile[4];

__attribute__((constructor)) static void start(void) { offset = factor + 1; }

// With the three hidden ones, its parameters fill 128 bytes of push constants.
struct Padding {
  uint32_t words[24];
};

__gpu_kernel void reverse(uint32_t *data, struct Padding padding) {
  uint32_t i = __gpu_thread_id(0);
  assert(padding.words[23]);
  tile[i] = data[i];
  __gpu_sync_threads();
  data[i] = factor * tile[3 - i] + offset;
}
