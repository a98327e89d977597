// Correct kernels in which a whole group may skip a barrier, or a loop that PoCL gives one. All take 8 items in groups
// of 4, two buffers of 8 ints, and a positive number.

kernel void loop_after_a_return(global const int *a, global int *out, int n)
{
    size_t i = get_global_id(0);
    int squares[4];
    if (n <= 0)
        return;
    for (int k = 0; k < 8; k++)
        squares[k & 3] = k * k;
    out[i] = squares[i & 3] + a[i];
}

// The optimiser takes the test for null out of the loop, and a halt is a way round it.
kernel void loop_over_a_buffer(global const int *a, global int *out, int n)
{
    size_t i = get_global_id(0);
    int mixed = 0;
    for (int k = 0; k < n; k++)
        mixed ^= a[k];
    out[i] = mixed + a[i];
}

kernel void barrier_after_a_return(global const int *a, global int *out, int n)
{
    local int tile[4];
    size_t i = get_global_id(0);
    if (n <= 0)
        return;
    tile[i & 3] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = 100 / (tile[3 - (i & 3)] + n);
}

kernel void branch_after_that_barrier(global const int *a, global int *out, int n)
{
    local int tile[4];
    size_t i = get_global_id(0);
    if (n <= 0)
        return;
    tile[i & 3] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i & 1)
        out[i] = tile[3 - (i & 3)];
}
