// kernel: clamp_behind_its_guard
// global: 4
// local: 2
// arg: buffer int 16 iota
// arg: int 5
// arg: int 2
// expect: clean
// skip: O0

// A choice between vectors computes both, and limits in the wrong order spoil only the value.
kernel void clamp_behind_its_guard(global int4 *a, int low, int high)
{
    size_t i = get_global_id(0);
    int4 from = low, to = high;
    a[i] = from <= to ? clamp(a[i], from, to) : a[i];
}
