// kernel: read_lane
// global: 4
// local: 2
// arg: buffer int 4 0,3,4,1
// arg: buffer int 16 iota
// expect: vector-index-out-of-bounds group=1,0,0 local=0,0,0
// twin: arg0 0,3,3,1
// after-print: arg0 0,7,_,13
// after-halt: arg0 0,7,4,13

kernel void read_lane(global int *lane, global const int4 *vectors)
{
    size_t i = get_global_id(0);
    int4 v = vectors[i];
    lane[i] = v[lane[i]]; // <- here
}

// kernel: write_lane
// arg: buffer int 4 0,1,-1,1
// arg: buffer int 8 zero
// expect: vector-index-out-of-bounds group=1,0,0 local=0,0,0
// twin: arg0 0,1
// after-halt: arg1 7,0,0,7,0,0,0,7

kernel void write_lane(global const int *lane, global int2 *vectors)
{
    size_t i = get_global_id(0);
    int2 v = vectors[i];
    v[lane[i]] = 7; // <- here
    vectors[i] = v;
}
