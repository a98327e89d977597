// kernel: staged_copy
// global: 32
// local: 16
// arg: buffer int 32 iota
// arg: buffer int 32 zero
// expect: clean

kernel void staged_copy(global const int *in, global int *out)
{
    local int stage[16];
    size_t me = get_local_id(0), start = 16 * get_group_id(0);
    event_t copied = async_work_group_copy(stage, in + start, 16, 0);
    wait_group_events(1, &copied);
    int mirrored = stage[15 - me];
    barrier(CLK_LOCAL_MEM_FENCE);
    stage[me] = 2 * mirrored + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    copied = async_work_group_copy(out + start, stage, 16, 0);
    wait_group_events(1, &copied);
}
