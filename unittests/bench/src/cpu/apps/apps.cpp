// Kernels of the kinds in Rodinia, llm.c and CUB, written for a GPU. loops.c has each as loops.

#include <float.h>
#include <gpuintrin.h>
#include <math.h>

#define KERNEL extern "C" __gpu_kernel void
#define SHARED(declaration) static __gpu_local declaration __attribute__((loader_uninitialized))

struct alignas(16) float4 {
  float x, y, z, w;
};

static float4 operator+(const float4 &a, const float4 &b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }
static int global_x() { return __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0); }

static float shuffle(float x, int lane) { return __gpu_shuffle_idx_f32(0xffffffff, lane, x, 32); }
static int shuffle(int x, int lane) { return __gpu_shuffle_idx_u32(0xffffffff, lane, x, 32); }

struct Sum {
  template <class T> T operator()(T a, T b) const { return a + b; }
};

struct Max {
  float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <class T, class Op> static T warp_reduce(T value, Op op) {
#pragma unroll
  for (int step = 16; step > 0; step /= 2)
    value = op(value, shuffle(value, __gpu_lane_id() ^ step));
  return value;
}

// Every work-item gets the result.
template <class T, class Op> static T group_reduce(T value, Op op, T identity) {
  SHARED(T partial[32]);
  int lane = __gpu_thread_id(0) % 32, warp = __gpu_thread_id(0) / 32;
  value = warp_reduce(value, op);
  if (lane == 0)
    partial[warp] = value;
  __gpu_sync_threads();
  value = lane < __gpu_num_threads(0) / 32 ? partial[lane] : identity;
  __gpu_sync_threads();
  return warp_reduce(value, op);
}

// ---- Simulations and graphs

KERNEL hotspot(const float *power, const float *src, float *dst, int cols, int rows, float step,
               float rx, float ry, float rz) {
  SHARED(float temp[16][16]);
  int tx = __gpu_thread_id(0), ty = __gpu_thread_id(1);
  int x = __gpu_block_id(0) * 14 + tx - 1, y = __gpu_block_id(1) * 14 + ty - 1;
  bool inside = x >= 0 && x < cols && y >= 0 && y < rows;
  if (inside)
    temp[ty][tx] = src[y * cols + x];
  __gpu_sync_threads();
  if (inside && tx >= 1 && tx <= 14 && ty >= 1 && ty <= 14) {
    int n = y == 0 ? ty : ty - 1, s = y == rows - 1 ? ty : ty + 1;
    int w = x == 0 ? tx : tx - 1, e = x == cols - 1 ? tx : tx + 1;
    float t = temp[ty][tx];
    dst[y * cols + x] = t + step * (power[y * cols + x] + (temp[s][tx] + temp[n][tx] - 2 * t) * ry +
                                    (temp[ty][e] + temp[ty][w] - 2 * t) * rx + (1.5f - t) * rz);
  }
}

KERNEL srad(const float *image, float *dN, float *dS, float *dW, float *dE, float *coefficient,
            int rows, int cols, float q0) {
  int idx = global_x();
  if (idx >= rows * cols)
    return;
  int row = idx / cols, col = idx % cols;
  float center = image[idx];
  float n = image[max(row - 1, 0) * cols + col] - center;
  float s = image[min(row + 1, rows - 1) * cols + col] - center;
  float w = image[row * cols + max(col - 1, 0)] - center;
  float e = image[row * cols + min(col + 1, cols - 1)] - center;
  float g2 = (n * n + s * s + w * w + e * e) / (center * center), l = (n + s + w + e) / center;
  float den = 1 + 0.25f * l, q = (0.5f * g2 - l * l / 16) / (den * den);
  float c = 1 / (1 + (q - q0) / (q0 * (1 + q0)));
  if (c < 0)
    c = 0;
  else if (c > 1)
    c = 1;
  dN[idx] = n;
  dS[idx] = s;
  dW[idx] = w;
  dE[idx] = e;
  coefficient[idx] = c;
}

KERNEL pathfinder(const int *wall, const int *src, int *dst, int cols, int steps) {
  SHARED(int previous[256]);
  SHARED(int result[256]);
  int tx = __gpu_thread_id(0);
  int x = (256 - 2 * steps) * __gpu_block_id(0) - steps + tx;
  bool valid = x >= 0 && x < cols, computed = false;
  int west = x == 0 ? tx : tx - 1, east = x == cols - 1 ? tx : tx + 1;
  if (valid)
    previous[tx] = src[x];
  __gpu_sync_threads();
  for (int i = 0; i < steps; i++) {
    computed = false;
    if (valid && tx >= i + 1 && tx <= 256 - i - 2) {
      computed = true;
      result[tx] = min(min(previous[west], previous[tx]), previous[east]) + wall[i * cols + x];
    }
    __gpu_sync_threads();
    if (i == steps - 1)
      break;
    if (computed)
      previous[tx] = result[tx];
    __gpu_sync_threads();
  }
  if (computed)
    dst[x] = result[tx];
}

KERNEL needleman_wunsch(const int *similarity, int *scores, int pairs, int penalty) {
  SHARED(int score[33][33]);
  SHARED(int reference[32][32]);
  int tx = __gpu_thread_id(0), base = __gpu_block_id(0) * 32 * 32;
  for (int y = 0; y < 32; y++)
    reference[y][tx] = similarity[base + y * 32 + tx];
  if (tx == 0)
    score[0][0] = 0;
  score[0][tx + 1] = score[tx + 1][0] = -(tx + 1) * penalty;
  __gpu_sync_threads();
  for (int diagonal = 0; diagonal < 63; diagonal++) {
    int x = tx + 1, y = diagonal - tx + 1;
    if (y >= 1 && y <= 32)
      score[y][x] = max(score[y - 1][x - 1] + reference[y - 1][x - 1],
                        max(score[y][x - 1], score[y - 1][x]) - penalty);
    __gpu_sync_threads();
  }
  for (int y = 0; y < 32; y++)
    scores[base + y * 32 + tx] = score[y + 1][tx + 1];
}

KERNEL lud_internal(float *m, int dim, int offset) {
  SHARED(float top[16][16]);
  SHARED(float left[16][16]);
  int tx = __gpu_thread_id(0), ty = __gpu_thread_id(1);
  int row = offset + (__gpu_block_id(1) + 1) * 16, col = offset + (__gpu_block_id(0) + 1) * 16;
  top[ty][tx] = m[(offset + ty) * dim + col + tx];
  left[ty][tx] = m[(row + ty) * dim + offset + tx];
  __gpu_sync_threads();
  float sum = 0;
  for (int i = 0; i < 16; i++)
    sum += left[ty][i] * top[i][tx];
  m[(row + ty) * dim + col + tx] -= sum;
}

KERNEL kmeans(const float *features, const float *clusters, int *membership, int points,
              int cluster_count, int feature_count) {
  int point = global_x();
  if (point < points) {
    int nearest = -1;
    float least = FLT_MAX;
    for (int c = 0; c < cluster_count; c++) {
      float distance = 0;
      for (int f = 0; f < feature_count; f++) {
        float difference = features[f * points + point] - clusters[c * feature_count + f];
        distance += difference * difference;
      }
      if (distance < least) {
        least = distance;
        nearest = c;
      }
    }
    membership[point] = nearest;
  }
}

KERNEL bfs_step(const int *starts, const int *edges, const int *frontier, const int *visited,
                int *next, int *cost, int nodes, int level) {
  int node = global_x();
  if (node < nodes && frontier[node]) {
    for (int i = starts[node]; i < starts[node + 1]; i++) {
      int neighbor = edges[i];
      if (!visited[neighbor]) {
        cost[neighbor] = level + 1;
        next[neighbor] = 1;
      }
    }
  }
}

KERNEL layer_forward(const float *input, const float *weights, float *partial, int in, int hidden) {
  SHARED(float node[16]);
  SHARED(float products[16][16]);
  int by = __gpu_block_id(1), tx = __gpu_thread_id(0), ty = __gpu_thread_id(1);
  if (tx == 0)
    node[ty] = input[16 * by + ty + 1];
  __gpu_sync_threads();
  products[ty][tx] = weights[(hidden + 1) * (16 * by + ty + 1) + tx + 1] * node[ty];
  __gpu_sync_threads();
  for (int power = 2; power <= 16; power *= 2) {
    if (ty % power == 0)
      products[ty][tx] += products[ty + power / 2][tx];
    __gpu_sync_threads();
  }
  if (tx == 0)
    partial[by * hidden + ty] = products[0][ty];
}

struct LatLong {
  float lat, lng;
};

KERNEL nearest_neighbor(const LatLong *records, float *distances, int count, float lat, float lng) {
  int id = __gpu_num_threads(0) * (__gpu_num_blocks(0) * __gpu_block_id(1) + __gpu_block_id(0)) +
           __gpu_thread_id(0);
  if (id < count) {
    const LatLong *it = records + id;
    distances[id] = sqrtf((lat - it->lat) * (lat - it->lat) + (lng - it->lng) * (lng - it->lng));
  }
}

KERNEL spmv(const int *starts, const int *columns, const float *values, const float *x, float *y,
            int rows) {
  int row = global_x();
  if (row < rows) {
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++)
      sum += values[i] * x[columns[i]];
    y[row] = sum;
  }
}

static float4 attract(float4 self, float4 other, float4 sum, float softening) {
  float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
  float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + softening);
  float strength = other.w * inverse * inverse * inverse;
  return {sum.x + dx * strength, sum.y + dy * strength, sum.z + dz * strength, 0};
}

KERNEL nbody(const float4 *bodies, float4 *accelerations, int count, float softening) {
  SHARED(float4 tile[256]);
  int tx = __gpu_thread_id(0), i = global_x();
  float4 self = bodies[i], sum = {0, 0, 0, 0};
  for (int start = 0; start < count; start += 256) {
    tile[tx] = bodies[start + tx];
    __gpu_sync_threads();
#pragma unroll 8
    for (int j = 0; j < 256; j++)
      sum = attract(self, tile[j], sum, softening);
    __gpu_sync_threads();
  }
  accelerations[i] = sum;
}

// ---- The layers of a transformer

KERNEL gelu(float *out, const float *in, int n) {
  int i = global_x();
  if (i < n) {
    float x = in[i];
    out[i] = 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
  }
}

KERNEL encoder(float4 *out, const int *tokens, const float4 *wte, const float4 *wpe, int B, int T,
               int C) {
  int C4 = C / 4, idx = global_x();
  if (idx < B * T * C4) {
    int bt = idx / C4, b = bt / T, t = bt % T, c4 = idx % C4;
    out[b * T * C4 + t * C4 + c4] = wte[tokens[b * T + t] * C4 + c4] + wpe[t * C4 + c4];
  }
}

// From (B, N, 3, NH, d) to three of (B, NH, N, d).
KERNEL permute(float *q, float *k, float *v, const float *in, int B, int N, int NH, int d) {
  int idx = global_x();
  if (idx < B * NH * N * d) {
    int b = idx / (NH * N * d), rest = idx % (NH * N * d);
    int head = rest / (N * d);
    rest = rest % (N * d);
    int n = rest / d, i = rest % d;
    int from = b * N * 3 * NH * d + n * 3 * NH * d + head * d + i;
    q[idx] = in[from];
    k[idx] = in[from + NH * d];
    v[idx] = in[from + 2 * NH * d];
  }
}

KERNEL layernorm(float *__restrict__ out, float *__restrict__ mean, float *__restrict__ rstd,
                 const float *__restrict__ in, const float *__restrict__ weight,
                 const float *__restrict__ bias, int N, int C) {
  int lane = __gpu_thread_id(0) % 32, warp = __gpu_thread_id(0) / 32;
  int row = __gpu_block_id(0) * (__gpu_num_threads(0) / 32) + warp;
  if (row >= N)
    return;
  const float *x = in + row * C;
  float sum = 0;
  for (int i = lane; i < C; i += 32)
    sum += x[i];
  float m = warp_reduce(sum, Sum()) / C;
  sum = 0;
  for (int i = lane; i < C; i += 32)
    sum += (x[i] - m) * (x[i] - m);
  float s = 1 / sqrtf(warp_reduce(sum, Sum()) / C + 1e-5f);
  if (lane == 0) {
    mean[row] = m;
    rstd[row] = s;
  }
  for (int i = lane; i < C; i += 32)
    out[row * C + i] = s * (x[i] - m) * weight[i] + bias[i];
}

KERNEL softmax(float *out, const float *in, int N, int C) {
  int tid = __gpu_thread_id(0);
  const float *x = in + __gpu_block_id(0) * C;
  float *y = out + __gpu_block_id(0) * C;
  float most = -FLT_MAX;
  for (int i = tid; i < C; i += __gpu_num_threads(0))
    most = fmaxf(most, x[i]);
  most = group_reduce(most, Max(), -FLT_MAX);
  float sum = 0;
  for (int i = tid; i < C; i += __gpu_num_threads(0)) {
    float e = expf(x[i] - most);
    y[i] = e;
    sum += e;
  }
  sum = group_reduce(sum, Sum(), 0.0f);
  for (int i = tid; i < C; i += __gpu_num_threads(0))
    y[i] /= sum;
}

KERNEL adamw(float *params, const float *grads, float *ms, float *vs, int n, float rate,
             float beta1, float beta2, float correction1, float correction2, float eps,
             float decay) {
  int i = global_x();
  if (i >= n)
    return;
  float grad = grads[i];
  float m = beta1 * ms[i] + (1 - beta1) * grad, v = beta2 * vs[i] + (1 - beta2) * grad * grad;
  ms[i] = m;
  vs[i] = v;
  params[i] -= rate * (m / correction1 / (sqrtf(v / correction2) + eps) + decay * params[i]);
}

// A group sums 32 columns, and its warps share the rows.
KERNEL bias_gradient(float *dbias, const float *dout, int rows, int OC) {
  SHARED(float partial[512]);
  int lane = __gpu_thread_id(0) % 32, warp = __gpu_thread_id(0) / 32;
  int warps = __gpu_num_threads(0) / 32, column = __gpu_block_id(0) * 32 + lane;
  float sum = 0;
  for (int row = warp; row < rows; row += warps)
    sum += dout[row * OC + column];
  partial[warp * 32 + lane] = sum;
  __gpu_sync_threads();
  if (warp == 0) {
    sum = 0;
    for (int i = 0; i < warps; i++)
      sum += partial[i * 32 + lane];
    dbias[column] += sum;
  }
}

// ---- Parallel primitives

template <class T, int THREADS> class BlockReduce {
public:
  struct Storage {
    T partial[THREADS / 32];
  };

  explicit BlockReduce(__gpu_local Storage &storage) : storage(storage), tid(__gpu_thread_id(0)) {}

  // Only work-item 0 gets the result.
  template <int ITEMS, class Op> T reduce(T (&items)[ITEMS], Op op) {
    T value = items[0];
#pragma unroll
    for (int i = 1; i < ITEMS; i++)
      value = op(value, items[i]);
    value = warp_reduce(value, op);
    if (tid % 32 == 0)
      storage.partial[tid / 32] = value;
    __gpu_sync_threads();
    if (tid == 0)
      for (int warp = 1; warp < THREADS / 32; warp++)
        value = op(value, storage.partial[warp]);
    return value;
  }

private:
  __gpu_local Storage &storage;
  int tid;
};

KERNEL block_reduce(const int *in, int *sums, int n) {
  using Reduce = BlockReduce<int, 256>;
  SHARED(Reduce::Storage storage);
  int items[8], base = __gpu_block_id(0) * 256 * 8 + __gpu_thread_id(0);
#pragma unroll
  for (int i = 0; i < 8; i++)
    items[i] = base + i * 256 < n ? in[base + i * 256] : 0;
  int sum = Reduce(storage).reduce(items, Sum());
  if (__gpu_thread_id(0) == 0)
    sums[__gpu_block_id(0)] = sum;
}

KERNEL block_scan(const int *in, int *out, int n) {
  SHARED(int totals[8]);
  int lane = __gpu_thread_id(0) % 32, warp = __gpu_thread_id(0) / 32, base = global_x() * 4;
  int items[4], own = 0;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    items[i] = base + i < n ? in[base + i] : 0;
    own += items[i];
  }
  int inclusive = own;
#pragma unroll
  for (int step = 1; step < 32; step *= 2) {
    int earlier = shuffle(inclusive, max(lane - step, 0));
    if (lane >= step)
      inclusive += earlier;
  }
  if (lane == 31)
    totals[warp] = inclusive;
  __gpu_sync_threads();
  int sum = inclusive - own;
  for (int i = 0; i < warp; i++)
    sum += totals[i];
#pragma unroll
  for (int i = 0; i < 4; i++) {
    if (base + i < n)
      out[base + i] = sum;
    sum += items[i];
  }
}

KERNEL histogram(const unsigned *values, unsigned *bins, int n) {
  SHARED(unsigned counts[256]);
  counts[__gpu_thread_id(0)] = 0;
  __gpu_sync_threads();
  for (int i = global_x(); i < n; i += __gpu_num_blocks(0) * __gpu_num_threads(0))
    __atomic_fetch_add(&counts[values[i] >> 24], 1, __ATOMIC_RELAXED);
  __gpu_sync_threads();
  __atomic_fetch_add(&bins[__gpu_thread_id(0)], counts[__gpu_thread_id(0)], __ATOMIC_RELAXED);
}

KERNEL bitonic_sort(const unsigned *in, unsigned *out, int n) {
  SHARED(unsigned keys[512]);
  int tid = __gpu_thread_id(0), base = __gpu_block_id(0) * 512;
  keys[tid] = in[base + tid];
  keys[tid + 256] = in[base + tid + 256];
  for (int size = 2; size <= 512; size *= 2) {
    bool ascending = (tid & (size / 2)) == 0;
    for (int stride = size / 2; stride > 0; stride /= 2) {
      __gpu_sync_threads();
      int at = 2 * tid - (tid & (stride - 1));
      unsigned a = keys[at], b = keys[at + stride];
      if ((a > b) == ascending) {
        keys[at] = b;
        keys[at + stride] = a;
      }
    }
  }
  __gpu_sync_threads();
  out[base + tid] = keys[tid];
  out[base + tid + 256] = keys[tid + 256];
}

KERNEL dot_product(const float *a, const float *b, float *result, int n) {
  float sum = 0;
  for (int i = global_x(); i < n; i += __gpu_num_blocks(0) * __gpu_num_threads(0))
    sum += a[i] * b[i];
  sum = group_reduce(sum, Sum(), 0.0f);
  if (__gpu_thread_id(0) == 0)
    __atomic_fetch_add(result, sum, __ATOMIC_RELAXED);
}
