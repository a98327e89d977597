// kernel: sum_of_bytes
// global: 4
// local: 2
// arg: buffer uchar 4 0,1,2,3
// expect: clean
// skip: translator

// LLVM replaces each loop by a product that is one bit wider than the sum.
kernel void sum_of_bytes(global uchar *a)
{
    size_t i = get_global_id(0);
    uchar sum = 0;
    for (int k = 0, n = a[i] & 3; k < n; k++)
        sum += k;
    a[i] = sum;
}

// kernel: sum_of_words
// global: 4
// local: 2
// arg: buffer int 4 0,1,2,3
// expect: clean
// skip: translator

kernel void sum_of_words(global int *a)
{
    size_t i = get_global_id(0);
    int sum = 0;
    for (int k = 0, n = a[i] & 3; k < n; k++)
        sum += k;
    a[i] = sum;
}
