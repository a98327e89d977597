// Items that part at a barrier, and ones that only seem to.
#include "kernel.h"

KERNEL(trip_counts)
{
    for (int round = L; round < 20; round += 16) {
        a[G] += round;
        barrier(LOCAL); // <- barrier-divergence: only 4 of the group's 16 items reach this barrier
    }
}

KERNEL(first_items_return_ahead_of_a_loop)
{
    if (L < 2)
        return;
    for (int round = 0; round < four; round++) {
        a[G] += round;
        barrier(LOCAL); // <- barrier-divergence: only 14 of
    }
}

KERNEL(one_breaks)
{
    for (int round = 0; round < four; round++) {
        barrier(LOCAL); // <- barrier-divergence: only 15 of
        if (a[G] == 5 && round == 1)
            break;
        a[64 + G] += round;
    }
}

KERNEL(break_in_the_last_round_clean)
{
    for (int round = 0; round < four; round++) {
        barrier(LOCAL);
        if (L == 5 && round == four - 1)
            break;
        a[G] += round;
    }
}

int sum_of(local int *tile, int own, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        tile[L] = own;
        barrier(LOCAL); // <- barrier-divergence (in helper_under_condition)
        own += tile[L ^ 1];
        barrier(LOCAL);
    }
    return own;
}

KERNEL(helper_under_condition)
{
    if (G < 60)
        a[G] = sum_of(tile, a[G], four);
}

KERNEL(helper_without_rounds_clean)
{
    if (L < 8)
        a[G] = sum_of(tile, a[G], four - 4) + 1;
}

KERNEL(helper_for_whole_groups_clean)
{
    if (a[G] / 16 % 2)
        a[64 + G] = sum_of(tile, a[G], four);
}

KERNEL(either_way_clean)
{
    tile[L] = G;
    if (L < 8 || four == 4) {
        barrier(LOCAL);
        a[G] = tile[15 - L];
    }
}

KERNEL(error_that_never_comes_clean)
{
    if (L == 0) {
        tile[0] = a[G] + 1;
        if (tile[0] < 0)
            return;
    }
    barrier(LOCAL);
    a[G] += tile[0];
}

KERNEL(until_nothing_changes_clean)
{
    int own = a[G] % 7, rounds = 0;
    do {
        barrier(LOCAL);
        if (L == 0)
            tile[0] = 0;
        barrier(LOCAL);
        if (own > 0)
            own--, atomic_or(tile, 1);
        barrier(LOCAL);
        rounds++;
    } while (tile[0]);
    a[G] = rounds * 100 + L;
}

KERNEL(cases)
{
    switch (a[G] % 4) {
    case 0:
        a[G] = 1;
        break;
    case 2:
        barrier(LOCAL); // <- barrier-divergence: only 4 of
        a[G] = 2;
    }
}

KERNEL(copy_by_one)
{
    if (L == 0) {
        event_t done = async_work_group_copy(tile, a, 16, 0); // <- barrier-divergence: this operation (translator)
        wait_group_events(1, &done);
    }
}

// The two kernels differ in which of their branches an analysis meets first.
KERNEL(flag_behind_an_inner_branch)
{
    int is_active = 0;
    if (G % 16 < 12) {
        if (L < 4)
            a[G] = 1;
        else
            a[G] += 2;
        is_active = 1;
    }
    if (is_active)
        barrier(LOCAL); // <- barrier-divergence: only 12 of
    a[G] += 3;
}

KERNEL(flag_behind_an_inner_branch_swapped)
{
    int is_active = 0;
    if (L < 12) {
        if (G % 16 < 4)
            a[G] = 1;
        else
            a[G] += 2;
        is_active = 1;
    }
    if (is_active)
        barrier(LOCAL); // <- barrier-divergence: only 12 of
    a[G] += 3;
}
