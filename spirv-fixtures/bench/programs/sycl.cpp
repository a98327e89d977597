// A dozen small SYCL kernels, on USM and on buffers, each launched once.
#include <cstdio>
#include <sycl/sycl.hpp>

constexpr int SIDE = 64, COUNT = SIDE * SIDE, GROUP = 64, BINS = 16;

using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;

static void show(sycl::queue &queue, const char *name, const int *values, int count)
{
    queue.wait();
    unsigned checksum = 0;
    for (int at = 0; at < count; at++)
        checksum = checksum * 31 + values[at];
    std::printf("%s %u\n", name, checksum);
}

static void elementwise(sycl::queue &queue, int *in, int *out)
{
    queue.parallel_for(COUNT, [=](sycl::id<1> at) { in[at] = int(at) * 37 % 101; });
    queue.parallel_for(COUNT, [=](sycl::id<1> at) { out[at] = 3 * in[at] + 1; });
    show(queue, "scale", out, COUNT);
    queue.parallel_for(COUNT, [=](sycl::id<1> at) { out[at] = in[in[at] * 40]; });
    show(queue, "gather", out, COUNT);
    queue.parallel_for(COUNT, [=](sycl::id<1> at) { out[at] = int(in[at] * 0.75f) << (in[at] & 7); });
    show(queue, "convert", out, COUNT);
}

static void matrices(sycl::queue &queue, const int *in, int *out)
{
    sycl::range<2> square(SIDE, SIDE);
    queue.parallel_for(square, [=](sycl::id<2> at) { out[at[1] * SIDE + at[0]] = in[at[0] * SIDE + at[1]]; });
    show(queue, "transpose", out, COUNT);
    queue.parallel_for(square, [=](sycl::id<2> at) {
        int sum = 0;
        for (int k = 0; k < SIDE; k++)
            sum += in[at[0] * SIDE + k] * in[k * SIDE + at[1]];
        out[at[0] * SIDE + at[1]] = sum;
    });
    show(queue, "product", out, COUNT);
}

static void histogram(sycl::queue &queue, const int *in, int *out)
{
    queue.single_task([=] {
        for (int bin = 0; bin < BINS; bin++)
            out[bin] = 0;
    });
    queue.parallel_for(COUNT, [=](sycl::id<1> at) { Counter(out[in[at] % BINS])++; });
    show(queue, "histogram", out, BINS);
}

static void in_groups(sycl::queue &queue, const int *in, int *out)
{
    sycl::nd_range<1> groups(COUNT, GROUP);
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> partial(GROUP, handler);
        handler.parallel_for(groups, [=](sycl::nd_item<1> item) {
            int own = item.get_local_id(0);
            partial[own] = in[item.get_global_id(0)];
            for (int half = GROUP / 2; half > 0; half /= 2) {
                sycl::group_barrier(item.get_group());
                if (own < half)
                    partial[own] += partial[own + half];
            }
            if (own == 0)
                out[item.get_group(0)] = partial[0];
        });
    });
    show(queue, "sums", out, COUNT / GROUP);
    queue.parallel_for(groups, [=](sycl::nd_item<1> item) {
        size_t at = item.get_global_id(0);
        out[at] = sycl::inclusive_scan_over_group(item.get_group(), in[at], sycl::plus<int>());
    });
    show(queue, "scan", out, COUNT);
}

static void on_buffers(sycl::queue &queue)
{
    sycl::range<2> square(SIDE, SIDE);
    sycl::buffer<int, 2> before(square), after(square);
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor out{before, handler, sycl::write_only, sycl::no_init};
        handler.parallel_for(square, [=](sycl::id<2> at) { out[at] = at[0] ^ at[1]; });
    });
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor in{before, handler, sycl::read_only};
        sycl::accessor out{after, handler, sycl::write_only, sycl::no_init};
        handler.parallel_for(square, [=](sycl::id<2> at) {
            int y = at[0], x = at[1];
            out[at] = in[sycl::max(y - 1, 0)][x] + in[y][sycl::min(x + 1, SIDE - 1)] - 2 * in[at];
        });
    });
    sycl::host_accessor result{after, sycl::read_only};
    show(queue, "stencil", &result[0][0], COUNT);
}

int main()
{
    sycl::queue queue{sycl::property::queue::in_order{}};
    int *in = sycl::malloc_shared<int>(COUNT, queue);
    int *out = sycl::malloc_shared<int>(COUNT, queue);
    elementwise(queue, in, out);
    matrices(queue, in, out);
    histogram(queue, in, out);
    in_groups(queue, in, out);
    on_buffers(queue);
    sycl::free(in, queue);
    sycl::free(out, queue);
}
