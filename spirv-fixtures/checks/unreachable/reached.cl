// kernel: switch_default
// global: 4
// local: 2
// arg: buffer int 4 0,1,3,2
// arg: buffer int 4 4
// expect: builtin-unreachable group=1,0,0 local=0,0,0
// twin: arg0 0,1,2,2
// after-print: arg1 5,12,4,1
// after-halt: arg1 5,12,4,1

kernel void switch_default(global const int *op, global int *v)
{
    size_t i = get_global_id(0);
    switch (op[i]) {
    case 0: v[i] += 1; break;
    case 1: v[i] *= 3; break;
    case 2: v[i] ^= 5; break;
    default: __builtin_unreachable(); // <- here
    }
}

// kernel: in_callee

// Even with `--on-error print` the item halts, so the caller stores nothing.
__attribute__((noinline)) int apply(int op, int v)
{
    switch (op) {
    case 0: return v + 1;
    case 1: return v * 3;
    case 2: return v ^ 5;
    }
    __builtin_unreachable(); // <- here
}

kernel void in_callee(global const int *op, global int *v)
{
    size_t i = get_global_id(0);
    v[i] = apply(op[i], v[i]);
}

// kernel: before_a_barrier
// after-print: arg1 5,12,4,_
// after-halt: arg1 5,12,4,_

kernel void before_a_barrier(global const int *op, global int *v)
{
    size_t i = get_global_id(0);
    int result = v[i];
    switch (op[i]) {
    case 0: result += 1; break;
    case 1: result *= 3; break;
    case 2: result ^= 5; break;
    default: __builtin_unreachable(); // <- here
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    v[i] = result;
}
