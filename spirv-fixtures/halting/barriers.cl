// kernel: in_a_barrier_loop
// global: 8
// local: 4
// arg: buffer int 8 1,2,0,4,5,6,7,8
// arg: buffer int 8 zero
// arg: int 3
// expect: divrem-overflow group=0,0,0 local=2,0,0
// twin: arg0 1,2,3,4,5,6,7,8
// after-halt: arg1 _,_,0,_,1,1,1,1

// Item 2 divides by zero. Its group may stop with it, but must not hang, and the other finishes.
#define NOINLINE __attribute__((noinline))
#define ITEM get_global_id(0)
#define LANE get_local_id(0)

// The trip count is known only at run time, where PoCL mistreats a private flag.
kernel void in_a_barrier_loop(global int *v, global int *done, int rounds)
{
    local int slot[4];
    int sum = 0;
    for (int round = 0; round < rounds; round++) {
        slot[LANE] = 840 / (v[ITEM] + (round != 1)); // <- here
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += slot[(LANE + 1) % 4];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    v[ITEM] = sum;
    done[ITEM] = 1;
}

// kernel: barrier_in_a_later_callee

NOINLINE int share(int parts)
{
    return 840 / parts; // <- here
}

NOINLINE int from_neighbour(local int *slot, int value)
{
    slot[LANE] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return slot[(LANE + 1) % 4];
}

kernel void barrier_in_a_later_callee(global int *v, global int *done, int rounds)
{
    local int slot[4];
    v[ITEM] = from_neighbour(slot, share(v[ITEM]));
    done[ITEM] = 1;
}

// kernel: between_a_callees_barriers

NOINLINE int exchange(local int *slot, int parts)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    slot[LANE] = 840 / parts; // <- here
    barrier(CLK_LOCAL_MEM_FENCE);
    return slot[(LANE + 1) % 4];
}

kernel void between_a_callees_barriers(global int *v, global int *done, int rounds)
{
    local int slot[4];
    int sum = 0;
    for (int round = 0; round < rounds; round++)
        sum += exchange(slot, v[ITEM]);
    v[ITEM] = sum;
    done[ITEM] = 1;
}

// kernel: under_a_divergent_branch

kernel void under_a_divergent_branch(global int *v, global int *done, int rounds)
{
    local int slot[4];
    slot[LANE] = 1;
    for (int stride = 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LANE >= 4 - stride)
            slot[LANE] += 840 / v[ITEM] + slot[LANE - stride]; // <- here
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    v[ITEM] = slot[3];
    done[ITEM] = 1;
}

// kernel: after_the_last_barrier
// after-halt: arg1 1,1,0,1,1,1,1,1

kernel void after_the_last_barrier(global int *v, global int *done, int rounds)
{
    local int slot[4];
    slot[3 - LANE] = v[ITEM];
    barrier(CLK_LOCAL_MEM_FENCE);
    v[ITEM] = 840 / slot[3 - LANE]; // <- here
    done[ITEM] = 1;
}

// kernel: barrier_chosen_by_memory

// Every item loads the same condition, so a halted one must not decide otherwise.
kernel void barrier_chosen_by_memory(global int *v, global int *done, int rounds)
{
    local int slot[4];
    slot[LANE] = 840 / v[ITEM]; // <- here
    int seen = 1;
    for (int round = 0; round < v[7] / 4; round++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        seen &= slot[(LANE + 1) % 4] != 0;
    }
    done[ITEM] = seen;
}

// kernel: whole_group_in_two_dimensions
// global: 2 4
// local: 2 2
// arg: buffer int 8 0,0,0,0,5,6,7,8
// arg: buffer int 8 zero
// expect: divrem-overflow
// twin: arg0 1
// after-halt: arg1 0,0,0,0,1,1,1,1

kernel void whole_group_in_two_dimensions(global int *v, global int *done)
{
    size_t i = get_global_id(1) * 2 + get_global_id(0);
    v[i] = 840 / v[i]; // <- here
    barrier(CLK_GLOBAL_MEM_FENCE);
    done[i] = 1;
}
