// Correct uses of reductions and `atomic_ref`, on an out-of-order queue. Exits 0 if the results are right.
#include <sycl/sycl.hpp>

using sycl::memory_order, sycl::memory_scope;
template <typename T, memory_order order = memory_order::relaxed>
using Global = sycl::atomic_ref<T, order, memory_scope::device, sycl::access::address_space::global_space>;
using Local = sycl::atomic_ref<int, memory_order::relaxed, memory_scope::work_group, sycl::access::address_space::local_space>;

struct Results {
    int sum, most, last_sum, tickets, bins[4];
    float halves;
};

int main()
{
    constexpr int count = 512, size = 32, groups = count / size, total = count * (count - 1) / 2;
    const sycl::nd_range<1> grouped{count, size};
    sycl::queue queue;
    int *in = sycl::malloc_device<int>(count, queue), *parts = sycl::malloc_device<int>(groups, queue);
    Results *results = sycl::malloc_device<Results>(1, queue);
    queue.parallel_for(count, [=](sycl::id<1> i) { in[i] = i; });
    queue.memset(results, 0, sizeof(Results));
    queue.wait();

    queue.parallel_for(grouped, sycl::reduction(&results->sum, sycl::plus<>()), sycl::reduction(&results->most, sycl::maximum<>()),
                       [=](sycl::nd_item<1> item, auto &sum, auto &most) {
                           sum += in[item.get_global_id(0)];
                           most.combine(in[item.get_global_id(0)]);
                       });
    queue.parallel_for(count, [=](sycl::id<1>) { Global<float>(results->halves) += 0.5f; });
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> bins{4, handler};
        handler.parallel_for(grouped, [=](sycl::nd_item<1> item) {
            size_t me = item.get_local_id(0);
            if (me < 4)
                bins[me] = 0;
            sycl::group_barrier(item.get_group());
            Local(bins[in[item.get_global_id(0)] % 4])++;
            sycl::group_barrier(item.get_group());
            if (me < 4)
                Global<int>(results->bins[me]) += bins[me];
        });
    });
    // The last group to finish adds up the parts of all.
    queue.parallel_for(grouped, [=](sycl::nd_item<1> item) {
        int part = sycl::reduce_over_group(item.get_group(), in[item.get_global_id(0)], sycl::plus<>());
        if (!item.get_group().leader())
            return;
        parts[item.get_group(0)] = part;
        if (Global<int, memory_order::acq_rel>(results->tickets)++ == groups - 1)
            for (int group = 0; group < groups; group++)
                results->last_sum += parts[group];
    });

    // A reduction into a buffer that nothing has written.
    sycl::buffer<long> squares{1};
    queue.submit([&](sycl::handler &handler) {
        auto sum = sycl::reduction(squares, handler, sycl::plus<>(), sycl::property::reduction::initialize_to_identity{});
        handler.parallel_for(sycl::range<1>{count}, sum, [=](sycl::id<1> i, auto &sum) { sum += long(in[i]) * in[i]; });
    });
    queue.wait();

    Results got;
    queue.copy(results, &got, 1).wait();
    bool right = got.sum == total && got.most == count - 1 && got.last_sum == total && got.bins[3] == count / 4;
    return !(right && got.halves == count / 2 && sycl::host_accessor{squares}[0] == long(total) * (2 * count - 1) / 3);
}
