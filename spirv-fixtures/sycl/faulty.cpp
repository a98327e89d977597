// One fault in each kernel, at the line with its kind. Without checks this may crash.
#include <climits>
#include <sycl/sycl.hpp>

int main(int one, char **)
{
    constexpr size_t count = 64;
    sycl::queue queue{sycl::property::queue::in_order{}};
    int *data = sycl::malloc_shared<int>(count, queue);
    queue.fill(data, INT_MAX, count);

    queue.parallel_for(count, [=](sycl::id<1> i) {
        data[i] += one; // <- add-overflow
    });
    queue.parallel_for(count, [=](sycl::id<1> i) {
        data[i] = unsigned(one) << i[0]; // <- shift-out-of-bounds
    });
    queue.parallel_for(count, [=](sycl::id<1> i) {
        data[i + one] = 1; // <- buffer-overflow
    });

    sycl::buffer<int> buffer{count};
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor out{buffer, handler, sycl::write_only};
        handler.parallel_for(count, [=](sycl::id<1> i) {
            out[i + one] = 1; // <- buffer-overflow
        });
    });

    queue.wait();
    sycl::free(data, queue);
    queue.parallel_for(count, [=](sycl::id<1> i) {
        data[i] = 1; // <- use-after-free
    });
    queue.wait();
}
