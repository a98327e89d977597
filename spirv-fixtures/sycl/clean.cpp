// A reduction, local memory, subgroups and device library calls. Exits 0 if the results are right.
#include <cassert>
#include <cmath>
#include <numeric>
#include <sycl/sycl.hpp>
#include <vector>

int main()
{
    constexpr int count = 1000, group = 40, total = count * (count - 1) / 2;
    const sycl::nd_range<1> groups{count, group};
    sycl::queue queue{sycl::property::queue::in_order{}};
    std::vector<int> values(count);
    std::iota(values.begin(), values.end(), 0);
    int *data = sycl::malloc_device<int>(count, queue);
    int *sums = sycl::malloc_shared<int>(4, queue);
    queue.copy(values.data(), data, count);
    queue.fill(sums, 0, 4);
    using Sum = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;

    queue.parallel_for(sycl::range<1>{count}, sycl::reduction(sums, sycl::plus<>()),
                       [=](sycl::id<1> i, auto &sum) { sum += data[i]; });
    queue.parallel_for(groups, [=](sycl::nd_item<1> item) {
        auto lanes = item.get_sub_group();
        int sum = sycl::reduce_over_group(lanes, data[item.get_global_id(0)], sycl::plus<>());
        if (lanes.leader())
            Sum(sums[1]) += sum;
    });
    sycl::buffer buffer{values};
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor in{buffer, handler, sycl::read_only};
        sycl::local_accessor<int> tile{group, handler};
        handler.parallel_for(groups, [=](sycl::nd_item<1> item) {
            size_t local = item.get_local_id(0);
            tile[local] = in[item.get_global_id()];
            sycl::group_barrier(item.get_group());
            Sum(sums[2]) += tile[group - 1 - local];
        });
    });
    queue.parallel_for(count, [=](sycl::id<1> i) {
        assert(data[i] >= 0);
        Sum(sums[3]) += int(std::round(std::cbrt(std::pow(float(data[i]), 3.0f))));
    });
    queue.wait();
    return std::count(sums, sums + 4, total) == 4 ? 0 : 1;
}
