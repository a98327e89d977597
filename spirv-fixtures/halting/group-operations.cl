// kernel: before_a_reduction
// global: 8
// local: 4
// arg: buffer int 8 1,2,0,4,5,6,7,8
// arg: buffer int 8 zero
// std: CL2.0
// expect: divrem-overflow group=0,0,0 local=2,0,0
// twin: arg0 1,2,3,4,5,6,7,8
// after-halt: arg1 _,_,0,_,1,1,1,1
// skip: pocl

// These wait for the whole group, as a barrier does.
#define ITEM get_global_id(0)

kernel void before_a_reduction(global int *v, global int *done)
{
    v[ITEM] = work_group_reduce_add(840 / v[ITEM]); // <- here
    done[ITEM] = 1;
}

// kernel: before_a_subgroup_operation

#pragma OPENCL EXTENSION cl_khr_subgroups : enable

kernel void before_a_subgroup_operation(global int *v, global int *done)
{
    int share = 840 / v[ITEM]; // <- here
    done[ITEM] = sub_group_reduce_max(share) > 0;
}
