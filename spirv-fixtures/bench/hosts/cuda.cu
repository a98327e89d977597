// cuda FILE KERNEL GLOBAL LOCAL ARG...   As case.c, for this file's CUDA ports of the benchmark kernels.
// FILE is not read. compute-sanitizer runs this program, since it takes no OpenCL.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#define GLOBAL_ID(d) (blockIdx.d * blockDim.d + threadIdx.d)

__global__ void histogram(const unsigned *in, unsigned *bins, int per_item)
{
    __shared__ unsigned own[256];
    int l = threadIdx.x, base = blockIdx.x * 256 * per_item;
    own[l] = 0;
    __syncthreads();
    for (int k = 0; k < per_item; k++)
        atomicAdd(&own[in[base + k * 256 + l] * 0x9d2c5a6bu >> 24], 1);
    __syncthreads();
    atomicAdd(&bins[l], own[l]);
}

__global__ void mandelbrot(int *out, int size, int limit)
{
    int px = GLOBAL_ID(x), py = GLOBAL_ID(y);
    int cx = px * 12288 / size - 8192, cy = py * 12288 / size - 6144;
    int x = 0, y = 0, n = 0;
    for (; n < limit; n++) {
        int xx = x * x >> 12, yy = y * y >> 12;
        if (xx + yy > 16384)
            break;
        y = (x * y >> 11) + cy;
        x = xx - yy + cx;
    }
    out[py * size + px] = n;
}

__global__ void nbody(const float4 *body, float4 *accel, int n)
{
    extern __shared__ float4 tile[];
    int i = GLOBAL_ID(x), l = threadIdx.x, size = blockDim.x;
    float4 me = body[i], sum = {};
    for (int t = 0; t < n; t += size) {
        tile[l] = body[t + l];
        __syncthreads();
        for (int k = 0; k < size; k++) {
            float4 other = tile[k];
            float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
            float r2 = dx * dx + dy * dy + dz * dz + 1.0f;
            float inv = __int_as_float(0x5f400000 - (__float_as_int(r2) >> 1));
            inv *= 1.5f - 0.5f * r2 * inv * inv;
            float pull = other.w * inv * inv * inv;
            sum = {sum.x + dx * pull, sum.y + dy * pull, sum.z + dz * pull, 0.0f};
        }
        __syncthreads();
    }
    accel[i] = sum;
}

__global__ void reduce(const int *in, int *out)
{
    extern __shared__ int part[];
    int l = threadIdx.x;
    part[l] = in[GLOBAL_ID(x)];
    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        __syncthreads();
        if (l < s)
            part[l] += part[l + s];
    }
    if (l == 0)
        out[blockIdx.x] = part[0];
}

__global__ void scan(const int *in, int *out)
{
    __shared__ int t[256];
    int l = threadIdx.x;
    t[l] = in[GLOBAL_ID(x)];
    for (int d = 1; d < 256; d *= 2) {
        __syncthreads();
        int left = l >= d ? t[l - d] : 0;
        __syncthreads();
        t[l] += left;
    }
    out[GLOBAL_ID(x)] = t[l];
}

__global__ void sgemm(const float *a, const float *b, float *c, int n)
{
    constexpr int TILE = 16;
    __shared__ float ta[TILE][TILE], tb[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, col = GLOBAL_ID(x), row = GLOBAL_ID(y);
    float sum = 0.0f;
    for (int t = 0; t < n; t += TILE) {
        ta[y][x] = a[row * n + t + x];
        tb[y][x] = b[(t + y) * n + col];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += ta[y][k] * tb[k][x];
        __syncthreads();
    }
    c[row * n + col] = sum;
}

__global__ void spmv(const int *length, const int *offset, const float *value, const float *x, float *y, int n)
{
    int row = GLOBAL_ID(x), start = row * 16, end = start + length[row];
    float sum = 0.0f;
    for (int k = start; k < end; k++)
        sum += value[k] * x[(row + offset[k]) % n];
    y[row] = sum;
}

__constant__ int weight[5] = {1, 4, 6, 4, 1};

__global__ void blur5x5(const int *in, int *out, int w, int h)
{
    int x = GLOBAL_ID(x), y = GLOBAL_ID(y), sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) {
            int p = min(max(y + dy, 0), h - 1) * w + min(max(x + dx, 0), w - 1);
            sum += weight[dy + 2] * weight[dx + 2] * in[p];
        }
    out[y * w + x] = sum / 256;
}

#define NAMED(kernel) {#kernel, (const void *)kernel}
static const std::map<std::string, const void *> KERNELS = {
    NAMED(histogram), NAMED(mandelbrot), NAMED(nbody), NAMED(reduce), NAMED(scan), NAMED(sgemm), NAMED(spmv), NAMED(blur5x5),
};

static void must(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(3);
    }
}

// `fill` is `iota`, `zero`, or a list of numbers that repeats.
template <class Element> static void *filled(size_t count, char *fill)
{
    bool is_iota = !strcmp(fill, "iota");
    std::vector<Element> pattern, data(count);
    for (char *number = strtok(fill, ","); number; number = strtok(nullptr, ","))
        pattern.push_back(atof(number));
    for (size_t at = 0; at < count; at++)
        data[at] = is_iota ? Element(at) : pattern[at % pattern.size()];
    void *memory;
    must(cudaMalloc(&memory, count * sizeof(Element)));
    must(cudaMemcpy(memory, data.data(), count * sizeof(Element), cudaMemcpyHostToDevice));
    return memory;
}

int main(int count, char **words)
{
    dim3 global, local;
    sscanf(words[3], "%u %u %u", &global.x, &global.y, &global.z);
    sscanf(words[4], "%u %u %u", &local.x, &local.y, &local.z);
    dim3 groups(global.x / local.x, global.y / local.y, global.z / local.z);

    union Argument { void *buffer; int number; };
    std::vector<Argument> values(count);
    std::vector<void *> arguments;
    size_t shared_bytes = 0;
    for (int index = 5; index < count; index++) {
        char type[16], fill[256];
        size_t size;
        if (sscanf(words[index], "local %zu", &shared_bytes) == 1)
            continue;
        if (sscanf(words[index], "buffer %15s %zu %255s", type, &size, fill) == 3)
            values[index].buffer = strcmp(type, "float") ? filled<int>(size, fill) : filled<float>(size, fill);
        else
            sscanf(words[index], "int %d", &values[index].number);
        arguments.push_back(&values[index]);
    }

    cudaEvent_t start, end;
    must(cudaEventCreate(&start));
    must(cudaEventCreate(&end));
    // These runs are only compared in time, so they have no checksum.
    puts("ready");
    while (fflush(stdout) == 0 && getchar() == '\n') {
        float milliseconds;
        must(cudaEventRecord(start));
        must(cudaLaunchKernel(KERNELS.at(words[2]), groups, local, arguments.data(), shared_bytes));
        must(cudaEventRecord(end));
        must(cudaEventSynchronize(end));
        must(cudaEventElapsedTime(&milliseconds, start, end));
        printf("%f\n", milliseconds);
    }
}
