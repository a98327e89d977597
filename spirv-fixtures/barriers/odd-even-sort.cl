// kernel: odd_even_sort
// global: 16
// local: 8
// arg: buffer int 32 13,12,11,10,9,8,7,6,5,4,3,2,1
// expect: clean

static void order(global int *pair)
{
    if (pair[0] > pair[1]) {
        int first = pair[0];
        pair[0] = pair[1];
        pair[1] = first;
    }
}

kernel void odd_even_sort(global int *data)
{
    size_t me = get_local_id(0), size = get_local_size(0);
    global int *mine = data + 2 * get_global_id(0);
    for (size_t round = 0; round < size; round++) {
        order(mine);
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (me + 1 < size)
            order(mine + 1);
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
