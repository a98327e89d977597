// kernel: histogram
// global: 64
// local: 32
// arg: buffer uchar 64 iota
// arg: buffer uint 8 zero
// expect: clean

kernel void histogram(global const uchar *in, global uint *totals)
{
    local uint bins[8];
    size_t me = get_local_id(0);
    if (me < 8)
        bins[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[in[get_global_id(0)] * 5 % 8]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < 8)
        atomic_add(&totals[me], bins[me]);
}
