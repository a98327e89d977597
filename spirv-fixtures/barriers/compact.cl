// kernel: compact
// global: 64
// local: 16
// arg: buffer int 64 3,-1,4,-1,-5,9,2
// arg: buffer int 64 zero
// arg: buffer int 1 zero
// expect: clean

kernel void compact(global const int *in, global int *out, global int *length)
{
    local int count, start;
    bool leads = get_local_id(0) == 0;
    int value = in[get_global_id(0)];
    if (leads)
        count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int place = value > 0 ? atomic_inc(&count) : -1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (leads)
        start = atomic_add(length, count);
    barrier(CLK_LOCAL_MEM_FENCE);
    // The groups come in any order, so only the count of the values is certain.
    if (place >= 0)
        out[start + place] = 1;
}
