// kernel: guarded_product_round_a_barrier_loop
// global: 8
// local: 4
// arg: buffer int 8 1,2147483647,46341,4,5,6,2147483647,8
// arg: buffer int 8 zero
// arg: int 3
// expect: mul-overflow group=0,0,0 local=2,0,0
// twin: arg0 1,2147483647,3,4,5,6,2147483647,8
// after-halt: arg1 _,_,0,_,1,1,1,1

// Once optimised, each item carries its own fault tag across barriers. Items 1 and 6 overflow only
// in the product that the guard throws away.
kernel void guarded_product_round_a_barrier_loop(global int *v, global int *done, int rounds)
{
    size_t i = get_global_id(0);
    int value = v[i];
    bool saturated = value == INT_MAX;
    for (int round = 0; round < rounds; round++) {
        value = saturated ? value : value * value >> 4; // <- here
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    v[i] = value;
    done[i] = 1;
}

// kernel: bad_store_before_a_barrier
// arg: buffer int 8 0,1,4,3,0,1,2,3
// arg: buffer int 8 zero
// expect: out-of-bounds group=0,0,0 local=2,0,0
// twin: arg0 0,1,2,3
// after-halt: arg1 _,_,0,_,1,1,1,1

kernel void bad_store_before_a_barrier(global int *v, global int *done)
{
    local int slot[4];
    slot[v[get_global_id(0)]] = 1; // <- here
    barrier(CLK_LOCAL_MEM_FENCE);
    done[get_global_id(0)] = slot[3 - get_local_id(0)];
}
