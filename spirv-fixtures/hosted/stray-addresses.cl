// Pointers that go through memory while they are outside their object, for tests/run/hosts/faults.c.
#define KERNEL(name) \
    kernel void name(global int *zeros, global int *unwritten, local int *tile, global int *freed, int four)
#define L ((int)get_local_id(0))
#define NOINLINE __attribute__((noinline))

typedef struct { int *at; } Cursor;

NOINLINE int *element(const Cursor *cursor, long index)
{
    return cursor->at + index;
}

NOINLINE void advance(Cursor *cursor, int count)
{
    cursor->at += count;
}

// Arrays that count from 1.
KERNEL(private_clean)
{
    int first[4], second[4], third[4];
    Cursor cursors[3] = {{first - four / 4}, {second - four / 4}, {third - four / 4}};
    for (int k = 0; k < 12; k++)
        *element(cursors + k / 4, 1 + k % 4) = k;
    int sum = 0;
    for (int k = 0; k < 4; k++)
        sum += first[k] + second[k] + third[k];
    zeros[L] = sum;
}

// One item stores the pointers, and all use them.
KERNEL(local_clean)
{
    local int near[32], far[32];
    local Cursor cursors[2];
    if (L == 0) {
        cursors[0].at = near - four;
        cursors[1].at = far - four;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    *element(cursors, four + L) = 1;
    *element(cursors + 1, four + L) = 2;
    zeros[L] = near[L] + far[L];
}

KERNEL(moved_again_clean)
{
    int first[4], second[4], third[4];
    Cursor cursors[3] = {{first}, {second}, {third}};
    for (int k = 0; k < 3; k++) {
        advance(cursors + k, 100 * four);
        advance(cursors + k, 5 - 100 * four);
    }
    for (int k = 0; k < 12; k++)
        *element(cursors + k / 4, k % 4 - 5) = k;
    int sum = 0;
    for (int k = 0; k < 4; k++)
        sum += first[k] + second[k] + third[k];
    zeros[L] = sum;
}

// Each pointer lies in the other object, and another check answers for that.
KERNEL(across_clean)
{
    local int own[16];
    long apart = ((long)tile - (long)own) / 4;
    Cursor cursors[4] = {{own + apart + 1}, {tile - apart + 1}, {own}, {tile}};
    *element(cursors, L - apart - 1) = 1;
    *element(cursors + 1, L + apart - 1) = 2;
    zeros[L] = own[L] + tile[L];
}

KERNEL(buffer_clean)
{
    Cursor cursor = {unwritten - four};
    *element(&cursor, four + L) = 5;
    zeros[L] = unwritten[L];
}

// Other pointers keep their bounds.
KERNEL(overrun_beside_a_stray)
{
    int own[4] = {0}, other[4] = {0};
    Cursor cursors[2] = {{own}, {other - 100 * four}};
    *element(cursors, four) = 1; // <- bounds
    zeros[L] = own[L % 4] + other[L % 4];
}
