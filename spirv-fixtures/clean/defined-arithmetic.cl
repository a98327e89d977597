// kernel: tick
// global: 16
// local: 4
// arg: buffer int 1 2147483640
// arg: buffer int 16 iota
// expect: clean

// Signed atomic addition is defined to wrap.
kernel void tick(global int *clock, global const int *step)
{
    atomic_add(clock, step[get_global_id(0)]);
}

// kernel: edges
// global: 4
// local: 2
// arg: buffer float 4 -0.99,255.99,0,128.5
// arg: buffer uchar 4 zero
// arg: buffer int 4 1,-1,1073741824,3
// arg: int 33
// expect: clean

// A cast truncates before its range matters; OpenCL C masks shift counts.
kernel void edges(global const float *f, global uchar *px, global int *bits, int count)
{
    size_t i = get_global_id(0);
    px[i] = (uchar)f[i];
    bits[i] = clamp(bits[i] << count, INT_MIN, INT_MAX) ^ clamp(bits[i], count, count);
}

// kernel: narrow
// global: 8
// local: 4
// arg: buffer char 8 127,-128,100,-100
// arg: buffer short 8 32767,-32768,300,-300
// expect: clean

// Scalars are computed in int and then narrowed, which is not an overflow.
kernel void narrow(global char *c, global short *s)
{
    size_t i = get_global_id(0);
    char a = c[i];
    short b = s[i];
    a++;
    b *= b;
    b--;
    c[i] = -a + c[i];
    s[i] = b + s[i] / (short)-1;
}

// kernel: contract
// global: 4096
// local: 64
// arg: buffer float 4096 iota
// arg: buffer float 4096 0.1,0.7,1.3,-3.3,2.9
// expect: clean

// The bits depend on whether each multiply and add are fused.
kernel void contract(global float *a, global const float *b)
{
    size_t i = get_global_id(0);
    float x = a[i], y = b[i];
    a[i] = x * y + 0.3f * y - y * y;
}

// kernel: saturate
// global: 8
// local: 4
// arg: buffer float 8 -1,300,nan,1e20,-1e20,127.5,inf,0
// arg: buffer int 8 2147483647,-2147483648,5,-5
// arg: buffer uchar 8 zero
// arg: buffer int 8 zero
// expect: clean

kernel void saturate(global const float *f, global int *n, global uchar *px, global int *cell)
{
    size_t i = get_global_id(0);
    px[i] = convert_uchar_sat_rte(f[i]);
    cell[i] = convert_int_sat(f[i]);
    int v = n[i];
    n[i] = add_sat(v, 100) ^ sub_sat(v, 100) ^ mad_sat(v, v, 1) ^ hadd(v, v) ^ mul_hi(v, v);
}

// kernel: checksum_lanes
// global: 16
// local: 8
// arg: buffer uint 64 2147483647,4294967295,2147483648,7
// arg: buffer uchar 64 127,255,128,1
// expect: clean

// These wrap in both the signed and the unsigned reading of the bits.
kernel void checksum_lanes(global uint4 *words, global uchar4 *bytes)
{
    size_t i = get_global_id(0);
    words[i] = words[i] * 0x80000003u + words[i].yzwx;
    bytes[i] = bytes[i] + bytes[i].wzyx - (uchar4)(200);
}
