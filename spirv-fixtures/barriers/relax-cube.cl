// kernel: relax_cube
// global: 8 4 4
// local: 4 4 4
// arg: buffer int 128 iota
// arg: int 3
// expect: clean

kernel void relax_cube(global int *field, int steps)
{
    local int cube[4][4][4];
    int x = get_local_id(0), y = get_local_id(1), z = get_local_id(2);
    global int *cell = field + (z * 4 + y) * get_global_size(0) + get_global_id(0);
    int value = *cell;
    for (int step = 0; step < steps; step++) {
        cube[z][y][x] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = (cube[z][y][(x + 1) % 4] + cube[z][(y + 1) % 4][x] + cube[(z + 1) % 4][y][x]) / 3;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    *cell = value;
}
