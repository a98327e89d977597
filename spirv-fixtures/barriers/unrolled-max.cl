// kernel: unrolled_max
// global: 32
// local: 16
// arg: buffer float 100 3,9,-4,7,12,0,5
// arg: buffer float 2 zero
// arg: int 100
// expect: clean

kernel void unrolled_max(global const float *in, global float *out, int count)
{
    local float best[16];
    int me = get_local_id(0);
    float mine = -INFINITY;
    for (int i = get_global_id(0); i < count; i += get_global_size(0))
        mine = fmax(mine, in[i] + i);
    best[me] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < 4)
        best[me] = fmax(fmax(best[me], best[me + 4]), fmax(best[me + 8], best[me + 12]));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < 2)
        best[me] = fmax(best[me], best[me + 2]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 0)
        out[get_group_id(0)] = fmax(best[0], best[1]);
}
