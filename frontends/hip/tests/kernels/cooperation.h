// What threads do together.
#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

template <class T> __device__ void update_all(T *out) {
  T id = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(out, id), atomicSub(out + 1, id), atomicMax(out + 2, id - 3), atomicMin(out + 3, 3 - id);
  atomicAdd_system(out + 4, atomicExch(out + 5, id)), atomicAdd(out + 6, atomicCAS(out + 7, T(0), T(9)) == 0);
}

template <class T> void check_updates() {
  auto got = launch<T>(2, 50, 8, [] __device__(T *out) { update_all(out); });
  // Each number but the last was exchanged for another.
  got[4] += got[5], got[5] = 0;
  HOLDS(got == std::vector<T>{4950, -4950, 96, -96, 4950, 0, 1, 9});
}

CASE(atomics) {
  check_updates<int>(), check_updates<long long>(), check_updates<float>(), check_updates<double>();
  auto got = launch<unsigned>(1, 30, 6, [] __device__(unsigned *out) {
    __shared__ unsigned bits;
    bits = ~0u;
    __syncthreads();
    atomicInc(out, 6), atomicDec(out + 1, 6), atomicOr(out + 2, 1u << threadIdx.x), atomicXor(out + 3, threadIdx.x);
    atomicAnd_block(&bits, ~(1u << threadIdx.x));
    __threadfence_block(), __threadfence(), __threadfence_system();
    out[4] = __syncthreads_count(threadIdx.x % 3 == 0) + 100 * __syncthreads_or(threadIdx.x == 7) +
             1000 * __syncthreads_and(threadIdx.x != 7);
    out[5] = bits;
  });
  HOLDS(got == std::vector<unsigned>{2, 5, 0x3fffffff, 1, 110, 0xc0000000});
}

CASE(warps) {
  const int n = lanes();
  auto got = launch<long long>(1, n, 9 * n, [] __device__(long long *out) {
    int lane = threadIdx.x;
    out += 9 * lane;
    out[0] = __shfl(lane + 0.5, 2) * 2, out[1] = __shfl_up(lane, 1, 4);
    out[2] = __shfl_down_sync(~0ull, make_longlong2(0, (1ll << 40) + lane), 2).y;
    out[3] = __shfl_xor(lane, 4, 4), out[4] = __match_any(lane / 2);
    out[5] = __reduce_min_sync(~0ull, lane - 3), out[6] = __any(lane == 1) + 2 * __all(lane != 1);
    if (lane % 2) out[7] = __ballot(lane < 6), out[8] = __popcll(__activemask());
  });
  for (int lane = 0; lane < n; ++lane) {
    const long long *own = &got[9 * lane];
    SAME(own[0], 5), SAME(own[1], lane % 4 ? lane - 1 : lane);
    SAME(own[2], (1ll << 40) + (lane + 2 < n ? lane + 2 : lane));
    SAME(own[3], lane & ~4), SAME(own[4], (long long)(3ull << (lane & ~1))), SAME(own[5], -3), SAME(own[6], 1);
    SAME(own[7], lane % 2 * 0b101010), SAME(own[8], lane % 2 * n / 2);
  }
}

CASE(lanes_share_volatile_memory_beyond_vulkan) {
  auto got = launch<int>(1, 64, 2, [] __device__(int *out) {
    __shared__ volatile int sums[64], is_done;
    int own = threadIdx.x;
    sums[own] = own, is_done = 0;
    __syncthreads();
    if (own < 32)
      for (int step = 32; step; step /= 2) sums[own] += sums[own + step];
    if (own == 0) out[0] = sums[0], is_done = 1;
    UNLESS_ON_VULKAN(if (own == 63) { while (!is_done) {} out[1] = sums[0]; })
  });
  SAME(got[0], 63 * 64 / 2), SAME(got[1], got[0]);
}

CASE(groups) {
  auto got = launch<int>(1, dim3(16, 4), 7 * 64, [] __device__(int *out) {
    cg::thread_block block = cg::this_thread_block();
    int rank = block.thread_rank();
    out += 7 * rank;
    cg::thread_block_tile<4> tile = cg::tiled_partition<4>(block);
    out[0] = cg::reduce(tile, rank, cg::plus<int>()), out[1] = tile.ballot(rank % 4 > 1);
    out[2] = tile.meta_group_rank() * 100 + tile.meta_group_size();
    cg::thread_group pair = cg::tiled_partition(tile, 2), all = block;
    pair.sync(), all.sync();
    out[3] = pair.thread_rank() + 10 * pair.size() + 100 * all.size();
    cg::coalesced_group odd = cg::binary_partition(tile, rank % 2);
    out[4] = odd.shfl(rank, 1), out[5] = odd.ballot(rank % 4 > 1);
    if (rank % 4 == 1) out[6] = cg::coalesced_threads().size() * 4 == warpSize;
  });
  for (int rank = 0; rank < 64; ++rank) {
    const int *own = &got[7 * rank];
    SAME(own[0], rank / 4 * 16 + 6), SAME(own[1], 0b1100), SAME(own[2], rank / 4 * 100 + 16);
    SAME(own[3], rank % 2 + 6420), SAME(own[4], rank | 2), SAME(own[5], 0b10), SAME(own[6], rank % 4 == 1);
  }
}

__global__ void pass_on(int *values) {
  cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < 3; ++round) {
    int next = values[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = next + blockIdx.x;
    grid.sync();
  }
}

CASE(grid_beyond_vulkan) {
  int units;
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  const int blocks = std::min(units, 2);
  Buffer<int> values(8 * blocks);
  void *arguments[] = {&values.data};
  OK(hipLaunchCooperativeKernel(pass_on, blocks, 8, arguments, 0, 0));
  auto got = values.read();
  for (int i = 0; i < 8 * blocks; ++i) SAME(got[i], blocks == 1 ? 0 : 1 + i / 8);
}
