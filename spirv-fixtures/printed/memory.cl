// Each kernel must give the same bits and the same text as OpenCL C that it gives as SPIR-V.

// kernel: layouts
// global: 8
// local: 4
// arg: buffer uint 256 iota
// arg: local 64
// arg: ulong 21474836483
// expect: clean
// skip: backend

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

typedef struct { int low, high; } Pair;
typedef struct __attribute__((packed)) { char tag; int value; short rest[3]; } Packed;
typedef struct { char tag; float3 place; local uint *homes[2]; } Mixed;
typedef struct { constant char *name; constant int *value; } Entry;

constant int primes[4] = {2, 3, 5, 7};
constant int squares[2] = {4, 9};
constant Entry entries[2] = {{"first", primes}, {"second", squares}};

__attribute__((noinline)) int changed(Pair pair)
{
    pair.low += 10;
    return pair.low * pair.high;
}

kernel void layouts(global uint *data, local uint4 *given, Pair pair)
{
    local uint own[4];
    size_t i = get_global_id(0), me = get_local_id(0);
    data += 32 * i;
    Packed packed = ((global Packed *)data)[1];
    packed.value += packed.rest[i % 3];
    ((global Packed *)data)[2] = packed;
    Mixed mixed = {1, (float3)(i), {own, (local uint *)given}};
    mixed.homes[0][me] = changed(pair) + pair.low;
    given[me] = (uint4)(*entries[i % 2].value + entries[i % 2].name[1]);
    barrier(CLK_LOCAL_MEM_FENCE);
    data[12] = mixed.homes[i % 2][3 - me] + mixed.place.z;
    // The same bytes, as one type and then as another.
    vstore3((float3)(1.0f), 0, (global float *)data + 16);
    data[20] = ((global uchar *)data)[67] + data[19];
}

// kernel: atomics
// skip: backend
// arg: buffer uint 32 zero

kernel void atomics(global uint *data)
{
    local int lowest;
    int i = get_global_id(0);
    if (get_local_id(0) == 0)
        lowest = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_min(&lowest, 1 - i);
    atomic_inc(data), atomic_dec(data + 1), atomic_sub(data + 2, i), atomic_xor(data + 3, 3 * i);
    atomic_max(data + 4, -i), atomic_max((global int *)data + 5, 3 - i), atomic_or(data + 6, 1 << i);
    atomic_cmpxchg(data + 7, 0, 9), atomic_xchg((global float *)data + 8, 1.5f);
    atom_add((global ulong *)data + 5, 1ul << 31);
    barrier(CLK_LOCAL_MEM_FENCE);
    data[16 + i] = lowest;
}

// kernel: copies_and_prints
// skip: backend
// global: 4
// arg: buffer uint 64 iota

kernel void copies_and_prints(global uint *data)
{
    local uint2 staged[8];
    event_t events[2];
    events[0] = async_work_group_strided_copy(staged, (global uint2 *)data, 4, 3, 0);
    events[1] = async_work_group_copy(staged + 4, (global uint2 *)data, 4, 0);
    wait_group_events(2, events);
    uint me = get_local_id(0), a = 1, b = 2;
    for (uint k = 0; k < staged[me].y; k++) {
        uint swapped = a;
        a = b;
        b = swapped;
        switch (k) {
        case 1: a += 5;
        case 9: b *= 3; break;
        }
    }
    data[32 + me] = a * 1000 + b + staged[7 - me].x;
    if (me == 0)
        printf("%s \"%d%%\" ?\?/ %c %.1f\n", "text", -3, 'x', 2.5f);
}
