// kernel: radix_split
// global: 32
// local: 16
// arg: buffer uchar 32 5,14,3,8,9,2,15
// expect: clean

static int count_before(local int *flags, int me, int flag, private int *total)
{
    flags[me] = flag;
    barrier(CLK_LOCAL_MEM_FENCE);
    int before = *total = 0;
    for (int other = 0; other < 16; other++) {
        before += other < me ? flags[other] : 0;
        *total += flags[other];
    }
    return before;
}

kernel void radix_split(global uchar *data)
{
    local int flags[16];
    local uchar keys[16];
    int me = get_local_id(0);
    uchar key = data[get_global_id(0)];
    for (int bit = 0; bit < 4; bit++) {
        int is_low = !(key >> bit & 1), lows, before = count_before(flags, me, is_low, &lows);
        keys[is_low ? before : lows + me - before] = key;
        barrier(CLK_LOCAL_MEM_FENCE);
        key = keys[me];
    }
    data[get_global_id(0)] = key;
}
