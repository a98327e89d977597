// One step of a heat equation through accessors, then a matrix product in USM. Speaks as timed.h describes.
#include <chrono>
#include <cstdio>
#include <sycl/sycl.hpp>
#include <vector>

constexpr int GRID = 2048, MATRIX = 256, TILE = 16;

static void diffuse(sycl::queue &queue, sycl::buffer<float, 2> &from, sycl::buffer<float, 2> &to)
{
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor in{from, handler, sycl::read_only};
        sycl::accessor out{to, handler, sycl::write_only};
        handler.parallel_for(sycl::nd_range<2>{{GRID, GRID}, {TILE, TILE}}, [=](sycl::nd_item<2> item) {
            size_t y = item.get_global_id(0), x = item.get_global_id(1);
            if (y > 0 && y < GRID - 1 && x > 0 && x < GRID - 1)
                out[y][x] = (in[y - 1][x] + in[y + 1][x] + in[y][x - 1] + in[y][x + 1]) / 4;
        });
    });
}

static void square(sycl::queue &queue, const float *in, float *out, int n)
{
    queue.parallel_for(sycl::range<2>(n, n), [=](sycl::id<2> at) {
        int row = at[0], column = at[1];
        float sum = 0;
        for (int k = 0; k < n; k++)
            sum += in[row * n + k] * in[k * n + column];
        out[row * n + column] = sum;
    });
}

int main()
{
    sycl::queue queue{sycl::property::queue::in_order{}};
    std::vector<float> before(GRID * GRID), after(GRID * GRID);
    for (size_t at = 0; at < before.size(); at++)
        before[at] = at % 7;
    sycl::buffer from{before.data(), sycl::range<2>{GRID, GRID}}, to{after.data(), sycl::range<2>{GRID, GRID}};
    float *in = sycl::malloc_shared<float>(MATRIX * MATRIX, queue);
    float *out = sycl::malloc_shared<float>(MATRIX * MATRIX, queue);
    std::copy_n(before.begin(), MATRIX * MATRIX, in);
    auto round = [&] {
        auto start = std::chrono::steady_clock::now();
        diffuse(queue, from, to);
        square(queue, in, out, MATRIX);
        queue.wait();
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    };

    round();
    double sum = sycl::host_accessor{to, sycl::read_only}[GRID / 2][GRID / 2];
    for (int at = 0; at < MATRIX * MATRIX; at++)
        sum += out[at];
    std::printf("%a\n", sum);
    while (std::fflush(stdout) == 0 && std::getchar() == '\n')
        std::printf("%f\n", round());
    sycl::free(in, queue);
    sycl::free(out, queue);
}
