// kernel: from_outside_the_group
// global: 8
// local: 4
// arg: buffer int 8 iota
// arg: int 4
// std: CL2.0
// expect: invalid-builtin
// twin: arg1 3
// after-halt: arg0 0,1,2,3,4,5,6,7

kernel void from_outside_the_group(global int *a, int source)
{
    size_t i = get_global_id(0);
    a[i] = work_group_broadcast(a[i], source); // <- here
}

// kernel: from_outside_the_second_dimension
// global: 4 2
// local: 4 2
// arg: buffer int 8 iota
// arg: int 2
// twin: arg1 1

kernel void from_outside_the_second_dimension(global int *a, int row)
{
    size_t i = get_global_id(1) * 4 + get_global_id(0);
    a[i] = work_group_broadcast(a[i], 3, row); // <- here
}
