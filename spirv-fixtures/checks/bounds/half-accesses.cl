// kernel: vector_store
// global: 1
// local: 1
// arg: int 8
// arg: buffer int 8 9
// expect: out-of-bounds group=0,0,0 local=0,0,0
// twin: arg0 7
// after-print: arg1 0,0,0,0,0,0,0,0
// after-halt: arg1 9,9,9,9,9,9,9,9
// skip: backend

// These move floats, but touch two bytes for each. `last` is the last element that they touch.
#define ZEROED local ushort eight[8] __attribute__((aligned(16))); for (int k = 0; k < 8; k++) eight[k] = 0
#define SHOW for (int k = 0; k < 8; k++) out[k] = eight[k]

kernel void vector_store(int last, global int *out)
{
    ZEROED;
    vstore_half4_rtz((float4)(1.5f), 1, (local half *)(eight + last - 7)); // <- here
    SHOW;
}

// kernel: scalar_load
// after-print: arg1 0,9
// skip: backend

kernel void scalar_load(int last, global int *out)
{
    ZEROED;
    out[0] = as_int(vload_half(last, (local half *)eight)); // <- here
}

// kernel: aligned_store_of_three
// skip: backend

// Three elements, at a stride of four.
kernel void aligned_store_of_three(int last, global int *out)
{
    ZEROED;
    vstorea_half3((float3)(1.5f), last - 6, (local half *)eight); // <- here
    SHOW;
}
