// kernel: product_in_an_exit
// global: 4
// local: 2
// arg: buffer int 8 1,2,-3,4,5,6,7,8
// arg: buffer int 8 100000,100000,2,1,100000,100000,1,1
// arg: buffer int 16 zero
// arg: int 4
// expect: clean

// The loop ends at its first element, so the product is never formed. An optimiser branches on it first.
kernel void product_in_an_exit(global const int *stop, global const int *size, global int *out, int n)
{
    size_t i = get_global_id(0);
    int width = size[2 * i], height = size[2 * i + 1];
    for (int k = 0; k < n; k++) {
        if (stop[k] >= 0 || width * height > 5)
            break;
        out[4 * i + k] = k;
    }
}

// kernel: conversion_in_an_exit
// arg: buffer int 8 1,2,-3,4,5,6,7,8
// arg: buffer float 4 1e20,nan,2,-1e20
// arg: buffer int 16 zero
// arg: int 4
// expect: clean

kernel void conversion_in_an_exit(global const int *stop, global const float *limit, global int *out, int n)
{
    size_t i = get_global_id(0);
    float own = limit[i];
    for (int k = 0; k < n; k++) {
        if (stop[k] >= 0 || (int)own > 5)
            break;
        out[4 * i + k] = (int)own;
    }
}

// kernel: product_as_the_bound
// arg: buffer int 8 1,2,-3,4,5,6,7,8
// arg: buffer int 8 1,2,2,1,50000,50000,1,1
// arg: buffer int 16 zero
// arg: int 4
// expect: mul-overflow group=1,0,0 local=0,0,0
// twin: arg1 1,2,2,1,2,2,1,1

// The product wraps to a negative bound, so the test ahead of the loop is its only use.
kernel void product_as_the_bound(global const int *stop, global const int *size, global int *out, int n)
{
    size_t i = get_global_id(0);
    int count = size[2 * i] * size[2 * i + 1]; // <- here
    for (int k = 0; k < count; k++) {
        if (stop[k] < 0)
            break;
        out[4 * i + k] = n;
    }
}

// kernel: product_before_a_loop
// arg: buffer int 8 1,2,-3,4,5,6,7,8
// arg: buffer int 8 1,2,2,1,50000,50000,1,1
// arg: buffer int 16 zero
// arg: int 4
// expect: mul-overflow group=1,0,0 local=0,0,0
// twin: arg1 1,2,2,1,2,2,1,1

kernel void product_before_a_loop(global const int *step, global const int *size, global int *out, int n)
{
    size_t i = get_global_id(0);
    if (size[2 * i] * size[2 * i + 1] > 5) // <- here
        return;
    for (int k = 0; k < n; k++)
        out[4 * i + k] = step[k];
}
