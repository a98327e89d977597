// Local and private objects whose address goes through memory, for tests/run/hosts/faults.c.
#define KERNEL(name) \
    kernel void name(global int *zeros, global int *unwritten, local int *tile, global int *freed, int four)
#define L ((int)get_local_id(0))
#define NOINLINE __attribute__((noinline))

typedef struct { int *at; } Cursor;

// A callee sees only the struct, so it must find the object by its address.
NOINLINE int *element(const Cursor *cursor, int index)
{
    return cursor->at + index;
}

KERNEL(private_overrun)
{
    int before[4] = {0}, own[4] = {0}, after[4] = {0};
    Cursor cursors[3] = {{before}, {own}, {after}};
    *element(cursors + 1, four) = 1; // <- bounds
    zeros[L] = before[L % 4] + after[L % 4];
}

NOINLINE int in_own_frame(int index)
{
    int own[4] = {1, 2, 3, 4};
    Cursor cursor = {own};
    return *element(&cursor, index); // <- bounds
}

KERNEL(overrun_in_a_callee)
{
    zeros[L] = in_own_frame(four);
}

KERNEL(local_overruns)
{
    local int own[16];
    Cursor cursors[2] = {{own}, {tile}};
    *element(cursors, L + 1) = 1; // <- bounds
    *element(cursors + 1, L + 1) = 1; // <- buffer-bounds
}

global int counters[4];

KERNEL(program_scope_overrun)
{
    Cursor cursor;
    cursor.at = counters;
    zeros[L] = *element(&cursor, four); // <- bounds
}

KERNEL(local_race)
{
    Cursor cursor = {tile};
    *element(&cursor, 0) = L; // <- race
}

KERNEL(unwritten_private)
{
    int own[4];
    Cursor cursor = {own};
    *element(&cursor, 0) = 1;
    zeros[L] = *element(&cursor, 1); // <- uninit
}

// The end of one array may be the start of the next, and each write must count for its own.
KERNEL(ends_clean)
{
    local int near[32], far[32];
    int first[4], second[4], third[4];
    Cursor ends[5] = {{first + four}, {second + four}, {third + four}, {near + 8 * four}, {far + 8 * four}};
    for (int k = 0; k < 12; k++)
        *element(ends + k / 4, -1 - k % 4) = k;
    *element(ends + 3, -1 - L) = L;
    *element(ends + 4, -1 - L) = 2 * L;
    barrier(CLK_LOCAL_MEM_FENCE);
    zeros[L] = first[L % 4] + second[L % 4] + third[L % 4] + near[16 + L] + far[16 + L];
}

// Each item has its own address for the variable, on both sides of a barrier.
KERNEL(across_a_barrier_clean)
{
    int own[2];
    Cursor cursor = {own};
    own[0] = L + 1;
    *element(&cursor, 1) = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    zeros[L] = *element(&cursor, 0) * own[1];
}
