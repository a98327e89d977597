// kernel: product_fits
// global: 4
// local: 4
// arg: buffer uint 4 0,3,65536,7
// arg: buffer uint 4 5,0,65536,9
// expect: clean
// skip: backend-O2

// An optimiser turns this into a helper whose flagged multiply overflows by design.
kernel void product_fits(global uint *a, global const uint *b)
{
    size_t i = get_global_id(0);
    uint x = a[i], y = b[i];
    a[i] = x != 0 && x * y / x != y;
}

// kernel: rotate_left
// global: 4
// local: 4
// arg: buffer uint 4 1,2,3,4
// arg: buffer uint 4 0,1,31,32
// expect: clean
// skip: backend-O2

// An optimiser turns this into a helper that shifts by 32 when the count is 0.
kernel void rotate_left(global uint *a, global const uint *count)
{
    size_t i = get_global_id(0);
    uint x = a[i], r = count[i] & 31;
    a[i] = (x << r) | (x >> ((32 - r) & 31));
}
