// kernel: load
// global: 4
// local: 2
// arg: buffer int 4 0,16,34,48
// arg: buffer uchar 64 1
// expect: type-mismatch group=1,0,0 local=0,0,0
// twin: arg0 0,16,32,48
// after-print: arg0 0x01010101,0x01010101,0x01010101,0x01010101
// after-halt: arg0 0x01010101,0x01010101,34,0x01010101

kernel void load(global int *offset, global uchar *bytes)
{
    size_t i = get_global_id(0);
    offset[i] = *(global int *)(bytes + offset[i]); // <- here
}

// kernel: vector_store
// arg: buffer int 4 0,4,10,12
// arg: buffer int 16 zero
// twin: arg0 0,4,8,12
// after-print: arg1 7,7,7,7,7,7,7,7,0,0,7,7,7,7,7,7
// after-halt: arg1 7,7,7,7,7,7,7,7,0,0,0,0,7,7,7,7

// Aligned for an int, but not for an int4.
kernel void vector_store(global const int *offset, global int *words)
{
    *(global int4 *)(words + offset[get_global_id(0)]) = 7; // <- here
}

// kernel: atomic
// expect: type-mismatch group=1,0,0 local=0,0,0
// twin: arg0 0,16,32,48
// after-print: arg0 _,_,0x01010101,_
// after-halt: arg0 _,_,34,_

kernel void atomic(global int *offset, global uchar *bytes)
{
    size_t i = get_global_id(0);
    offset[i] = atomic_add((global int *)(bytes + offset[i]), 1); // <- here
}

// kernel: private_bytes
// skip: backend

// The backend claims no alignment for this load.
kernel void private_bytes(global int *offset, global uchar *bytes)
{
    size_t i = get_global_id(0);
    uchar copy[64] __attribute__((aligned(16)));
    for (int k = 0; k < 64; k++)
        copy[k] = bytes[k];
    offset[i] = *(int *)(copy + offset[i]); // <- here
}

// kernel: packed_member
// expect: clean

typedef struct __attribute__((packed)) { char tag; int value; } Packed;

kernel void packed_member(global int *offset, global uchar *bytes)
{
    size_t i = get_global_id(0);
    offset[i] = ((global Packed *)(bytes + offset[i]))->value;
}
