// Races that barriers decide, each beside a twin that has none.
#include "kernel.h"

KERNEL(neighbour)
{
    tile[L] = a[G];
    a[G] = tile[15 - L]; // <- data-race: no barrier lies between them
}

KERNEL(neighbour_clean)
{
    tile[L] = a[G];
    barrier(LOCAL);
    a[G] = tile[15 - L];
}

// The one that writes is the first that read, so the shadow must remember a second.
KERNEL(first_reader_writes)
{
    int first = a[GROUP];
    barrier(LOCAL);
    if (L == 0)
        a[GROUP] = first + 1; // <- data-race: races with a read: the barrier between them lacks CLK_GLOBAL_MEM_FENCE
    a[64 + G] = first;
}

KERNEL(first_reader_writes_clean)
{
    int first = a[GROUP];
    barrier(GLOBAL);
    if (L == 0)
        a[GROUP] = first + 1;
    a[64 + G] = first;
}

KERNEL(global_fence_for_local)
{
    tile[L] = a[G];
    barrier(GLOBAL);
    a[G] = tile[L ^ 1]; // <- data-race: lacks CLK_LOCAL_MEM_FENCE
}

KERNEL(across_groups)
{
    a[G] = 1;
    barrier(GLOBAL);
    a[64 + G] = a[(G + 16) % 64]; // <- data-race: different groups
}

KERNEL(loop_without_second_barrier)
{
    int sum = 0;
    for (int round = 0; round < four; round++) {
        tile[L] = a[G] + round; // <- data-race: no barrier
        barrier(LOCAL);
        sum += tile[(L + 1) % 16];
    }
    a[G] = sum;
}

KERNEL(double_buffer_clean)
{
    int sum = 0;
    for (int round = 0; round < four; round++) {
        local int *own = tile + round % 2 * 16;
        own[L] = a[G] + round;
        barrier(LOCAL);
        sum += own[(L + 1) % 16];
    }
    a[G] = sum;
}

KERNEL(bytes_under_a_word)
{
    ((local char *)tile)[L] = L;
    if (L == 3)
        a[G] = ((local char *)tile)[0]; // <- data-race: at offset 0
}

KERNEL(bytes_clean)
{
    ((local char *)tile)[L] = L;
    ((global short *)a)[G] = ((local char *)tile)[L];
    barrier(LOCAL);
    a[64 + G] = tile[L / 4];
}

KERNEL(overlapping_vectors)
{
    vstore4((int4)G, 0, a + 3 * G); // <- data-race: races with a write:
}

KERNEL(one_lane_each_clean)
{
    local int4 *quads = (local int4 *)tile;
    if (L == 0)
        quads[0] = quads[1] = 0;
    barrier(LOCAL);
    if (L == 0)
        quads[0].x = 5;
    if (L == 1)
        quads[0].yz = 6;
    if (L == 2)
        a[G] = quads[0].w;
}

KERNEL(equal_values)
{
    a[GROUP] = four; // <- data-race: of the same value
}

typedef struct {
    int before, row[4], after;
} Record;

KERNEL(members)
{
    local Record *records = (local Record *)tile;
    records[L / 8].row[L % four] = L; // <- data-race: races with a write:
}

KERNEL(members_clean)
{
    local Record *records = (local Record *)tile;
    records[L / 4].row[L % four] = L;
    if (L < 4)
        records[L].before = records[L].after = 1;
    barrier(LOCAL);
    Record copy = records[L % 4];
    a[G] = copy.row[four - 1] + copy.before;
}

KERNEL(struct_copy)
{
    global Record *records = (global Record *)a;
    if (G == 0)
        records[0] = records[1]; // <- data-race
    if (G == 1)
        records[1].row[2] = 0;
}

KERNEL(copy_of_unfinished_data)
{
    tile[L] = G;
    event_t done = async_work_group_copy(a + 16 * GROUP, tile, 16, 0); // <- data-race: async read (translator)
    wait_group_events(1, &done);
}

KERNEL(barrier_is_no_wait)
{
    event_t done = async_work_group_copy(tile, a + 16 * GROUP, 16, 0);
    barrier(LOCAL);
    a[64 + G] = tile[L]; // <- data-race: has not waited for the copy (translator)
    wait_group_events(1, &done);
}

KERNEL(copies_clean)
{
    event_t done = async_work_group_strided_copy(tile, a + 32 * GROUP, 16, 2, 0);
    a[32 * GROUP + 2 * L + 1] = 0;
    wait_group_events(1, &done);
    tile[16 + L] = tile[15 - L];
    barrier(LOCAL);
    done = async_work_group_copy(a + 128 + 16 * GROUP, tile + 16, 16, 0);
    wait_group_events(1, &done);
    a[128 + G] += 1;
}

// Only item 0 reads the flag, but an optimiser loads it for all.
KERNEL(speculated_clean)
{
    local int flag;
    int own = a[G];
    if (L == 0)
        flag = own + 5;
    a[G] = own + 1;
    if (own % 16 == 0)
        own = flag;
    barrier(LOCAL);
    a[64 + G] = own + flag;
}

KERNEL(speculated_and_used)
{
    local int flag;
    int own = a[G];
    if (L == 0)
        flag = own + 5;
    a[G] = own + 1;
    if (own % 16 < 2)
        own = flag; // <- data-race
    barrier(LOCAL);
    a[64 + G] = own + flag;
}

// The rest tempt the shortcuts: watching only the first group, and no shadow where each item has its own part.

KERNEL(only_in_a_later_group)
{
    tile[L] = 1;
    if (GROUP == 2)
        a[G] = tile[L ^ 1]; // <- data-race
}

void fence_unless(bool skips)
{
    if (!skips)
        barrier(LOCAL);
}

KERNEL(later_group_skips_the_barrier)
{
    tile[L] = G;
    fence_unless(GROUP == 3);
    a[G] = tile[L ^ 1]; // <- data-race
}

KERNEL(only_with_later_data)
{
    tile[a[G] == 50 ? 3 : L] = G; // <- data-race
}

KERNEL(stride_from_the_host)
{
    a[G * (four - 4)] = G; // <- data-race
}

KERNEL(rows_one_short)
{
    a[GROUP * (4 * four - 1) + L] = G; // <- data-race: at offset
}

KERNEL(rows_clean)
{
    a[GROUP * 4 * four + L] += G;
}

KERNEL(index_wraps)
{
    a[(uchar)(G * 8)] = G; // <- data-race
}

KERNEL(shifted_in_place)
{
    a[G] = a[G + 1]; // <- data-race
}

KERNEL(two_leaders)
{
    if (L == 0)
        a[GROUP] = 1;
    if (L == 1)
        a[GROUP] = 2; // <- data-race
}

KERNEL(aliased_arguments)
{
    a[G] = unwritten[G + 1]; // <- data-race
}
