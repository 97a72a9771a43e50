// Launches, variables and C++ in device code.
#include <array>
#include <complex>

CASE(built_in_variables) {
  auto got = launch<unsigned>(dim3(2, 3, 2), dim3(4, 2, 3), 12 * 24, [] __device__(unsigned *out) {
    dim3 at = threadIdx;
    uint3 block = blockIdx;
    unsigned item = (at.z * blockDim.y + hipThreadIdx_y) * blockDim.x + at.x;
    unsigned group = (block.z * gridDim.y + block.y) * hipGridDim_x + block.x;
    out[group * 24 + item] = (group * 24 + item) * 1000 + warpSize * 10 + blockDim.z + gridDim.z;
  });
  for (unsigned i = 0; i < got.size(); ++i) SAME(got[i], i * 1000 + lanes() * 10 + 5);
}

struct Nothing {};
struct Mixed {
  char tag;
  double value;
  short more[3];
};
struct Counted {
  int value;
  Counted(int value) : value(value) {}
  __host__ __device__ Counted(const Counted &other) : value(other.value) {}
  __host__ __device__ ~Counted() {}
};

namespace {
template <class T, int factor>
__global__ void take(bool flag, Nothing, Mixed mixed, char small, float4 vector, Counted counted, T *out) {
  *out = factor * (flag + mixed.tag + mixed.value + mixed.more[2] + small + vector.w + counted.value);
}
} // namespace

CASE(parameters) {
  Buffer<double> out(2);
  Mixed mixed{2, 0.25, {0, 0, 40}};
  take<double, 1><<<1, 1>>>(true, {}, mixed, -8, make_float4(0, 0, 0, 500), 6000, out.data);
  hipLaunchKernelGGL(HIP_KERNEL_NAME(take<double, 2>), dim3(1), dim3(1), 0, 0, false, Nothing(), mixed, 0,
                     float4(1.0f), Counted(0), out.data + 1);
  SAME(out.read()[0], 6535.25);
  SAME(out.read()[1], 86.5);
}

__constant__ int table[3] = {1, 2, 3};
static __device__ long total = 100;
__managed__ int meeting[2] = {7, 8};
template <class T> __device__ T each_type = 5;

static __global__ void use_variables() { total += table[0] + table[2] + meeting[0] + each_type<short>, meeting[1] *= 2; }

CASE(variables) {
  int thirty = 30;
  short four = 4;
  long got;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(table), &thirty, sizeof thirty, 2 * sizeof(int)));
  OK(hipMemcpyToSymbol(HIP_SYMBOL(each_type<short>), &four, sizeof four));
  meeting[0] += 1000;
  use_variables<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&got, HIP_SYMBOL(total), sizeof got));
  OK(hipDeviceSynchronize());
  SAME(got, 1142);
  SAME(meeting[1], 16);
}

extern "C" __global__ void __launch_bounds__(64) reverse_twice(double *out) {
  __shared__ char fixed[65];
  extern __shared__ char bytes[];
  double *rest = (double *)bytes;
  fixed[threadIdx.x] = threadIdx.x, rest[threadIdx.x] = threadIdx.x / 2.0;
  __syncthreads();
  out[threadIdx.x] = fixed[63 - threadIdx.x] * 100 + rest[63 - threadIdx.x];
}

CASE(shared_memory_and_launch_bounds) {
  Buffer<double> out(64);
  reverse_twice<<<1, 64, 64 * sizeof(double)>>>(out.data);
  auto got = out.read();
  for (int i = 0; i < 64; ++i) SAME(got[i], (63 - i) * 100.5);
  reverse_twice<<<1, 65, 65 * sizeof(double)>>>(out.data);
  HOLDS(hipGetLastError() != hipSuccess);
}

CASE(the_cxx_library) {
  auto got = launch<float>(1, 1, 5, [offset = 2.5f] __device__(float *out) {
    std::array<int, 3> values{opaque(4), 9, 1};
    out[0] = std::min(values[0], values[2]) + *std::max_element(values.begin(), values.end()) + offset;
    out[1] = std::sqrt(opaque(16.0f)) + std::abs(opaque(-3l)) + std::fmod(opaque(1e10f), 7.0f) + std::lround(opaque(2.5f));
    out[2] = (std::complex<float>(opaque(1), 2) * std::complex<float>(3, 4)).imag();
    out[3] = min(opaque(3), 5u) + max(opaque(1.5f), 2) + min(opaque(7ul), warpSize);
    memcpy(&out[4], &out[0], sizeof(float));
  });
  HOLDS(got == std::vector<float>{12.5, 14, 10, 12, 12.5});
}

CASE(heap) {
  auto got = launch<int>(2, 32, 64, [] __device__(int *out) {
    int id = blockIdx.x * 32 + threadIdx.x, count = id + 1;
    // The second round gets what the first has freed.
    for (int round = 0; round < 2; ++round) {
      int *numbers = new int[count];
      for (int i = 0; i < count; ++i) numbers[i] = id;
      __syncthreads();
      for (int i = 0; i < count; ++i) out[id] += numbers[opaque(i)];
      delete[] numbers;
    }
  });
  for (int id = 0; id < 64; ++id) SAME(got[id], 2 * id * (id + 1));
}

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int corners() const { return 0; }
};
struct Square : Shape {
  __device__ int corners() const override { return 4; }
};

CASE(calls_and_clocks_beyond_vulkan) {
  auto got = launch<int>(1, 1, 2, [] __device__(int *out) {
    UNLESS_ON_VULKAN(
        long long start = clock64(), wall_start = wall_clock64();
        Shape *shape = opaque(1) ? new Square : new Shape;
        out[0] = shape->corners();
        delete shape;
        while (clock64() == start || wall_clock64() == wall_start) {}
        out[1] = clock64() > start && wall_clock64() > wall_start;)
  });
  HOLDS(got == std::vector<int>{4, 1});
}

__global__ void report(int limit) {
  if (threadIdx.x == 1) printf("%s %d %.2f %lld\n", "thread", threadIdx.x, 0.5f, 1ll << 40);
  assert(threadIdx.x < limit);
}

CASE(print_and_assert) {
  report<<<1, 2>>>(2);
  OK(hipDeviceSynchronize());
  report<<<1, 1>>>(0);
  HOLDS(hipDeviceSynchronize() == hipErrorAssert);
}
