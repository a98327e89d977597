// kernel: guarded_in_a_loop
// global: 4
// local: 2
// arg: buffer int 4 0,3,0,-1
// arg: buffer int 16 iota
// arg: int 4
// expect: clean

// The quotient is the same in each round, and the backend computes it ahead of the loop and of its guard.
kernel void guarded_in_a_loop(global const int *divisor, global int *out, int n)
{
    size_t i = get_global_id(0);
    int by = divisor[i], last = 7;
    for (int k = 0; k < n; k++) {
        if (by > 0)
            last = 840 / by;
        out[4 * i + k] += last;
    }
}
