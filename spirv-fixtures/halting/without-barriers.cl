// kernel: three_calls_deep
// global: 8
// local: 4
// arg: buffer int 8 1,2,0,4,5,6,7,8
// arg: buffer int 8 zero
// expect: divrem-overflow group=0,0,0 local=2,0,0
// twin: arg0 1,2,3,4,5,6,7,8
// after-halt: arg1 1,1,0,1,1,1,1,1

// Item 2 divides by zero. What it does afterwards must not show, and all others finish.
#define NOINLINE __attribute__((noinline))
#define ITEM get_global_id(0)

NOINLINE int innermost(int parts)
{
    return 840 / parts; // <- here
}

NOINLINE void middle(global int *v, global int *done)
{
    *v = innermost(*v);
    *done += 3;
}

NOINLINE float2 outermost(global int *v, global int *done)
{
    middle(v, done);
    *done -= 1;
    return 1.0f;
}

kernel void three_calls_deep(global int *v, global int *done)
{
    float2 one = outermost(v + ITEM, done + ITEM);
    done[ITEM] -= one.y > 0.0f;
}

// kernel: third_round_of_a_loop
// after-halt: arg1 4,4,2,4,4,4,4,4

// What the item did before the fault stays.
kernel void third_round_of_a_loop(global int *v, volatile global int *done)
{
    size_t i = ITEM;
    int parts = v[i];
    for (int round = 0; done[i] < 4; round++) {
        v[i] = 840 / (parts + (round != 2)); // <- here
        done[i]++;
    }
}

// kernel: then_other_writes
// after-halt: arg1 7,7,0,0,0,0,0,0

typedef struct { int a, b, c; } Triple;

kernel void then_other_writes(global int *v, global int *done)
{
    v[ITEM] = 840 / v[ITEM]; // <- here
    atomic_inc(done);
    atomic_add(done + 1, 1);
    if (ITEM == 2) {
        vstore2((int2)(5), 1, done);
        frexp(48.0f, done + 4);
        *(global Triple *)(done + 5) = (Triple){1, 2, 3};
        printf("went on\n");
    }
}

// kernel: then_a_second_fault

// Only the first fault prints.
kernel void then_a_second_fault(global int *v, global int *done)
{
    int parts = v[ITEM];
    v[ITEM] = 840 / parts; // <- here
    done[ITEM] = 1 + 841 % parts / 1000;
}

// kernel: called_kernel

kernel void halve(global int *v)
{
    v[ITEM] = 840 / v[ITEM]; // <- here
}

kernel void called_kernel(global int *v, global int *done)
{
    halve(v);
    done[ITEM] = 1;
}
