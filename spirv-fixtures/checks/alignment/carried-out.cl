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

typedef struct { float4 only; } Wrapped;

kernel void copy(int offset, global float *a)
{
    *(global Wrapped *)(a + 8) = *(global Wrapped *)(a + offset); // <- here
}

// kernel: pointer_result
// after-print: arg1 0,20,20,20,20,5
// skip: backend

kernel void pointer_result(int offset, global float *a)
{
    a[15] = modf((float4)(20.5f + a[0]), (global float4 *)(a + offset)).x; // <- here
}

// kernel: aligned_halves
// arg: int 1
// arg: buffer ushort 32 0x3c00,0x4000
// expect: type-mismatch group=0,0,0 local=0,0,0
// twin: arg0 8
// after-print: arg1 0x4000,0x3c00,0x4000,0x3c00
// skip: backend

kernel void aligned_halves(int offset, global ushort *a)
{
    float8 values = vloada_half8(1, (global half *)(a + offset)); // <- here
    vstore_half8(values, 0, (global half *)a);
}

// kernel: async_copy
// after-print: arg1 0,1,2,3,4,5,6,7,1,2,3,4
// skip: backend

kernel void async_copy(int offset, global float *a)
{
    local float4 tile[1];
    event_t copied = async_work_group_copy(tile, (global float4 *)(a + offset), 1, 0); // <- here
    wait_group_events(1, &copied);
    *(global float4 *)(a + 8) = tile[0];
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
