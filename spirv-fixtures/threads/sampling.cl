// For `concurrency`, whose watchpoints need groups that run at the same time, and for a while.
#include "kernel.h"

#define ROUNDS (four * 50)

KERNEL(shared_counter)
{
    for (int round = 0; L == 0 && round < ROUNDS; round++)
        *(volatile global int *)a += 1; // <- data-race: both were under way at once
}

KERNEL(narrow_counter)
{
    for (int round = 0; L == 0 && round < ROUNDS; round++)
        atomic_fetch_add_explicit((global atomic_int *)a, 1, memory_order_relaxed, memory_scope_work_group); // <- scope-race
}

// The test's ignore list names it.
void scribble(volatile global int *word, int rounds)
{
    for (int round = 0; round < rounds; round++)
        *word = round;
}

KERNEL(unchecked_writer)
{
    for (int round = 0; L == 0 && round < ROUNDS; round++) {
        scribble(a, GROUP % 2 * 2000);
        if (GROUP % 2 == 0)
            tile[0] = *(volatile global int *)a; // <- unknown-origin
    }
}

KERNEL(lanes)
{
    tile[L / 2] = L; // <- intra-wave: lanes of one subgroup
}

KERNEL(counters_clean)
{
    tile[L] = 0;
    for (int round = 0; round < ROUNDS / 8; round++) {
        if (L == round % 16)
            tile[16] = round;
        barrier(LOCAL);
        tile[L] += tile[16] + a[1];
        atomic_fetch_add_explicit((global atomic_int *)a, 1, memory_order_relaxed, memory_scope_device);
        barrier(LOCAL);
    }
}
