// kernel: store
// global: 1
// local: 1
// arg: int 8
// arg: buffer int 8 9
// expect: out-of-bounds group=0,0,0 local=0,0,0
// twin: arg0 7
// after-print: arg1 0,0,0,0,0,0,0,0
// after-halt: arg1 9,9,9,9,9,9,9,9

// Each kernel touches an array of eight in another way, and its last element is `last`.
// A write that lies partly outside is dropped as a whole.
#define ZEROED(space, type) space type eight[8]; for (int k = 0; k < 8; k++) eight[k] = 0
#define SHOW for (int k = 0; k < 8; k++) out[k] = eight[k]

kernel void store(int last, global int *out)
{
    ZEROED(private, int);
    eight[last] = 5; // <- here
    SHOW;
}

// kernel: wide_store

typedef struct { int a, b, c; } Triple;
typedef long __attribute__((aligned(4), may_alias)) LooseLong;

kernel void wide_store(int last, global int *out)
{
    ZEROED(local, int);
    *(local LooseLong *)(eight + last - 1) = -1; // <- here
    SHOW;
}

// kernel: copy_into

kernel void copy_into(int last, global int *out)
{
    ZEROED(local, int);
    *(local Triple *)(eight + last - 2) = *(global Triple *)out; // <- here
    SHOW;
}

// kernel: copy_out_of
// after-print: arg1 _,_,_,9

kernel void copy_out_of(int last, global int *out)
{
    ZEROED(local, int);
    eight[last & 1] = 1;
    *(global Triple *)out = *(local Triple *)(eight + last - 2); // <- here
}

// kernel: copy_of_variable_size

kernel void copy_of_variable_size(int last, global int *out)
{
    ZEROED(private, int);
    __builtin_memcpy(eight, out, 4 * last + 4); // <- here
    SHOW;
}

// kernel: atomic_sum

kernel void atomic_sum(int last, global int *out)
{
    ZEROED(local, int);
    int old = atomic_add(&eight[last], 5); // <- here
    SHOW + old;
}

// kernel: atomic_increment

// The backend leaves this one as a call to a mangled import.
kernel void atomic_increment(int last, global int *out)
{
    ZEROED(local, int);
    atomic_inc(&eight[last]); // <- here
    SHOW;
}

// kernel: atomic_compare_exchange

kernel void atomic_compare_exchange(int last, global int *out)
{
    ZEROED(local, int);
    atomic_cmpxchg(&eight[last], 0, 5); // <- here
    SHOW;
}

// kernel: vector_load
// after-print: arg1 0,0,0,0,9

kernel void vector_load(int last, global int *out)
{
    ZEROED(private, int);
    eight[last & 7] = eight[5] = 3;
    int4 loaded = vload4(1, eight + last - 7); // <- here
    vstore4(loaded, 0, out);
}

// kernel: vector_store_of_three

// Three elements, at a stride of three.
kernel void vector_store_of_three(int last, global int *out)
{
    ZEROED(local, int);
    vstore3((int3)(5), 1, eight + last - 5); // <- here
    SHOW;
}

// kernel: exponent_result

kernel void exponent_result(int last, global int *out)
{
    ZEROED(private, int);
    frexp(48.0f + last, eight + last); // <- here
    SHOW;
}

// kernel: cosine_result

kernel void cosine_result(int last, global int *out)
{
    ZEROED(local, float);
    sincos(0.0f, eight + last); // <- here
    SHOW;
}

// kernel: quotient_result

kernel void quotient_result(int last, global int *out)
{
    ZEROED(private, int);
    remquo(17.0f, (float)last, eight + last); // <- here
    SHOW;
}
