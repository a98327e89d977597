// Races that tempt the proof that an access is quiet between its two barriers, and twins in which it holds.
#include "kernel.h"

int fetch(local int *from, int index)
{
    return from[index];
}

void put(local int *to, int index, int value)
{
    to[index] = value;
}

void meet(void)
{
    barrier(LOCAL);
}

KERNEL(helpers_clean)
{
    int sum = 0;
    for (int round = 0; round < four; round++) {
        put(tile, L, a[G] + round);
        meet();
        sum += fetch(tile, 15 - L);
        barrier(LOCAL);
    }
    a[G] = sum;
}

void overwrite(local int *to)
{
    to[L] = 0;
}

KERNEL(write_in_a_helper)
{
    tile[L] = G;
    barrier(LOCAL);
    a[G] = tile[15 - L]; // <- data-race
    overwrite(tile);
}

int meet_and_fetch(local int *from)
{
    barrier(LOCAL);
    return from[15 - L]; // <- data-race (in write_after_the_return)
}

KERNEL(write_after_the_return)
{
    tile[L] = G;
    int other = meet_and_fetch(tile);
    tile[L] = other;
}

KERNEL(write_on_the_other_branch)
{
    tile[L] = G;
    barrier(LOCAL);
    if (L % 2)
        a[G] = tile[L - 1]; // <- data-race
    else
        tile[L] = 0;
}

KERNEL(loop_with_a_barrier_never_runs)
{
    tile[L] = G;
    for (int round = 4; round < four; round++)
        barrier(LOCAL);
    a[G] = tile[15 - L]; // <- data-race
}

KERNEL(pointers_swap)
{
    local int other[16];
    local int *from = tile, *to = other;
    from[L] = to[L] = G;
    for (int round = 0; round < four; round++) {
        barrier(LOCAL);
        to[L] = from[15 - L]; // <- data-race
        to = round == 2 ? from : to;
    }
    a[G] = to[L];
}

KERNEL(other_object_clean)
{
    local int other[16];
    tile[L] = G;
    barrier(LOCAL);
    other[L] = tile[15 - L];
    barrier(LOCAL);
    a[G] = other[L ^ 1];
}

KERNEL(write_through_a_stored_pointer)
{
    local int *local stored;
    tile[L] = G;
    if (L == 0)
        stored = tile;
    barrier(LOCAL);
    a[G] = tile[15 - L]; // <- data-race
    stored[L] = 0;
}

KERNEL(counting_clean)
{
    tile[L] = 0;
    barrier(LOCAL);
    atomic_inc(tile + a[G] % 3);
    barrier(LOCAL);
    atomic_add(a + 64 + L, tile[L]);
}

KERNEL(read_while_counting)
{
    tile[L] = 0;
    barrier(LOCAL);
    atomic_inc(tile + L % 3);
    a[G] = tile[1]; // <- data-race
}

KERNEL(store_among_global_atomics)
{
    atomic_inc(a);
    if (G == 20)
        a[0] = 0; // <- data-race
}

KERNEL(write_while_a_copy_reads)
{
    tile[L] = G;
    barrier(LOCAL);
    event_t done = async_work_group_copy(a + 16 * GROUP, tile, 16, 0);
    barrier(LOCAL);
    tile[L] = 0; // <- data-race: has not waited for the copy (translator)
    wait_group_events(1, &done);
}

KERNEL(write_after_a_copy_clean)
{
    tile[L] = G;
    barrier(LOCAL);
    event_t done = async_work_group_copy(a + 16 * GROUP, tile, 16, 0);
    wait_group_events(1, &done);
    barrier(LOCAL);
    tile[L] = 0;
}
