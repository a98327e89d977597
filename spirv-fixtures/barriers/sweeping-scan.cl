// kernel: sweeping_scan
// global: 32
// local: 16
// arg: buffer uint 64 4,1,7
// arg: local 128
// expect: clean

kernel void sweeping_scan(global uint *data, local uint *tree)
{
    uint me = get_local_id(0), count = 2 * get_local_size(0), stride = 1;
    vstore2(vload2(get_global_id(0), data), me, tree);
    for (uint active = count / 2; active > 0; active /= 2, stride *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active)
            tree[stride * (2 * me + 2) - 1] += tree[stride * (2 * me + 1) - 1];
    }
    if (me == 0)
        tree[count - 1] = 0;
    for (uint active = 1; active < count; active *= 2) {
        stride /= 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active) {
            uint left = stride * (2 * me + 1) - 1, right = left + stride, kept = tree[left];
            tree[left] = tree[right];
            tree[right] += kept;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore2(vload2(me, tree), get_global_id(0), data);
}
