// kernel: program_scope
// global: 4
// local: 2
// arg: buffer int 4 0,3,4,1
// arg: buffer int 4 9
// std: CL2.0
// expect: out-of-bounds group=1,0,0 local=0,0,0
// twin: arg0 0,3,2,1
// after-print: arg1 5,5,0,5
// after-halt: arg1 5,5,9,5

global int shared_slots[4];

kernel void program_scope(global const int *at, global int *out)
{
    size_t i = get_global_id(0);
    volatile global int *slot = &shared_slots[at[i]];
    *slot = 5;      // <- here
    out[i] = *slot; // <- here
}

// kernel: three_spaces
// after-print: arg1 1,1,0,1
// after-halt: arg1 1,1,9,1

// One callee sees private, local and global objects of different sizes.
__attribute__((noinline)) int is_set(const int *p, int index)
{
    return p[index] != 77 && p[index] != 0; // <- here
}

kernel void three_spaces(global const int *at, global int *out)
{
    local int tile[16];
    size_t i = get_global_id(0);
    int own[4] = {1, 2, 3, 4};
    tile[15 - get_local_id(0)] = 1;
    out[i] = is_set(tile, 15 - get_local_id(0)) * is_set(at, 1) * is_set(own, at[i]);
}
