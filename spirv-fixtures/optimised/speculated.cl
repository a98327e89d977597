// kernel: through_a_select
// global: 4
// local: 2
// arg: buffer int 4 2147483647,3,2147483647,-7
// arg: buffer int 4 0,1,1,0
// expect: mul-overflow group=1,0,0 local=0,0,0
// twin: arg1 0,1,0,0
// after-halt: arg0 _,_,2147483647,_

// An optimiser computes each product for every item. Item 0 overflows and throws the result away;
// item 2 overflows and uses it.
#define LOAD size_t i = get_global_id(0); int x = a[i], wanted = flag[i]

kernel void through_a_select(global int *a, global const int *flag)
{
    LOAD;
    a[i] = wanted ? x * x : 0; // <- here
}

// kernel: through_more_arithmetic

kernel void through_more_arithmetic(global int *a, global const int *flag)
{
    LOAD;
    a[i] = wanted ? ((x * x) >> 3) ^ 5 : 1; // <- here
}

// kernel: through_a_logical_and

kernel void through_a_logical_and(global int *a, global const int *flag)
{
    LOAD;
    a[i] = wanted && x * x > 5; // <- here
}

// kernel: through_a_logical_or

kernel void through_a_logical_or(global int *a, global const int *flag)
{
    LOAD;
    a[i] = !wanted || x * x > 5; // <- here
}

// kernel: as_a_branch_condition
// after-halt: arg0 _,_,2147483647,_

kernel void as_a_branch_condition(volatile global int *a, global const int *flag)
{
    LOAD;
    if (wanted && x * x > 5) // <- here
        a[i] = 1;
}

// kernel: as_an_argument

__attribute__((noinline)) void put(global int *to, int value)
{
    *to = value;
}

kernel void as_an_argument(global int *a, global const int *flag)
{
    LOAD;
    put(a + i, wanted ? x * x : 0); // <- here
}

// kernel: as_a_return_value

__attribute__((noinline)) int square_if(int wanted, int x)
{
    return wanted ? x * x : 0; // <- here
}

kernel void as_a_return_value(global int *a, global const int *flag)
{
    LOAD;
    a[i] = square_if(wanted, x);
}

// kernel: hoisted_out_of_a_loop

kernel void hoisted_out_of_a_loop(volatile global int *a, global const int *flag)
{
    LOAD;
    for (int k = 0; k < 4 + flag[0]; k++)
        if (flag[k] && k == i)
            a[i] = x * x; // <- here
}

// kernel: carried_round_a_loop
// skip: backend-O2

kernel void carried_round_a_loop(global int *a, global const int *flag)
{
    LOAD;
    int kept = 0;
    for (int k = 0; k < 4 + flag[0]; k++)
        kept ^= flag[k] && k == i ? x * (x - k) : k; // <- here
    a[i] = kept;
}

// kernel: in_one_lane

kernel void in_one_lane(global int *a, global const int *flag)
{
    LOAD;
    int2 pair = (int2)(x, 1);
    if (wanted)
        pair.y = x * x; // <- here
    a[i] = pair[flag[1]];
}

// kernel: through_a_float

kernel void through_a_float(global int *a, global const int *flag)
{
    LOAD;
    a[i] = as_int(wanted ? (float)(x * x) + 1.0f : 0.0f); // <- here
}

// kernel: conversion
// arg: buffer float 4 nan,3,3e9,-7
// arg: buffer int 4 0,1,1,0
// expect: float-cast-overflow group=1,0,0 local=0,0,0
// twin: arg1 0,1,0,0

// An optimiser drops the guard and multiplies the bad conversion by zero.
kernel void conversion(global const float *value, global int *weight)
{
    size_t i = get_global_id(0);
    float v = value[i];
    int w = weight[i];
    weight[i] = w == 0 ? 0 : w * (int)v; // <- here
}

// kernel: lane_index
// arg: buffer int 4 100,3,4,-7
// arg: buffer int 4 0,1,1,0
// expect: vector-index-out-of-bounds group=1,0,0 local=0,0,0
// twin: arg1 0,1,0,0

kernel void lane_index(global int *a, global const int *flag)
{
    LOAD;
    int4 v = vload4(0, flag);
    a[i] = wanted ? v[x] : 0; // <- here
}
