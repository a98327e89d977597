// kernel: direct
// global: 4
// local: 2
// arg: buffer int 4 0,3,4,1
// arg: buffer int 4 9
// expect: out-of-bounds group=1,0,0 local=0,0,0
// twin: arg0 0,3,3,1
// after-print: arg1 10,13,0,11
// after-halt: arg1 10,13,9,11

// Each kernel reaches an array of four by another way. A bad load gives 0.
#define NOINLINE __attribute__((noinline))
#define ITEM get_global_id(0)
#define FILL(array, count) for (int k = 0; k < count; k++) array[k] = 10 + k + (at[k & 3] >> 8)

kernel void direct(global const int *at, global int *out)
{
    int four[4];
    FILL(four, 4);
    out[ITEM] = four[at[ITEM]]; // <- here
}

// kernel: before_the_start
// arg: buffer int 4 0,3,-1,1
// arg: buffer int 4 9

kernel void before_the_start(global const int *at, global int *out)
{
    int four[4];
    FILL(four, 4);
    int *middle = four + 2;
    out[ITEM] = middle[at[ITEM] - 2]; // <- here
}

// kernel: through_casts

kernel void through_casts(global const int *at, global int *out)
{
    int four[4];
    FILL(four, 4);
    void *untyped = four;
    out[ITEM] = *(int *)((char *)untyped + 4 * at[ITEM]); // <- here
}

// kernel: through_select

// Item 1 reads element 7 of the larger array.
kernel void through_select(global const int *at, global int *out)
{
    int four[4], eight[8];
    FILL(four, 4);
    FILL(eight, 8) - 4;
    int *chosen = ITEM == 1 ? eight : four;
    out[ITEM] = chosen[at[ITEM] + (ITEM == 1 ? 4 : 0)]; // <- here
}

// kernel: through_loop

kernel void through_loop(global const int *at, global int *out)
{
    int four[4], last = 0;
    FILL(four, 4);
    volatile int *p = four;
    for (int left = at[ITEM]; left >= 0; left--)
        last = *p++; // <- here
    out[ITEM] = last;
}

// kernel: through_swap

// The two pointers change places an even number of times.
kernel void through_swap(global const int *at, global int *out)
{
    int four[4], eight[8];
    FILL(four, 4);
    FILL(eight, 8);
    int *front = four, *back = eight;
    for (int round = 0; round < 2 * at[1]; round++) {
        int *swap = front;
        front = back;
        back = swap;
    }
    out[ITEM] = front[at[ITEM]] + back[at[ITEM] + 3] - eight[at[ITEM] + 3]; // <- here
}

// kernel: through_calls

NOINLINE int inner(const int *p, int index)
{
    return p[index]; // <- here
}

NOINLINE int outer(const int *p, int index)
{
    return inner(p + 1, index - 1);
}

// The same callees also see a larger array.
kernel void through_calls(global const int *at, global int *out)
{
    int four[4], eight[8];
    FILL(four, 4);
    FILL(eight, 8);
    out[ITEM] = outer(eight, 7) - 17 + outer(four, at[ITEM]);
}

// kernel: through_returned_pointer

NOINLINE int *second_unless(bool first, int *a, int *b)
{
    return first ? a : b;
}

kernel void through_returned_pointer(global const int *at, global int *out)
{
    int four[4], eight[8];
    FILL(four, 4);
    FILL(eight, 8);
    int zero = second_unless(true, eight, four)[7] - 17;
    out[ITEM] = zero + second_unless(false, eight, four)[at[ITEM]]; // <- here
}

// kernel: through_reassigned_variable

kernel void through_reassigned_variable(global const int *at, global int *out)
{
    int four[4], eight[8];
    FILL(four, 4);
    FILL(eight, 8);
    int *p = eight;
    int zero = p[at[ITEM] + 3] - 13 - at[ITEM];
    p = four;
    out[ITEM] = zero + p[at[ITEM]]; // <- here
}

// kernel: through_struct_member

typedef struct { int stride; int *data; } View;

kernel void through_struct_member(global const int *at, global int *out)
{
    int four[4];
    FILL(four, 4);
    View view;
    view.stride = 1;
    view.data = four;
    out[ITEM] = view.data[at[ITEM] * view.stride]; // <- here
}

// kernel: constant_table

constant int table[4] = {10, 11, 12, 13};

kernel void constant_table(global const int *at, global int *out)
{
    out[ITEM] = table[at[ITEM]]; // <- here
}

// kernel: local_rows
// after-halt: arg1 10,13,9,_

kernel void local_rows(global const int *at, global int *out)
{
    local int tile[2][2];
    tile[get_local_id(0)][0] = 10 + 2 * get_local_id(0);
    tile[get_local_id(0)][1] = 11 + 2 * get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ITEM] = tile[at[ITEM] / 2][at[ITEM] % 2]; // <- here
}

// kernel: offset_that_wraps_32_bits
// arg: buffer int 4 0,3,1073741824,1
// arg: buffer int 4 9

kernel void offset_that_wraps_32_bits(global const int *at, global int *out)
{
    out[ITEM] = table[at[ITEM]]; // <- here
}

// kernel: past_a_scalar
// arg: buffer int 4 0,0,1,0
// arg: buffer int 4 9
// twin: arg0 0
// after-print: arg1 10,10,0,10
// after-halt: arg1 10,10,9,10

NOINLINE int element(const int *p, int index)
{
    return p[index]; // <- here
}

kernel void past_a_scalar(global const int *at, global int *out)
{
    int one = 10;
    out[ITEM] = element(&one, at[ITEM]);
}
