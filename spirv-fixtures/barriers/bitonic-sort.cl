// kernel: bitonic_sort
// global: 64
// local: 32
// arg: buffer int 64 9,2,7,4,11,0,5,3,8,1,6
// arg: local 128
// expect: clean

kernel void bitonic_sort(global int *data, local int *keys)
{
    uint me = get_local_id(0);
    keys[me] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint run = 2; run <= get_local_size(0); run *= 2) {
        for (uint gap = run / 2; gap > 0; gap /= 2) {
            int mine = keys[me], theirs = keys[me ^ gap];
            bool wants_less = ((me & run) == 0) == ((me & gap) == 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            keys[me] = wants_less ? min(mine, theirs) : max(mine, theirs);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    data[get_global_id(0)] = keys[me];
}
