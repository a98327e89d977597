// kernel: lookup
// global: 5
// arg: buffer int 5 iota

int entry(private const int *table, int index);

// The table is in this file, and the access in the other: only the linked module shows the overrun.
kernel void lookup(global int *data)
{
    int primes[4] = {2, 3, 5, 7};
    data[get_global_id(0)] = entry(primes, data[get_global_id(0)]);
}
