// kernel: pointer_result
// global: 1
// local: 1
// arg: int 1
// arg: buffer float 16 iota
// expect: type-mismatch group=0,0,0 local=0,0,0
// twin: arg0 4
// after-print: arg1 0,20,20,20,20,5
// skip: backend

// A built-in function cannot be told that its pointer is misaligned, and is carried out all the same.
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

// kernel: strided_async_copy
// after-print: arg1 0,8,9,10,11,5,6,7,8,12,13,14,15,13
// skip: backend

kernel void strided_async_copy(int offset, global float *a)
{
    local float4 tile[2];
    tile[0] = vload4(2, a);
    tile[1] = vload4(3, a);
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copied = async_work_group_strided_copy((global float4 *)(a + offset), tile, 2, 2, 0); // <- here
    wait_group_events(1, &copied);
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
