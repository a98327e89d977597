// kernel: counter_behind_a_generic_pointer
// global: 8
// local: 4
// std: CL2.0
// arg: buffer int 8 1,2,0,4,5,6,7,8
// arg: buffer int 8 zero
// expect: divrem-overflow group=0,0,0 local=2,0,0
// twin: arg0 1,2,3,4
// after-halt: arg1 _,_,0,_,1,1,1,1
// skip: pocl

#pragma OPENCL EXTENSION cl_khr_subgroups : enable

__attribute__((noinline)) void bump(int *counter)
{
    *counter += 1;
}

// The halted item may not store through `counter`, so its loop would never end by itself.
kernel void counter_behind_a_generic_pointer(global int *v, global int *done)
{
    size_t i = get_global_id(0);
    v[i] = 840 / v[i]; // <- here
    for (int round = 0; round < 8; bump(&round))
        if (round == 2)
            barrier(CLK_LOCAL_MEM_FENCE);
    bump(done + i);
}

// kernel: loop_on_a_subgroup_vote

kernel void loop_on_a_subgroup_vote(global int *v, global int *done)
{
    size_t i = get_global_id(0);
    int steps = v[i] + 2, step = 0;
    v[i] = 840 / v[i]; // <- here
    while (sub_group_any(step < steps))
        if (step < steps)
            step++;
    done[i] = step == steps;
}
