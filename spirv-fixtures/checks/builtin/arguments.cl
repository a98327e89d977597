// kernel: clamp_signed
// global: 4
// local: 2
// arg: buffer int 4 9,2,-1,0
// expect: invalid-builtin group=1,0,0 local=0,0,0
// twin: arg0 9,2,0,0
// after-print: arg0 5,2,_,0
// after-halt: arg0 5,2,-1,0

kernel void clamp_signed(global int *a)
{
    size_t i = get_global_id(0);
    a[i] = clamp(5, 0, a[i]); // <- here
}

// kernel: clamp_float_lane
// arg: buffer float 8 1,2,3,4,5,0.5,7,8
// expect: invalid-builtin group=1,0,0 local=0,0,0
// twin: arg0 1,2,3,4,5,1,7,8

kernel void clamp_float_lane(global float2 *a)
{
    size_t i = get_global_id(0);
    a[i] = clamp((float2)(3.0f), (float2)(1.0f), a[i]); // <- here
}

// kernel: mul24_signed
// arg: buffer int 4 8388607,-8388608,8388608,0
// expect: invalid-builtin group=1,0,0 local=0,0,0
// twin: arg0 8388607,-8388608,1,0

kernel void mul24_signed(global int *a)
{
    size_t i = get_global_id(0);
    a[i] = mul24(3, a[i]); // <- here
}

// kernel: mad24_unsigned
// arg: buffer uint 4 16777215,0,16777216,1
// expect: invalid-builtin group=1,0,0 local=0,0,0
// twin: arg0 16777215,0,8388608,1

// The addend may use all 32 bits.
kernel void mad24_unsigned(global uint *a)
{
    size_t i = get_global_id(0);
    a[i] = mad24(a[i], 3u, 0xf0000000u); // <- here
}
