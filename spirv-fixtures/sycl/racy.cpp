// One fault in each kernel, at the line with its kind.
#include <sycl/sycl.hpp>

int main()
{
    constexpr size_t count = 64, size = 16;
    sycl::queue queue{sycl::property::queue::in_order{}};
    int *data = sycl::malloc_device<int>(count, queue), *out = sycl::malloc_shared<int>(count, queue);
    queue.fill(data, 1, count - 1);

    queue.parallel_for(count, [=](sycl::id<1> i) {
        out[i] = data[i] + 1; // <- uninitialized-read
    });
    queue.parallel_for(count, [=](sycl::id<1> i) {
        out[0] = i; // <- data-race
    });
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> room{size, handler};
        handler.parallel_for(sycl::nd_range<1>{count, size}, [=](sycl::nd_item<1> item) {
            size_t me = item.get_local_id(0);
            room[me] = 0;
            sycl::group_barrier(item.get_group());
            room[me] = room[size - 1 - me] + 1; // <- data-race
            sycl::group_barrier(item.get_group());
            out[item.get_global_id(0)] = room[me];
        });
    });
    queue.parallel_for(sycl::nd_range<1>{count, size}, [=](sycl::nd_item<1>) {
        sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::work_group> narrow{out[0]};
        narrow += 1; // <- scope-race
    });
    queue.wait();
}
