// kernel: signed_quotient
// global: 4
// local: 2
// arg: buffer int 4 2,-3,0,7
// expect: divrem-overflow group=1,0,0 local=0,0,0
// twin: arg0 2,-3,-1,7
// after-print: arg0 420,-280,840,120
// after-halt: arg0 420,-280,0,120

kernel void signed_quotient(global int *a)
{
    size_t i = get_global_id(0);
    a[i] = 840 / a[i]; // <- here
}

// kernel: unsigned_remainder
// arg: buffer ulong 4 2,3,0,7
// after-print: arg0 1,1,0,1
// after-halt: arg0 1,1,0,1

kernel void unsigned_remainder(global ulong *a)
{
    size_t i = get_global_id(0);
    a[i] = 841 % a[i]; // <- here
}

// kernel: one_lane
// arg: buffer int 16 1,2,3,4,1,2,3,4,2,0,3,4,1,2,3,4
// twin: arg0 1,2,3,4
// after-print: arg0 12,6,4,3,12,6,4,3,6,12,4,3,12,6,4,3
// after-halt: arg0 12,6,4,3,12,6,4,3,2,0,3,4,12,6,4,3

// Only the bad lane's divisor becomes 1.
kernel void one_lane(global int4 *a)
{
    size_t i = get_global_id(0);
    a[i] = (int4)(12) / a[i]; // <- here
}

// kernel: three_lanes
// arg: buffer uchar 16 1,2,3,0,1,2,3,0,2,3,0,0,1,2,3,0
// expect: divrem-overflow group=1,0,0 local=0,0,0
// twin: arg0 1,2,3,0

// The fourth byte of each vector is padding, and zero.
kernel void three_lanes(global uchar3 *a)
{
    size_t i = get_global_id(0);
    uchar3 quotient = (uchar3)(12) / a[i]; // <- here
    vstore3(quotient, 0, (global uchar *)&a[i]);
}

// kernel: truncated_divisor
// arg: buffer int 4 1,255,256,7
// expect: divrem-overflow group=1,0,0 local=0,0,0
// twin: arg0 1,255,257,7

// The guard tests the value before it is narrowed.
kernel void truncated_divisor(global int *a)
{
    size_t i = get_global_id(0);
    int x = a[i];
    if (x > 0)
        a[i] = 840 / (uchar)x; // <- here
}

// kernel: by_local_id
// global: 2
// local: 2
// expect: divrem-overflow group=0,0,0 local=0,0,0
// after-print: arg0 2,-3

kernel void by_local_id(global int *a)
{
    a[get_global_id(0)] /= (int)get_local_id(0); // <- here
}
