// For tools/check-gpu. Each of the first `faulty` items has a fault, at one of two sites.

kernel void plain(global int *a, int faulty)
{
    int i = get_global_id(0);
    int divisor = a[i] - (i < faulty);
    a[i] = i % 2 ? 840 / divisor : 840 % divisor;
}

kernel void ahead_of_barrier(global int *a, int faulty)
{
    local int tile[256];
    int i = get_global_id(0), l = get_local_id(0);
    tile[l] = i % 2 ? a[i] + (i < faulty ? INT_MAX : 0) : 840 / (a[i] - (i < faulty));
    barrier(CLK_LOCAL_MEM_FENCE);
    a[i] = tile[255 - l];
}
