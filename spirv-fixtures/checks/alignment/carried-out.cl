// kernel: vector_load
// global: 1
// local: 1
// arg: int 1
// arg: buffer float 16 iota
// expect: type-mismatch group=0,0,0 local=0,0,0
// twin: arg0 4
// after-print: arg1 0,1,2,3,4,5,6,7,1,2,3,4
// after-halt: arg1 0,1,2,3,4,5,6,7,8,9,10,11

// A CPU faults on each of these if the access keeps its claim of 16 bytes.
kernel void vector_load(int offset, global float *a)
{
    *(global float4 *)(a + 8) = *(global float4 *)(a + offset) * 1.0f; // <- here
}

// kernel: copy
// skip: backend

// The backend claims no alignment for the source of a copy.
typedef struct { float4 only; } Wrapped;

kernel void copy(int offset, global float *a)
{
    *(global Wrapped *)(a + 8) = *(global Wrapped *)(a + offset); // <- here
}

// kernel: also_out_of_bounds
// arg: int 5
// arg: buffer float 16 iota
// expect: out-of-bounds group=0,0,0 local=0,0,0
// twin: arg0 4
// after-print: arg1 0,0,0,0,4
// skip: O0

// What another check drops stays dropped. It has two faults, so only the builds that may report any kind take it.
kernel void also_out_of_bounds(int offset, global float *a)
{
    local float own[8] __attribute__((aligned(16)));
    for (int k = 0; k < 8; k++)
        own[k] = a[k + 4];
    barrier(CLK_LOCAL_MEM_FENCE);
    *(global float4 *)a = *(local float4 *)(own + offset); // <- here
}
