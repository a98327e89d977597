// kernel: full_scale
// global: 4
// local: 2
// arg: buffer float 4 0,-1,1,0.5
// arg: buffer int 4 9
// expect: float-cast-overflow group=1,0,0 local=0,0,0
// twin: arg0 0,-1,0.99999994,0.5
// after-print: arg1 0,-2147483648,_,1073741824
// after-halt: arg1 0,-2147483648,9,1073741824

// (float)INT_MAX is 2^31, so full scale does not fit.
kernel void full_scale(global const float *in, global int *out)
{
    size_t i = get_global_id(0);
    out[i] = (int)(in[i] * (float)INT_MAX); // <- here
}

// kernel: nan_passes_the_guard
// arg: buffer float 4 1e9,-7,nan,3
// arg: buffer int 4 9
// expect: float-cast-overflow group=1,0,0 local=0,0,0
// twin: arg0 1e9,-7,inf,3

kernel void nan_passes_the_guard(global const float *in, global int *out)
{
    size_t i = get_global_id(0);
    float v = in[i];
    out[i] = v < -100.0f || v > 100.0f ? 0 : (int)v; // <- here
}

// kernel: negative_to_unsigned
// arg: buffer double 4 0,-0.5,-1,1e19
// arg: buffer ulong 4 9
// expect: float-cast-overflow group=1,0,0 local=0,0,0
// twin: arg0 0,-0.5,-0.999999,1e19

kernel void negative_to_unsigned(global const double *in, global ulong *out)
{
    size_t i = get_global_id(0);
    out[i] = (ulong)in[i]; // <- here
}

// kernel: rounded_to_even
// arg: buffer float 4 0,-0.5,255.5,254.5
// arg: buffer uchar 4 9
// expect: float-cast-overflow group=1,0,0 local=0,0,0
// twin: arg0 0,-0.5,255.49,254.5

kernel void rounded_to_even(global const float *in, global uchar *out)
{
    size_t i = get_global_id(0);
    out[i] = convert_uchar_rte(in[i]); // <- here
}

// kernel: one_lane_rounded_down
// arg: buffer float 8 0,32767.9,1,2,3,-32768.5,4,5
// arg: buffer short 8 9
// expect: float-cast-overflow group=1,0,0 local=0,0,0
// twin: arg0 0,32767.9,1,2,3,-32768,4,5

kernel void one_lane_rounded_down(global const float2 *in, global short2 *out)
{
    size_t i = get_global_id(0);
    out[i] = convert_short2_rtn(in[i]); // <- here
}
