// Built-ins of the extensions that only Intel's runtime announces.
#include "../threads/kernel.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define EIGHT_LANES __attribute__((intel_reqd_sub_group_size(8)))
#define LANE get_sub_group_local_id()

KERNEL(bit_operations_clean)
{
    a[G] = bit_reverse(G) + bitfield_insert(G, 5, 8, 3);
    a[64 + G] = bitfield_extract_signed(G, 1, 3) + 16 * bitfield_extract_unsigned(G, 2, 3);
    a[128 + G] = as_int(bit_reverse((uchar4)(G, 1, 2, 3)));
}

KERNEL(dot_products_clean)
{
    uchar4 big = (uchar4)(G, 200, 3, 255);
    char4 small = (char4)(-1, 2, -G, 4);
    a[G] = dot(big, big) + dot(small, small) + dot(big, small) + dot(small, big);
    a[64 + G] = dot_acc_sat(small, small, INT_MAX - 100) ^ dot_acc_sat(big, big, 7u);
    a[128 + G] = dot_4x8packed_su_int(as_uint(small), as_uint(big)) + dot_acc_sat_4x8packed_ss_int(G, -G, 1);
}

KERNEL(half_atomics_clean)
{
    global atomic_half *halves = (global atomic_half *)a;
    atomic_fetch_add(halves, (half)1);
    atomic_fetch_max(halves + 1, (half)G);
    atomic_store(halves + 64 + G, (half)G);
}

KERNEL(clock_clean)
{
    unwritten[G] = clock_read_device() + clock_read_hilo_sub_group().x;
}

EIGHT_LANES KERNEL(rotations_clean)
{
    a[G] = sub_group_rotate(G, 3) + 256 * sub_group_clustered_rotate(G, 1, 4);
    int up = sub_group_shuffle_up(G, 1);
    int down = sub_group_shuffle_down(G, 1);
    a[64 + G] = LANE == 0 ? down : up;
}

EIGHT_LANES KERNEL(non_uniform_clean)
{
    if (G % 2) {
        a[G] = sub_group_non_uniform_reduce_add(G) + sub_group_non_uniform_scan_inclusive_xor(G);
        a[64 + G] = sub_group_elect() + 2 * sub_group_non_uniform_all(G > 8) + 4 * sub_group_non_uniform_all_equal(G);
    }
    a[128 + G] = sub_group_clustered_reduce_max(G, 4) + 256 * sub_group_broadcast_first(G);
    a[192 + G] = sub_group_ballot_bit_count(get_sub_group_le_mask()) + 16 * sub_group_inverse_ballot((uint4)5);
}

EIGHT_LANES KERNEL(narrow_types_clean)
{
    a[G] = sub_group_reduce_add((short)G) + sub_group_broadcast((char2)(1, G), 3).y;
    a[64 + G] = intel_sub_group_reduce_max((char)-G) + intel_sub_group_scan_inclusive_add((ushort)G);
    a[128 + G] = intel_sub_group_broadcast((uchar2)(G, 1), 2).x + intel_sub_group_scan_exclusive_add((uchar)L);
}

EIGHT_LANES KERNEL(long_and_local_blocks_clean)
{
    global ulong *own = (global ulong *)a + (G - LANE) * 2;
    local uint *shared = (local uint *)tile + L - LANE;
    intel_sub_group_block_write(shared, G);
    sub_group_barrier(LOCAL);
    intel_sub_group_block_write_ul(own + 8, intel_sub_group_block_read_ul(own) + intel_sub_group_block_read(shared));
}
