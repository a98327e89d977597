// The size of a subgroup is up to the driver.
#include "kernel.h"

#define LANE ((int)get_sub_group_local_id())

KERNEL(exchange_in_subgroup_clean)
{
    for (int round = 0; round < four; round++) {
        tile[L] = a[G];
        sub_group_barrier(LOCAL);
        a[G] += tile[L ^ 1];
        sub_group_barrier(LOCAL);
    }
}

KERNEL(subgroup_barrier_without_the_flag)
{
    tile[L] = a[G];
    sub_group_barrier(GLOBAL);
    a[G] = tile[L ^ 1]; // <- data-race
}

KERNEL(subgroup_barrier_for_groups)
{
    a[G] = 1;
    sub_group_barrier(GLOBAL);
    a[64 + G] = a[G ^ 16]; // <- data-race
}

KERNEL(reduction_by_some_lanes)
{
    if (LANE % 2)
        a[G] = sub_group_reduce_add(a[G]); // <- barrier-divergence: subgroup's
}

KERNEL(reduction_by_all_lanes_clean)
{
    if (a[G] >= 0)
        a[G] += sub_group_reduce_min(a[G]) / 16;
}

#define COUNT(place) atomic_fetch_add_explicit((global atomic_int *)a + (place), 1, memory_order_relaxed, memory_scope_sub_group)

KERNEL(counter_of_a_subgroup_clean)
{
    COUNT(G - LANE);
}

KERNEL(counter_of_all_subgroups)
{
    COUNT(0); // <- scope-race: sub-group and sub-group
}
