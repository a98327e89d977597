// sgemm.comp, stencil.comp and reduction.comp in CUDA, at the same sizes. Prints each one's best time in milliseconds.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

constexpr int TILE = 16;

__global__ void sgemm(const float *a, const float *b, float *c, int n)
{
    __shared__ float ta[TILE][TILE], tb[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, col = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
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

__global__ void stencil(const int *source, int *target, int w, int h)
{
    const int weight[5] = {1, 4, 6, 4, 1};
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y, sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += weight[dy + 2] * weight[dx + 2] * source[min(max(y + dy, 0), h - 1) * w + min(max(x + dx, 0), w - 1)];
    target[y * w + x] = sum / 256;
}

__global__ void reduction(const int *source, int *target)
{
    __shared__ int part[256];
    int l = threadIdx.x;
    part[l] = source[blockIdx.x * 256 + l];
    for (int s = 128; s > 0; s /= 2) {
        __syncthreads();
        if (l < s)
            part[l] += part[l + s];
    }
    if (l == 0)
        target[blockIdx.x] = part[0];
}

static void must(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(1);
    }
}

template <class Element> Element *zeros(size_t count)
{
    Element *memory;
    must(cudaMalloc(&memory, count * sizeof *memory));
    must(cudaMemset(memory, 0, count * sizeof *memory));
    return memory;
}

template <class Launch> void print_best(const char *name, Launch launch)
{
    cudaEvent_t start, end;
    must(cudaEventCreate(&start));
    must(cudaEventCreate(&end));
    float best = 1e30f;
    for (int run = 0; run < 5; run++) {
        float time;
        must(cudaEventRecord(start));
        launch();
        must(cudaGetLastError());
        must(cudaEventRecord(end));
        must(cudaEventSynchronize(end));
        must(cudaEventElapsedTime(&time, start, end));
        best = std::min(best, time);
    }
    printf("%s: %f ms\n", name, best);
}

int main()
{
    float *a = zeros<float>(1 << 22), *b = zeros<float>(1 << 22), *c = zeros<float>(1 << 22);
    int *source = zeros<int>(1 << 26), *target = zeros<int>(1 << 25);
    dim3 tile(TILE, TILE);
    print_best("sgemm", [=] { sgemm<<<dim3(128, 128), tile>>>(a, b, c, 2048); });
    print_best("stencil", [=] { stencil<<<dim3(512, 256), tile>>>(source, target, 8192, 4096); });
    print_best("reduction", [=] { reduction<<<1 << 18, 256>>>(source, target); });
}
