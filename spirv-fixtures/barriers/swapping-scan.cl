// kernel: swapping_scan
// global: 32
// local: 16
// arg: buffer long 32 iota
// arg: local 128
// arg: local 128
// expect: clean

kernel void swapping_scan(global long *data, local long *from, local long *to)
{
    int me = get_local_id(0);
    from[me] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int back = 1; back < get_local_size(0); back *= 2) {
        to[me] = from[me] + (me >= back ? from[me - back] : 0);
        barrier(CLK_LOCAL_MEM_FENCE);
        local long *other = from;
        from = to;
        to = other;
    }
    data[get_global_id(0)] = from[me];
}
