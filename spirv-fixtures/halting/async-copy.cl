// kernel: before_an_async_copy
// global: 8
// local: 4
// arg: buffer int 8 1,2,0,4,5,6,7,8
// arg: buffer int 8 zero
// expect: divrem-overflow group=0,0,0 local=2,0,0
// twin: arg0 1,2,3,4,5,6,7,8
// after-halt: arg1 _,_,0,_,1,1,1,1
// skip: backend

// The whole group must reach the copy and the wait, or none of it.
kernel void before_an_async_copy(global int *v, global int *done)
{
    local int tile[4];
    int share = 840 / v[get_global_id(0)]; // <- here
    event_t copied = async_work_group_copy(tile, v + 4, 4, 0);
    wait_group_events(1, &copied);
    done[get_global_id(0)] = share + tile[3 - get_local_id(0)] > 0;
}
