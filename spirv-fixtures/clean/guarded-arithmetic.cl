// kernel: add_capped
// global: 8
// local: 4
// arg: buffer int 8 0,1,2147483647,2147483547,2147483548,-5,-2147483648,9
// arg: int 100
// expect: clean

// An optimiser computes the sum above its guard.
kernel void add_capped(global int *a, int step)
{
    size_t i = get_global_id(0);
    int v = a[i], r = INT_MAX;
    if (v <= INT_MAX - step)
        r = v + step;
    a[i] = r;
}

// kernel: safe_divide
// global: 8
// local: 4
// arg: buffer int 8 10,-2147483648,7,-2147483648,0,9,-9,2147483647
// arg: buffer int 8 0,-1,2,1
// arg: buffer int 32 iota
// expect: clean

kernel void safe_divide(global int *a, global const int *b, global int4 *v)
{
    size_t i = get_global_id(0);
    int n = a[i], d = b[i];
    a[i] = (d == 0 || (n == INT_MIN && d == -1)) ? 0 : n / d + n % d;
    int4 dv = (int4)(d, 1, 0, 3);
    v[i] = v[i] / select(dv, (int4)(1), dv == 0);
}

// kernel: to_cell
// global: 8
// local: 4
// arg: buffer float 8 1.5,-2.5,3e9,-3e9,nan,inf,2147483520,-2147483648
// arg: buffer int 8 zero
// expect: clean

kernel void to_cell(global const float *in, global int *out)
{
    size_t i = get_global_id(0);
    float v = in[i];
    out[i] = (v >= -2147483648.0f && v < 2147483648.0f) ? (int)v : -1;
}

// kernel: square_capped
// global: 8
// local: 4
// arg: buffer int 8 3,46340,46341,-46340,-46341,2147483647,-2147483648,0
// expect: clean

kernel void square_capped(global int *a)
{
    size_t i = get_global_id(0);
    int x = a[i];
    a[i] = (x >= -46340 && x <= 46340) ? x * x : INT_MAX;
}

// kernel: pick_or_zero
// global: 8
// local: 4
// arg: buffer float 32 iota
// arg: buffer int 8 0,3,4,-1,2,100,1,7
// arg: buffer float 8 zero
// expect: clean

// An optimiser extracts the lane above its guard.
kernel void pick_or_zero(global const float4 *px, global const int *channel, global float *out)
{
    size_t i = get_global_id(0);
    float4 v = px[i];
    uint c = channel[i];
    out[i] = c < 4 ? v[c] : 0.0f;
}

// kernel: wrap_negative
// global: 8
// local: 4
// arg: buffer int 64 iota
// arg: int 100000
// arg: int 100000
// arg: int 8
// expect: clean

// No element is negative, so w * h is never evaluated; it is loop-invariant.
kernel void wrap_negative(global int *index, int w, int h, int n)
{
    global int *row = index + get_global_id(0) * n;
    for (int k = 0; k < n; k++)
        if (row[k] < 0)
            row[k] += w * h;
}
