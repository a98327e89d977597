// kernel: rotate_in_place
// global: 48
// local: 16
// arg: buffer int 48 iota
// arg: int 3
// expect: clean

kernel void rotate_in_place(global int *data, int times)
{
    size_t me = get_local_id(0), size = get_local_size(0);
    global int *ring = data + get_group_id(0) * size;
    while (times-- > 0) {
        int next = ring[(me + 1) % size];
        barrier(CLK_GLOBAL_MEM_FENCE);
        ring[me] = next;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
