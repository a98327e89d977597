// kernel: jump_pointers
// global: 32
// local: 16
// arg: buffer int 32 0,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14
// expect: clean

kernel void jump_pointers(global int *parents)
{
    local int parent[16];
    int me = get_local_id(0);
    parent[me] = parents[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int round = 0; round < 4; round++) {
        int grandparent = parent[parent[me]];
        barrier(CLK_LOCAL_MEM_FENCE);
        parent[me] = grandparent;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    parents[get_global_id(0)] = parent[me];
}
