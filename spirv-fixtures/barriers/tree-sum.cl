// kernel: tree_sum
// global: 128
// local: 32
// arg: buffer int 128 iota
// arg: buffer int 4 zero
// arg: local 128
// expect: clean

kernel void tree_sum(global const int *in, global int *sums, local int *part)
{
    size_t me = get_local_id(0);
    part[me] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        if (me < reach)
            part[me] += part[me + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0)
        sums[get_group_id(0)] = part[0];
}
