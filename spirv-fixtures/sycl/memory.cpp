// Correct uses of memory that starts unwritten. Exits 0 if the results are right.
#include <sycl/sycl.hpp>
#include <vector>

// With padding, which is copied and never written.
struct Particle {
    char kind;
    double mass;
    sycl::float3 place;
};

constexpr sycl::specialization_id<int> bonus{0};

int main()
{
    constexpr size_t side = 8, count = side * side;
    sycl::queue queue;
    int wrong = 0;

    Particle *first = sycl::malloc_device<Particle>(count, queue), *second = sycl::malloc_device<Particle>(count, queue);
    double *masses = sycl::malloc_host<double>(count, queue);
    auto made = queue.parallel_for(count, [=](sycl::id<1> i) {
        Particle particle;
        particle.kind = 1;
        particle.mass = i;
        particle.place = {1, 2, 3};
        first[i] = particle;
    });
    auto moved = queue.parallel_for(sycl::range<1>{count}, made, [=](sycl::id<1> i) { second[count - 1 - i] = first[i]; });
    queue.parallel_for(sycl::range<1>{count}, moved, [=](sycl::id<1> i) {
        masses[i] = second[i].mass * second[i].kind + second[i].place.z();
    }).wait();
    wrong += masses[0] != count + 2;

    // Rows that are reached through a table of pointers, and written in different ways.
    std::vector<int> ones(count, 1);
    int *rows[3], **table = sycl::malloc_device<int *>(3, queue), *sums = sycl::malloc_shared<int>(count, queue);
    for (int *&row : rows)
        row = sycl::malloc_device<int>(count, queue);
    queue.copy(rows, table, 3).wait();
    std::vector written{
        queue.fill(rows[0], 2, count),
        queue.copy(ones.data(), rows[1], count),
        queue.parallel_for(count, [=](sycl::id<1> i) { table[2][i] = 4; }),
    };
    queue.parallel_for(sycl::range<1>{count}, written, [=](sycl::id<1> i) {
        sums[i] = table[0][i] + table[1][i] + table[2][i];
    }).wait();
    wrong += sums[count - 1] != 7;

    // A buffer whose halves are written by a fill and by a host task.
    sycl::buffer<int, 2> grid{{side, side}}, turned{{side, side}};
    const sycl::range<2> half{side / 2, side};
    queue.submit([&](sycl::handler &handler) { handler.fill(sycl::accessor{grid, handler, half, sycl::write_only}, 5); });
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor lower{grid, handler, half, sycl::id<2>{side / 2, 0}, sycl::write_only_host_task};
        handler.host_task([=] { std::fill(lower.begin(), lower.end(), 6); });
    });
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor in{grid, handler, sycl::read_only};
        sycl::accessor out{turned, handler, sycl::write_only, sycl::no_init};
        handler.set_specialization_constant<bonus>(1);
        handler.parallel_for(sycl::range<2>{side, side}, [=](sycl::item<2> at, sycl::kernel_handler constants) {
            out[at] = in[at[1]][at[0]] + constants.get_specialization_constant<bonus>();
        });
    });
    sycl::host_accessor result{turned};
    return wrong + (result[0][0] != 6) + (result[0][side - 1] != 7);
}
