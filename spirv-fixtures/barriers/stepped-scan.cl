// kernel: stepped_scan
// global: 64
// local: 32
// arg: buffer int 64 1,2,3
// expect: clean

kernel void stepped_scan(global int *data)
{
    local int sums[32];
    int me = get_local_id(0);
    sums[me] = data[get_global_id(0)];
    for (int back = 1; back < 32; back *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int earlier = me >= back ? sums[me - back] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[me] += earlier;
    }
    data[get_global_id(0)] = sums[me];
}
