// kernel: add
// global: 4
// local: 2
// arg: buffer int 4 1,-5,2147483548,7
// expect: add-overflow group=1,0,0 local=0,0,0
// twin: arg0 1,-5,2147483547,7
// after-print: arg0 101,95,-2147483648,107
// after-halt: arg0 101,95,2147483548,107

kernel void add(global int *a)
{
    a[get_global_id(0)] += 100; // <- here
}

// kernel: subtract_2d
// global: 8 8
// local: 4 4
// arg: buffer int 64 iota
// arg: int -2147483585
// expect: sub-overflow group=1,1,0 local=3,3,0
// twin: arg1 -2147483584

kernel void subtract_2d(global int *depth, int origin)
{
    size_t p = get_global_id(1) * get_global_size(0) + get_global_id(0);
    depth[p] = depth[p] - origin; // <- here
}

// kernel: multiply_in_callee_3d
// global: 4 6 12
// local: 2 2 3
// arg: buffer int 288 iota
// arg: int 46054
// expect: mul-overflow group=1,2,3 local=1,1,2
// twin: arg1 46053

// 46340 is the largest int whose square fits.
int square(int v)
{
    return v * v; // <- here
}

kernel void multiply_in_callee_3d(global int *field, int base)
{
    size_t p = (get_global_id(2) * 6 + get_global_id(1)) * 4 + get_global_id(0);
    field[p] = square(field[p] + base);
}

// kernel: multiply_by_power_of_two
// arg: buffer int 4 -32768,32767,32768,7
// expect: mul-overflow group=1,0,0 local=0,0,0
// twin: arg0 -32768,32767,-1,7

// An optimiser turns this product into a shift.
kernel void multiply_by_power_of_two(global int *a)
{
    a[get_global_id(0)] *= 65536; // <- here
}

// kernel: multiply_long
// arg: buffer long 4 3,-3037000499,3037000500,0
// expect: mul-overflow group=1,0,0 local=0,0,0
// twin: arg0 3,-3037000499,3037000499,0

kernel void multiply_long(global long *a)
{
    size_t i = get_global_id(0);
    a[i] = a[i] * a[i]; // <- here
}

// kernel: negate
// arg: buffer int 4 1,2147483647,-2147483648,0
// expect: negate-overflow group=1,0,0 local=0,0,0
// twin: arg0 1,2147483647,-2147483647,0
// after-print: arg0 -1,-2147483647,-2147483648,0

kernel void negate(global int *a)
{
    size_t i = get_global_id(0);
    a[i] = -a[i]; // <- here
}

// kernel: divide_minimum
// arg: buffer int 4 6,2147483647,-2147483648,-9
// arg: int -1
// expect: divrem-overflow group=1,0,0 local=0,0,0
// twin: arg1 -2
// after-print: arg0 -6,-2147483647,-2147483648,9

kernel void divide_minimum(global int *a, int by)
{
    a[get_global_id(0)] /= by; // <- here
}

// kernel: remainder_of_minimum
// arg: buffer long 4 6,7,-9223372036854775808,-9
// arg: long -1
// expect: divrem-overflow group=1,0,0 local=0,0,0
// twin: arg0 6,7,-9223372036854775807,-9
// after-print: arg0 0,0,0,0

kernel void remainder_of_minimum(global long *a, long by)
{
    a[get_global_id(0)] %= by; // <- here
}

// kernel: loop_counter
// arg: buffer int 4 5,-3,2147483647,100
// arg: buffer int 4 zero
// expect: add-overflow group=1,0,0 local=0,0,0
// twin: arg0 5,-3,2147483646,100
// skip: O2

// The test `k <= last` does not keep the increment from overflowing.
kernel void loop_counter(global const int *limit, global int *steps)
{
    size_t i = get_global_id(0);
    int last = limit[i];
    for (int k = last - 2; k <= last; k++) // <- here
        if (++steps[i] == 5)
            break;
}

// kernel: overflow_test_that_overflows
// expect: add-overflow group=1,0,0 local=0,0,0
// twin: arg0 1,-5,2147483547,7
// after-halt: arg0 0,0,2147483548,0
// skip: O2

// A driver that trusts the no-wrap decoration would fold the check away with the test.
kernel void overflow_test_that_overflows(global int *a)
{
    size_t i = get_global_id(0);
    a[i] = a[i] + 100 < a[i]; // <- here
}

// kernel: variable_changed_by_callee
// arg: buffer int 4 1,-5,2147483647,7
// expect: add-overflow group=1,0,0 local=0,0,0
// twin: arg0 1,-5,2147483646,7

// The variable looks like the constant 0 to an analysis that forgets that its address escaped.
__attribute__((noinline)) void assign(int *to, int value)
{
    *to = value;
}

kernel void variable_changed_by_callee(global int *a)
{
    size_t i = get_global_id(0);
    int x = 0;
    assign(&x, a[i]);
    a[i] = x + 1; // <- here
}

// kernel: one_sided_guard
// arg: buffer int 4 1,-5,-2147483648,7
// expect: sub-overflow group=1,0,0 local=0,0,0
// twin: arg0 1,-5,-2147483647,7

// The guard bounds the value from above only.
kernel void one_sided_guard(global int *a)
{
    size_t i = get_global_id(0);
    int x = a[i];
    if (x < 100)
        a[i] = x - 1; // <- here
}

// kernel: promoted_unsigned_shorts
// arg: buffer ushort 4 3,46340,46341,0
// arg: buffer int 4 zero
// expect: mul-overflow group=1,0,0 local=0,0,0
// twin: arg0 3,46340,46340,0

kernel void promoted_unsigned_shorts(global const ushort *a, global int *out)
{
    size_t i = get_global_id(0);
    out[i] = a[i] * a[i]; // <- here
}
