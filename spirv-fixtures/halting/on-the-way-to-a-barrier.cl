// kernel: writes
// global: 8
// local: 4
// arg: buffer int 8 1,2,0,4,5,6,7,8
// arg: buffer int 16 zero
// expect: divrem-overflow group=0,0,0 local=2,0,0
// twin: arg0 1,2,3,4,5,6,7,8
// after-halt: arg1 _,_,0,_,1,1,1,1,0,0,0,0,0,0,0,0

// Item 2 divides by zero and must still reach the barrier, past code that relies on the result.
#define ITEM get_global_id(0)
#define FINISH barrier(CLK_GLOBAL_MEM_FENCE); done[ITEM] = 1

typedef struct { int a, b; } Pair;

__attribute__((noinline)) void set(global int *to)
{
    *to = 1;
}

kernel void writes(global int *v, global int *done)
{
    v[ITEM] = 840 / v[ITEM]; // <- here
    if (ITEM == 2) {
        set(done + 8);
        atomic_inc(done + 9);
        vstore2((int2)(5), 5, done);
        frexp(48.0f, done + 12);
        atomic_add(done + 13, 1);
        *(global Pair *)(done + 14) = *(global Pair *)(v + 2 * (v[2] & 0) + 2);
        printf("went on\n");
    }
    FINISH;
}

// kernel: wild_load

// The index is 0 whenever the division was sound, and terabytes away otherwise.
kernel void wild_load(global int *v, volatile global int *done)
{
    int parts = v[ITEM];
    int lost = 840 - 840 / parts * parts; // <- here
    v[ITEM] = done[8 + ((long)lost << 32)];
    FINISH;
}

// kernel: loop_on_the_bad_value

// The Collatz sequence of 0 never reaches 1.
kernel void loop_on_the_bad_value(global int *v, global int *done)
{
    int parts = v[ITEM], steps = 0;
    for (int n = 840 / parts * parts; n != 1; steps = (steps + 1) & 0xffff) // <- here
        n = n & 1 ? 3 * n + 1 : n / 2;
    v[ITEM] = steps;
    FINISH;
}

// kernel: loop_on_an_atomic
// after-halt: arg1 _,_,0,_,1,1,1,1,_,_,0,_,3,3,3,3

// With its atomics switched off, a halted item would never see the counter move.
kernel void loop_on_an_atomic(global int *v, global int *done)
{
    v[ITEM] = 840 / v[ITEM]; // <- here
    while (atomic_add(done + 8 + ITEM, 1) < 2)
        ;
    FINISH;
}

// kernel: loop_on_its_own_stores
// after-halt: arg1 _,_,0,_,1,1,1,1,_,_,0,_,3,3,3,3

kernel void loop_on_its_own_stores(global int *v, volatile global int *done)
{
    v[ITEM] = 840 / v[ITEM]; // <- here
    while (done[8 + ITEM] < 3)
        done[8 + ITEM]++;
    FINISH;
}

// kernel: second_fault

// The halted item neither reports again nor traps.
kernel void second_fault(global int *v, global int *done)
{
    int parts = v[ITEM];
    v[ITEM] = 840 / parts; // <- here
    v[ITEM] += 841u % (uint)parts;
    FINISH;
}
