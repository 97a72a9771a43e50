/* What apps.cpp computes, as one would write it for a CPU with OpenMP. */

#include <float.h>
#include <math.h>
#include <string.h>

#define IN(type) const type *restrict
#define OUT(type) type *restrict

static inline int min(int a, int b) { return a < b ? a : b; }
static inline int max(int a, int b) { return a > b ? a : b; }

/* Runs BODY(x, west, east) along a row, with the two ends apart so that the rest is vectorised. */
#define ALONG_ROW(length, BODY)                                                                    \
  do {                                                                                             \
    BODY(0, 0, 1);                                                                                 \
    _Pragma("omp simd") for (int x = 1; x < (length) - 1; x++) BODY(x, x - 1, x + 1);              \
    BODY((length) - 1, (length) - 2, (length) - 1);                                                \
  } while (0)

void hotspot(IN(float) power, IN(float) src, OUT(float) dst, int cols, int rows, float step,
             float rx, float ry, float rz) {
#pragma omp parallel for firstprivate(cols, step, rx, ry, rz)
  for (int y = 0; y < rows; y++) {
    const float *t = src + y * cols, *p = power + y * cols;
    const float *n = src + max(y - 1, 0) * cols, *s = src + min(y + 1, rows - 1) * cols;
    float *out = dst + y * cols;
#define CELL(x, w, e)                                                                              \
  out[x] = t[x] + step * (p[x] + (s[x] + n[x] - 2 * t[x]) * ry + (t[e] + t[w] - 2 * t[x]) * rx +   \
                          (1.5f - t[x]) * rz)
    ALONG_ROW(cols, CELL);
#undef CELL
  }
}

static inline float diffusion(float center, float n, float s, float w, float e, float q0) {
  float g2 = (n * n + s * s + w * w + e * e) / (center * center), l = (n + s + w + e) / center;
  float den = 1 + 0.25f * l, q = (0.5f * g2 - l * l / 16) / (den * den);
  float c = 1 / (1 + (q - q0) / (q0 * (1 + q0)));
  return c < 0 ? 0 : c > 1 ? 1 : c;
}

void srad(IN(float) image, OUT(float) dN, OUT(float) dS, OUT(float) dW, OUT(float) dE,
          OUT(float) coefficient, int rows, int cols, float q0) {
#pragma omp parallel for firstprivate(cols, q0)
  for (int y = 0; y < rows; y++) {
    const float *row = image + y * cols;
    const float *above = image + max(y - 1, 0) * cols, *below = image + min(y + 1, rows - 1) * cols;
#define CELL(x, west, east)                                                                        \
  do {                                                                                             \
    int i = y * cols + x;                                                                          \
    float c = row[x], n = above[x] - c, s = below[x] - c, w = row[west] - c, e = row[east] - c;    \
    dN[i] = n, dS[i] = s, dW[i] = w, dE[i] = e;                                                    \
    coefficient[i] = diffusion(c, n, s, w, e, q0);                                                 \
  } while (0)
    ALONG_ROW(cols, CELL);
#undef CELL
  }
}

void pathfinder(IN(int) wall, IN(int) src, OUT(int) dst, int cols, int steps) {
  static int rows[2][200000];
#pragma omp parallel firstprivate(cols)
  for (int i = 0; i < steps; i++) {
    const int *from = i == 0 ? src : rows[i % 2], *cost = wall + i * cols;
    int *to = i == steps - 1 ? dst : rows[(i + 1) % 2];
#pragma omp master
    {
      to[0] = min(from[0], from[1]) + cost[0];
      to[cols - 1] = min(from[cols - 2], from[cols - 1]) + cost[cols - 1];
    }
#pragma omp for
    for (int start = 1; start < cols - 1; start += 2048)
      for (int x = start, end = min(start + 2048, cols - 1); x < end; x++)
        to[x] = min(min(from[x - 1], from[x]), from[x + 1]) + cost[x];
  }
}

void needleman_wunsch(IN(int) similarity, OUT(int) scores, int pairs, int penalty) {
#pragma omp parallel for firstprivate(penalty)
  for (int pair = 0; pair < pairs; pair++) {
    int above[33];
    for (int x = 0; x <= 32; x++)
      above[x] = -x * penalty;
    for (int y = 0; y < 32; y++) {
      int diagonal = -y * penalty, left = diagonal - penalty, at = (pair * 32 + y) * 32;
      for (int x = 0; x < 32; x++) {
        left = max(diagonal + similarity[at + x], max(left, above[x + 1]) - penalty);
        diagonal = above[x + 1];
        scores[at + x] = above[x + 1] = left;
      }
    }
  }
}

void lud_internal(float *m, int dim, int offset) {
#pragma omp parallel for
  for (int row = offset + 16; row < dim; row += 16)
    for (int col = offset + 16; col < dim; col += 16) {
      float top[16][16];
      for (int i = 0; i < 16; i++)
        memcpy(top[i], m + (offset + i) * dim + col, sizeof top[i]);
      for (int y = row; y < row + 16; y++) {
        float sums[16] = {0};
        for (int i = 0; i < 16; i++)
#pragma omp simd
          for (int x = 0; x < 16; x++)
            sums[x] += m[y * dim + offset + i] * top[i][x];
#pragma omp simd
        for (int x = 0; x < 16; x++)
          m[y * dim + col + x] -= sums[x];
      }
    }
}

/* The number of points is a multiple of 256. */
void kmeans(IN(float) features, IN(float) clusters, OUT(int) membership, int points,
            int cluster_count, int feature_count) {
#pragma omp parallel for
  for (int start = 0; start < points; start += 256) {
    float least[256];
    int *nearest = membership + start;
    for (int i = 0; i < 256; i++)
      least[i] = FLT_MAX;
    for (int c = 0; c < cluster_count; c++) {
      float distance[256] = {0};
      for (int f = 0; f < feature_count; f++) {
        const float *values = features + f * points + start, center = clusters[c * feature_count + f];
        for (int i = 0; i < 256; i++)
          distance[i] += (values[i] - center) * (values[i] - center);
      }
      for (int i = 0; i < 256; i++) {
        nearest[i] = distance[i] < least[i] ? c : nearest[i];
        least[i] = distance[i] < least[i] ? distance[i] : least[i];
      }
    }
  }
}

void bfs_step(IN(int) starts, IN(int) edges, IN(int) frontier, IN(int) visited, OUT(int) next,
              OUT(int) cost, int nodes, int level) {
#pragma omp parallel for firstprivate(level)
  for (int node = 0; node < nodes; node++)
    if (frontier[node])
      for (int i = starts[node], end = starts[node + 1]; i < end; i++) {
        int neighbor = edges[i];
        if (!visited[neighbor])
          cost[neighbor] = level + 1, next[neighbor] = 1;
      }
}

void layer_forward(IN(float) input, IN(float) weights, OUT(float) partial, int in, int hidden) {
#pragma omp parallel for
  for (int block = 0; block < in / 16; block++) {
    float sums[16] = {0};
    for (int i = 16 * block + 1; i <= 16 * block + 16; i++)
      for (int x = 0; x < 16; x++)
        sums[x] += weights[(hidden + 1) * i + x + 1] * input[i];
    memcpy(partial + block * hidden, sums, sizeof sums);
  }
}

void nearest_neighbor(IN(float) records, OUT(float) distances, int count, float lat, float lng) {
#pragma omp parallel for simd firstprivate(lat, lng)
  for (int i = 0; i < count; i++) {
    float north = lat - records[2 * i], east = lng - records[2 * i + 1];
    distances[i] = sqrtf(north * north + east * east);
  }
}

void spmv(IN(int) starts, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y, int rows) {
#pragma omp parallel for
  for (int row = 0; row < rows; row++) {
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++)
      sum += values[i] * x[columns[i]];
    y[row] = sum;
  }
}

void nbody(IN(float) bodies, OUT(float) accelerations, int count, float softening) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) {
    float x = 0, y = 0, z = 0;
    const float *self = bodies + 4 * i;
#pragma omp simd reduction(+ : x, y, z)
    for (int j = 0; j < count; j++) {
      const float *other = bodies + 4 * j;
      float dx = other[0] - self[0], dy = other[1] - self[1], dz = other[2] - self[2];
      float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + softening);
      float strength = other[3] * inverse * inverse * inverse;
      x += dx * strength, y += dy * strength, z += dz * strength;
    }
    memcpy(accelerations + 4 * i, (float[]){x, y, z, 0}, 4 * sizeof(float));
  }
}

/* (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), and clang vectorises expf. */
void gelu(OUT(float) out, IN(float) in, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) {
    float x = in[i];
    out[i] = x / (1 + expf(-2 * 0.7978846f * (x + 0.044715f * x * x * x)));
  }
}

void encoder(OUT(float) out, IN(int) tokens, IN(float) wte, IN(float) wpe, int B, int T, int C) {
#pragma omp parallel for
  for (int bt = 0; bt < B * T; bt++) {
    const float *token = wte + tokens[bt] * C, *position = wpe + bt % T * C;
    for (int c = 0; c < C; c++)
      out[bt * C + c] = token[c] + position[c];
  }
}

void permute(OUT(float) q, OUT(float) k, OUT(float) v, IN(float) in, int B, int N, int NH, int d) {
#pragma omp parallel for collapse(2)
  for (int b = 0; b < B; b++)
    for (int head = 0; head < NH; head++)
      for (int n = 0; n < N; n++) {
        const float *from = in + ((b * N + n) * 3 * NH + head) * d;
        int to = ((b * NH + head) * N + n) * d;
#pragma omp simd
        for (int i = 0; i < d; i++)
          q[to + i] = from[i], k[to + i] = from[NH * d + i], v[to + i] = from[2 * NH * d + i];
      }
}

void layernorm(OUT(float) out, OUT(float) mean, OUT(float) rstd, IN(float) in, IN(float) weight,
               IN(float) bias, int N, int C) {
#pragma omp parallel for
  for (int row = 0; row < N; row++) {
    const float *x = in + row * C;
    float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < C; i++)
      sum += x[i];
    float m = mean[row] = sum / C;
#pragma omp simd reduction(+ : squares)
    for (int i = 0; i < C; i++)
      squares += (x[i] - m) * (x[i] - m);
    float s = rstd[row] = 1 / sqrtf(squares / C + 1e-5f);
#pragma omp simd
    for (int i = 0; i < C; i++)
      out[row * C + i] = s * (x[i] - m) * weight[i] + bias[i];
  }
}

void softmax(OUT(float) out, IN(float) in, int N, int C) {
#pragma omp parallel for
  for (int row = 0; row < N; row++) {
    const float *x = in + row * C;
    float *y = out + row * C, most = -FLT_MAX, sum = 0;
#pragma omp simd reduction(max : most)
    for (int i = 0; i < C; i++)
      most = fmaxf(most, x[i]);
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < C; i++)
      sum += y[i] = expf(x[i] - most);
    for (int i = 0; i < C; i++)
      y[i] /= sum;
  }
}

void adamw(OUT(float) params, IN(float) grads, OUT(float) ms, OUT(float) vs, int n, float rate,
           float beta1, float beta2, float correction1, float correction2, float eps, float decay) {
#pragma omp parallel for simd firstprivate(rate, beta1, beta2, correction1, correction2, eps, decay)
  for (int i = 0; i < n; i++) {
    float grad = grads[i];
    float m = ms[i] = beta1 * ms[i] + (1 - beta1) * grad;
    float v = vs[i] = beta2 * vs[i] + (1 - beta2) * grad * grad;
    params[i] -= rate * (m / correction1 / (sqrtf(v / correction2) + eps) + decay * params[i]);
  }
}

/* The number of columns is a multiple of 256. */
void bias_gradient(OUT(float) dbias, IN(float) dout, int rows, int OC) {
#pragma omp parallel for
  for (int start = 0; start < OC; start += 256) {
    float sums[256] = {0};
    for (int row = 0; row < rows; row++)
      for (int i = 0; i < 256; i++)
        sums[i] += dout[row * OC + start + i];
    for (int i = 0; i < 256; i++)
      dbias[start + i] += sums[i];
  }
}

void block_reduce(IN(int) in, OUT(int) sums, int n) {
#pragma omp parallel for
  for (int block = 0; block < n / 2048; block++) {
    int sum = 0;
    for (int i = 0; i < 2048; i++)
      sum += in[block * 2048 + i];
    sums[block] = sum;
  }
}

void block_scan(IN(int) in, OUT(int) out, int n) {
#pragma omp parallel for
  for (int start = 0; start < n; start += 1024)
    for (int i = start, sum = 0; i < start + 1024; i++) {
      int item = in[i];
      out[i] = sum;
      sum += item;
    }
}

void histogram(IN(unsigned) values, OUT(unsigned) bins, int n) {
#pragma omp parallel for reduction(+ : bins[ : 256])
  for (int i = 0; i < n; i++)
    bins[values[i] >> 24]++;
}

/* The same network, without branches. */
void bitonic_sort(IN(unsigned) in, OUT(unsigned) out, int n) {
#pragma omp parallel for
  for (int start = 0; start < n; start += 512) {
    unsigned *keys = memcpy(out + start, in + start, 512 * sizeof *in);
    for (int size = 2; size <= 512; size *= 2)
      for (int stride = size / 2; stride > 0; stride /= 2)
        for (int at = 0; at < 512; at += 2 * stride) {
          unsigned *restrict low = keys + at + (at & size ? stride : 0);
          unsigned *restrict high = keys + at + (at & size ? 0 : stride);
          for (int i = 0; i < stride; i++) {
            unsigned a = low[i], b = high[i];
            low[i] = a < b ? a : b, high[i] = a < b ? b : a;
          }
        }
  }
}

void dot_product(IN(float) a, IN(float) b, OUT(float) result, int n) {
  float sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += a[i] * b[i];
  *result += sum;
}
