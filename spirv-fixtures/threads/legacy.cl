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
