// Built-ins of the extensions that both runtimes announce. Each kernel must compute what the driver's own build does.
#include "../threads/kernel.h"

#define RELAXED memory_order_relaxed, memory_scope_device

KERNEL(float_atomics_clean)
{
    global atomic_float *floats = (global atomic_float *)a;
    atomic_fetch_add_explicit(floats, 2.0f, RELAXED);
    atomic_fetch_sub_explicit(floats, 0.5f, RELAXED);
    atomic_fetch_min_explicit(floats + 1, (float)-G, RELAXED);
    atomic_fetch_max_explicit(floats + 2, (float)G, RELAXED);
}

KERNEL(double_atomics_clean)
{
    global atomic_double *doubles = (global atomic_double *)a;
    atomic_fetch_add(doubles, 2.0);
    atomic_fetch_sub(doubles + 1, 1.0);
    atomic_fetch_min(doubles + 2, (double)-G);
    atomic_fetch_max(doubles + 3, (double)G);
}

KERNEL(local_float_atomics_clean)
{
    if (L == 0)
        tile[0] = 0;
    barrier(LOCAL);
    atomic_fetch_add_explicit((local atomic_float *)tile, (float)L, memory_order_relaxed, memory_scope_work_group);
    barrier(LOCAL);
    a[G] = tile[0];
}

KERNEL(float_atomic_outside)
{
    atomic_fetch_add_explicit((global atomic_float *)a + 64 * four, 1.0f, RELAXED);
}

KERNEL(float_atomic_against_a_read)
{
    atomic_fetch_max_explicit((global atomic_float *)a, 1.0f, RELAXED);
    a[1 + G] = a[0];
}

#define EIGHT_LANES __attribute__((intel_reqd_sub_group_size(8)))
#define LANE get_sub_group_local_id()

EIGHT_LANES KERNEL(ballots_and_shuffles_clean)
{
    a[G] = sub_group_ballot(G % 3 == 0).x + 256 * sub_group_shuffle(G, 7 - LANE) + 65536 * sub_group_shuffle_xor(G, 1);
}

EIGHT_LANES KERNEL(intel_shuffles_clean)
{
    a[G] = intel_sub_group_shuffle(G, 7 - LANE) + 256 * intel_sub_group_shuffle_xor(G, 2);
    a[64 + G] = intel_sub_group_shuffle_down(G, -G, 3) + 256 * intel_sub_group_shuffle_up(-G, G, 3);
    a[128 + G] = intel_sub_group_shuffle((short)G, 1) + 256 * intel_sub_group_shuffle((uchar)G, 2);
}

EIGHT_LANES KERNEL(intel_blocks_clean)
{
    global uint *own = (global uint *)a + (G - LANE) * 4;
    uint2 words = intel_sub_group_block_read2(own);
    ushort half_word = intel_sub_group_block_read_us((global ushort *)own);
    uchar2 bytes = intel_sub_group_block_read_uc2((global uchar *)own);
    intel_sub_group_block_write(own + 16, words.y + half_word);
    intel_sub_group_block_write_uc2((global uchar *)(own + 24), bytes.yx);
}
