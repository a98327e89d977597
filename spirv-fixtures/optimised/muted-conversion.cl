// kernel: mute
// global: 4
// local: 2
// arg: buffer int 4 0,3,0,0
// arg: buffer float 4 nan,2.5,1e20,-1e20
// expect: clean

// The optimiser converts every sample, since a gain of 0 makes the product 0 whatever the conversion gave.
kernel void mute(global int *gain, global const float *samples)
{
    size_t i = get_global_id(0);
    float sample = samples[i];
    int factor = gain[i];
    gain[i] = factor ? factor * (int)sample : 0;
}
