// A fault for each check, for tests/run/hosts/faults.c. A faulty line names the check that finds it.
// A kernel named `needs_CHECK` would crash or hang without that check. The other faults do no harm if they are let go.
#define KERNEL(name) \
    kernel void name(global int *zeros, global int *unwritten, local int *tile, global int *freed, int four)
#define L ((int)get_local_id(0))

typedef struct { int low[4], high[4]; } Halves;
typedef struct { int *at; int count; } View;

KERNEL(arithmetic)
{
    int sum = (INT_MAX - 3) + four; // <- signed-integer-overflow
    int whole = (int)(1e20f * four); // <- float-cast-overflow
    float ratio = 1.0f / (four - 4); // <- float-divide-by-zero
    int held = clamp(L, four, 0); // <- builtin
    global int *wrapped = zeros + ((long)four << 60); // <- pointer-overflow
    zeros[L] = sum ^ whole ^ as_int(ratio) ^ held ^ (wrapped != 0);
}

KERNEL(accesses)
{
    int read = *(global int *)((global char *)zeros + four / 2); // <- alignment
    read ^= ((global Halves *)zeros)->low[four]; // <- bounds
    read ^= zeros[4 * four]; // <- buffer-bounds
    read ^= freed[L]; // <- use-after-free
    tile[L] = read;
}

// The object of one access is known only at run time, and may be that of any of three checks.
KERNEL(through_memory)
{
    int own[4] = {1, 2, 3, 4};
    View views[3] = {{own, 4}, {zeros, 16}, {freed, 0}};
    int read = views[0].at[views[0].count]; // <- bounds
    read ^= views[1].at[views[1].count]; // <- buffer-bounds
    read ^= views[2].at[views[2].count]; // <- use-after-free
    tile[L] = read;
}

// It leaves the buffer as well as the member, so either check finds it.
KERNEL(beyond_both)
{
    tile[L] = ((global Halves *)zeros)->low[4 * four]; // <- bounds, or else buffer-bounds
}

KERNEL(shared_memory)
{
    tile[0] = L; // <- race
    zeros[L] = unwritten[L]; // <- uninit
}

KERNEL(needs_integer_divide_by_zero)
{
    zeros[L] = L / (four - 4); // <- integer-divide-by-zero
}

KERNEL(needs_null)
{
    global int *chosen = four ? 0 : zeros;
    chosen[L] = 1; // <- null
}

KERNEL(needs_unreachable)
{
    if (four)
        __builtin_unreachable(); // <- unreachable
}

KERNEL(needs_barrier)
{
    if (L < four)
        barrier(CLK_LOCAL_MEM_FENCE); // <- barrier
}
