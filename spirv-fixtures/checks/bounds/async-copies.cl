// kernel: into_local
// global: 4
// local: 4
// arg: buffer int 32 iota
// arg: int 9
// expect: out-of-bounds
// twin: arg1 8
// after-halt: arg0 0,1,2,3
// skip: backend

kernel void into_local(global int *a, int count)
{
    local int tile[8];
    event_t copied = async_work_group_copy(tile, a, count, 0); // <- here
    wait_group_events(1, &copied);
    a[get_global_id(0)] = tile[7 - get_local_id(0)];
}

// kernel: strided_out_of_local
// after-print: arg0 0,1,2,3
// skip: backend

// The stride applies to the global side only.
kernel void strided_out_of_local(global int *a, int count)
{
    local int tile[8];
    tile[get_local_id(0)] = tile[get_local_id(0) + 4] = -1;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copied = async_work_group_strided_copy(a, tile, count, 3, 0); // <- here
    wait_group_events(1, &copied);
}

// kernel: more_events_than_listed
// arg: buffer int 32 iota
// arg: int 3
// expect: out-of-bounds
// twin: arg1 2
// after-print: arg0 3,2,1,0
// skip: backend

kernel void more_events_than_listed(global int *a, int count)
{
    local int tile[8];
    event_t copied[2];
    copied[0] = async_work_group_copy(tile, a, 4, 0);
    copied[1] = async_work_group_copy(tile + 4, a + 4, 4, 0);
    wait_group_events(count, copied); // <- here
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(0)] = tile[3 - get_local_id(0)];
}
