#line 2 "smooth.cl"
kernel void smooth(global const int *in, global int *out, int count)
{
    int i = get_global_id(0);
    int next = i < count ? i + 1 : i;
    out[i] = (in[i] + in[next]) / 2;
}
