// kernel: below_zero
// global: 4
// local: 2
// arg: buffer long 4 0,8,-4611686018427387904,3
// expect: pointer-overflow group=1,0,0 local=0,0,0
// twin: arg0 0,8,32,3
// after-print: arg0 0,8,-4611686018427387904,3
// after-halt: arg0 0,8,-4611686018427387904,3

// The callee is a use of the pointer that an optimiser cannot fold.
__attribute__((noinline)) long distance_between(global const void *from, global const void *to)
{
    return (ulong)to - (ulong)from;
}

kernel void below_zero(global long *offset)
{
    size_t i = get_global_id(0);
    offset[i] = distance_between(offset, (global char *)offset + offset[i]); // <- here
}

// kernel: scaled_index_wraps
// arg: buffer long 4 0,4,2305843009213693953,3
// expect: pointer-overflow group=1,0,0 local=0,0,0
// twin: arg0 0,4,1,3
// after-halt: arg0 0,32,2305843009213693953,24

// Eight times the index is 2^64 + 8, so the address looks harmless.
kernel void scaled_index_wraps(global long *offset)
{
    size_t i = get_global_id(0);
    offset[i] = distance_between(offset, offset + offset[i]); // <- here
}

// kernel: backwards
// arg: buffer long 4 0,-1,-4,-2
// expect: clean

kernel void backwards(global long *offset)
{
    size_t i = get_global_id(0);
    global long *end = offset + 4;
    offset[i] = distance_between(offset, end + offset[i]);
}
