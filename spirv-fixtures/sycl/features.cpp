// Device globals, streams and sub-buffers. Exits 0 if the results are right.
#include <sycl/sycl.hpp>

namespace experimental = sycl::ext::oneapi::experimental;

experimental::device_global<int[4]> table;
experimental::device_global<int, decltype(experimental::properties{experimental::device_image_scope})> calls;

int main()
{
    constexpr size_t count = 256;
    sycl::queue queue{sycl::property::queue::in_order{}};
    int *out = sycl::malloc_shared<int>(count, queue), wrong = 0;

    const int values[4] = {2, 3, 5, 7};
    queue.copy(values, table);
    queue.parallel_for(count, [=](sycl::id<1> i) { out[i] = table[i % 4]; }).wait();
    wrong += out[3] != 7;

    int total = 10;
    queue.copy(&total, calls);
    for (int step : {1, 2, 1 << 30})
        queue.single_task([=] { calls += step; });
    queue.copy(calls, &total).wait();
    wrong += total != 13 + (1 << 30);

    sycl::buffer<int> whole{2 * count}, lower{whole, 0, count}, upper{whole, count, count};
    queue.submit([&](sycl::handler &handler) { handler.fill(sycl::accessor{lower, handler, sycl::write_only}, 8); });
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor from{lower, handler, sycl::read_only};
        sycl::accessor to{upper, handler, sycl::write_only};
        sycl::stream log{1024, 64, handler};
        handler.parallel_for(count, [=](sycl::id<1> i) {
            to[i] = from[i] + 1;
            if (i[0] < 2)
                log << "item " << i[0] << " has " << to[i] << sycl::endl;
        });
    });
    return wrong + (sycl::host_accessor{whole}[count] != 9);
}
