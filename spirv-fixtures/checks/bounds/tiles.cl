// kernel: one_too_many
// global: 9
// local: 9
// arg: buffer int 9 iota
// arg: int 0
// expect: out-of-bounds group=0,0,0 local=8,0,0
// twin: arg1 1
// after-print: arg0 0,0,0,0,0,0,0,0,0

// A group that is larger than its tile opens the gate ahead of the tile's tests.
kernel void one_too_many(global int *a, int sits_out)
{
    local int tile[8];
    int l = get_local_id(0);
    if (!sits_out || l < 8)
        tile[l] = a[l]; // <- here
    barrier(CLK_LOCAL_MEM_FENCE);
    a[l] = tile[0];
}

// kernel: one_row_too_many
// global: 1 3
// local: 1 3
// arg: buffer int 3 iota
// expect: out-of-bounds group=0,0,0 local=0,2,0
// after-print: arg0 1,1,1

kernel void one_row_too_many(global int *a)
{
    local int tile[2][4];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = a[y]; // <- here
    barrier(CLK_LOCAL_MEM_FENCE);
    a[y] = tile[1][0];
}

// kernel: fitting_group
// global: 4 2
// local: 4 2
// arg: buffer int 8 iota
// expect: clean

kernel void fitting_group(global int *a)
{
    local int tile[2][4];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = a[4 * y + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[4 * y + x] = tile[1 - y][3 - x];
}
