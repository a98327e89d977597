// kernel: chosen_conversion
// global: 4
// local: 2
// arg: buffer float 4 1e20,3,-1e20,2
// arg: buffer int 4 zero
// expect: float-cast-overflow group=1,0,0 local=0,0,0
// twin: arg0 1e20,3,-7,2
// skip: O0

// Only the conversion that the built-in picks is used.
kernel void chosen_conversion(global const float *in, global int *out)
{
    size_t i = get_global_id(0);
    out[i] = select(0, (int)in[i], in[i] < 1e9f); // <- here
}
