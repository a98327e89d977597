// One fault in each kernel, at the line with its kind. It is built without optimisation, where pointers to local and
// private memory pass through the members of accessors and lambdas.
#include <sycl/sycl.hpp>

int main(int one, char **)
{
    constexpr size_t count = 32;
    const sycl::nd_range<1> one_group{count, count};
    sycl::queue queue{sycl::property::queue::in_order{}};
    int *out = sycl::malloc_shared<int>(count, queue);

    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> halo{count, handler};
        sycl::local_accessor<int> room{count, handler};
        handler.parallel_for(one_group, [=](sycl::nd_item<1> item) {
            int me = item.get_local_id(0);
            halo[me] = me;
            room[me - one] = me; // <- buffer-overflow
        });
    });
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> room{count, handler};
        handler.parallel_for(one_group, [=](sycl::nd_item<1> item) {
            room[item.get_local_id(0) / 2] = item.get_local_id(0); // <- data-race
        });
    });
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> room{count, handler};
        handler.parallel_for(one_group, [=](sycl::nd_item<1> item) {
            out[item.get_local_id(0)] = room[0] + 1; // <- uninitialized-read
        });
    });
    queue.parallel_for(count, [=](sycl::id<1> i) {
        int digits[4] = {3, 1, 4, 1};
        auto digit = [&](int place) {
            return digits[place]; // <- out-of-bounds
        };
        out[i] = digit(3 + one);
    });
    queue.submit([&](sycl::handler &handler) {
        handler.parallel_for_work_group(sycl::range{1}, sycl::range{count}, [=](sycl::group<1> group) {
            int shared[count];
            group.parallel_for_work_item([&](sycl::h_item<1> item) {
                shared[item.get_local_id(0) + one] = 1; // <- out-of-bounds
            });
        });
    });
    queue.wait();
}
