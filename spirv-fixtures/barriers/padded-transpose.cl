// kernel: padded_transpose
// global: 16 8
// local: 4 4
// arg: buffer short 128 iota
// arg: buffer short 128 zero
// expect: clean

kernel void padded_transpose(global const short *in, global short *out)
{
    local short tile[4][5];
    size_t x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * get_global_size(0) + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(4 * get_group_id(0) + y) * get_global_size(1) + 4 * get_group_id(1) + x] = tile[x][y];
}
