// Correct uses of local memory, subgroups and group algorithms. Exits 0 if the results are right.
#include <sycl/sycl.hpp>
#include <vector>

constexpr int count = 256, size = 32, groups = count / size;
const sycl::nd_range<1> grouped{count, size};

// Runs `body(item, in, room)` in each item, and sums what it gives. `in` holds 0, 1, 2 and so on.
template <typename Body> long sum_of(sycl::queue &queue, Body body)
{
    int *in = sycl::malloc_device<int>(count, queue), *out = sycl::malloc_device<int>(count, queue);
    queue.parallel_for(count, [=](sycl::id<1> i) { in[i] = i; });
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> room{size, handler};
        handler.parallel_for(grouped, [=](sycl::nd_item<1> item) { out[item.get_global_id(0)] = body(item, in, room); });
    });
    std::vector<int> results(count);
    queue.copy(out, results.data(), count).wait();
    sycl::free(in, queue);
    sycl::free(out, queue);
    long sum = 0;
    for (int result : results)
        sum += result;
    return sum;
}

int main()
{
    constexpr long total = count * (count - 1) / 2;
    sycl::queue queue{sycl::property::queue::in_order{}};
    int wrong = 0;

    wrong += total != sum_of(queue, [](auto item, int *in, auto room) {
        size_t me = item.get_local_id(0);
        room[me] = in[item.get_global_id(0)];
        for (size_t reach = size / 2; reach > 0; reach /= 2) {
            sycl::group_barrier(item.get_group());
            if (me < reach)
                room[me] += room[me + reach];
        }
        return me == 0 ? room[0] : 0;
    });
    wrong += total != sum_of(queue, [](auto item, int *in, auto room) {
        auto lanes = item.get_sub_group();
        int sum = sycl::reduce_over_group(lanes, in[item.get_global_id(0)], sycl::plus<>());
        if (lanes.leader())
            room[lanes.get_group_linear_id()] = sum;
        item.barrier(sycl::access::fence_space::local_space);
        size_t me = item.get_local_id(0);
        return me < lanes.get_group_linear_range() ? room[me] : 0;
    });
    wrong += total != sum_of(queue, [](auto item, int *in, auto room) {
        auto lanes = item.get_sub_group();
        size_t me = item.get_local_id(0);
        room[me] = in[item.get_global_id(0)];
        sycl::group_barrier(lanes);
        return sycl::permute_group_by_xor(lanes, room[me ^ 1], 1);
    });
    wrong += count != sum_of(queue, [](auto item, int *in, auto) {
        auto group = item.get_group();
        int mine = in[item.get_global_id(0)], first = sycl::group_broadcast(group, mine);
        int before = sycl::exclusive_scan_over_group(group, 1, sycl::plus<>());
        return first + before == mine && sycl::any_of_group(group, mine % size == 3);
    });
    wrong += size * total != sum_of(queue, [](auto item, int *in, auto) {
        int *own = in + item.get_group(0) * size;
        return sycl::joint_reduce(item.get_group(), own, own + size, sycl::plus<>());
    });
    wrong += total != sum_of(queue, [](auto item, int *in, auto room) {
        int *own = in + item.get_group(0) * size;
        sycl::joint_inclusive_scan(item.get_group(), own, own + size, &room[0], sycl::plus<>());
        sycl::group_barrier(item.get_group());
        return item.get_local_id(0) == 0 ? room[size - 1] : 0;
    });

    // Hierarchical parallelism, whose barriers the compiler writes.
    sycl::buffer<int> mirrored{count};
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor out{mirrored, handler, sycl::write_only, sycl::no_init};
        handler.parallel_for_work_group(sycl::range<1>{groups}, sycl::range<1>{size}, [=](sycl::group<1> group) {
            int room[size];
            group.parallel_for_work_item([&](sycl::h_item<1> item) { room[item.get_local_id(0)] = item.get_local_id(0); });
            group.parallel_for_work_item(
                [&](sycl::h_item<1> item) { out[item.get_global_id(0)] = room[size - 1 - item.get_local_id(0)]; });
        });
    });
    return wrong + (sycl::host_accessor{mirrored}[0] != size - 1);
}
