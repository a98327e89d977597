// kernel: guard_beside_an_exchange
// global: 4
// local: 2
// std: CL2.0
// arg: buffer int 4 100000,3,-5,2147483647
// arg: buffer int 4 zero
// expect: clean
// skip: backend

// The producer keeps `expected` in a variable, which must not make the function pass for unoptimised.
kernel void guard_beside_an_exchange(global int *a, global atomic_int *flags)
{
    size_t i = get_global_id(0);
    int x = a[i], y = 0, expected = 0;
    if (x < 1000)
        y = x * x;
    atomic_compare_exchange_strong(flags + i, &expected, 1);
    a[i] = y + expected;
}
