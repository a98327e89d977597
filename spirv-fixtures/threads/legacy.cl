// OpenCL C 1.2's atomics and fences reach the whole device.
#include "kernel.h"

KERNEL(counter_clean)
{
    atomic_add(a, G);
    atomic_max(a + 1, G);
    atomic_inc(a + 2);
}

#define LAST_SUMS(fence)                                                                                               \
    if (L == 0) {                                                                                                      \
        a[8 + GROUP] = GROUP;                                                                                          \
        fence;                                                                                                         \
        if (atomic_inc(a) == 3)                                                                                        \
            a[1] = a[8] + a[9] + a[10] + a[11];                                                                        \
    }

KERNEL(fenced_ticket_clean)
{
    LAST_SUMS(mem_fence(GLOBAL))
}

KERNEL(unfenced_ticket)
{
    LAST_SUMS() // <- data-race
}

// A compare-exchange that fails writes nothing.
KERNEL(failed_exchange_clean)
{
    a[64 + G] = G % 2 ? atomic_cmpxchg(a + 1, 7, 8) : a[1];
}

KERNEL(successful_exchange)
{
    a[64 + G] = G % 2 ? atomic_cmpxchg(a + 1, 1, 8) : a[1]; // <- data-race
}

// A barrier orders one group only, whichever atomic follows it.
KERNEL(cleared_by_one_group)
{
    if (G == 0)
        a[0] = 0;
    barrier(GLOBAL);
    atomic_add(a, 1); // <- data-race
}

KERNEL(cleared_before_a_ticket)
{
    if (G == 0)
        a[0] = 0;
    barrier(GLOBAL);
    if (atomic_inc(a) == 63) // <- data-race
        a[1] = 1;
}

// Each group reads what the one before it wrote, with only `atomic` between.
#define READS_NEIGHBOUR(atomic)                                                                                        \
    a[64 + G] = G;                                                                                                     \
    barrier(LOCAL | GLOBAL);                                                                                           \
    atomic;                                                                                                            \
    barrier(LOCAL | GLOBAL);                                                                                           \
    a[128 + G] = a[48 + G];

KERNEL(counter_orders_nothing)
{
    READS_NEIGHBOUR(atomic_inc(a)) // <- data-race
}

KERNEL(appending_orders_nothing)
{
    READS_NEIGHBOUR(unwritten[atomic_inc(a)] = G) // <- data-race
}

KERNEL(local_ticket_orders_nothing)
{
    if (L == 0)
        tile[0] = 0;
    READS_NEIGHBOUR(if (atomic_inc(tile) < 16) unwritten[G] = 1) // <- data-race
}

static void draw_ticket(global int *counter, local int *ticket)
{
    *ticket = atomic_inc(counter);
}

// The ticket reaches its branch through a call and local memory, and the last group resets the counter.
KERNEL(shared_ticket_clean)
{
    a[64 + G] = G;
    mem_fence(GLOBAL);
    barrier(LOCAL | GLOBAL);
    if (L == 0)
        draw_ticket(a, tile);
    barrier(LOCAL | GLOBAL);
    if (tile[0] == 3) {
        a[128 + L] = a[64 + L] + a[80 + L] + a[96 + L] + a[112 + L];
        if (L == 0)
            a[0] = 0;
    }
}

KERNEL(spin_lock_clean)
{
    if (L == 0) {
        while (atomic_cmpxchg(a, 0, 1) != 0) {}
        a[1] += GROUP;
        mem_fence(GLOBAL);
        atomic_xchg(a, 0);
    }
}

// No branch depends on the result, but it picks the place that is read.
KERNEL(published_index_clean)
{
    if (L == 0) {
        a[72 + GROUP] = 0;
        mem_fence(GLOBAL);
        unwritten[GROUP] = a[64 + atomic_xchg(a + 1, 8 + GROUP)];
        atomic_xchg(a + 1, 1);
    }
}
