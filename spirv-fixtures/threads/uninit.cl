// Uses of what nobody wrote, and copies of it that are none.
#include "kernel.h"

KERNEL(condition)
{
    if (unwritten[G] > 0) // <- uninitialized-read: the condition comes from a part of argument 1
        a[G] = 0;
}

KERNEL(address)
{
    a[G] = a[64 + (tile[L] & 7)]; // <- uninitialized-read: the address comes from a part of argument 2
}

KERNEL(divisor)
{
    int divisors[4];
    divisors[four - 4] = 1;
    a[G] /= divisors[G == 9] | 1; // <- uninitialized-read: `divisors` (unoptimised)
}

int twice(int value)
{
    return (uint)value * 2;
}

KERNEL(through_calls_and_copies)
{
    tile[L] = twice(unwritten[G]);
    barrier(LOCAL);
    a[G] = tile[15 - L]; // <- uninitialized-read: argument 1
}

KERNEL(unused_copies_clean)
{
    tile[L] = L < 8 ? a[G] : twice(unwritten[G]);
    barrier(LOCAL);
    int other = tile[15 - L];
    a[G] = L >= 8 ? other : 0;
}

KERNEL(written_by_another_item_clean)
{
    unwritten[G] = G;
    ((global char *)unwritten)[256 + G] = L;
    barrier(GLOBAL);
    a[G] = unwritten[G ^ 1] + unwritten[64 + G / 4] % 5;
}

KERNEL(one_byte_short)
{
    if (L != 7)
        ((local char *)tile)[L] = 1;
    barrier(LOCAL);
    a[G] = tile[L / 4] > 0; // <- uninitialized-read
}

KERNEL(bins_not_cleared)
{
    atomic_inc(tile + L % 4);
    barrier(LOCAL);
    atomic_add(a, tile[L % 4] & 1); // <- uninitialized-read
}

KERNEL(counter_not_cleared)
{
    atomic_inc(unwritten); // <- uninitialized-read: an atomic updates
}

KERNEL(lane_left_out)
{
    int4 quad;
    quad.xy = a[G];
    quad.w = 1;
    vstore4(quad, G, unwritten); // <- uninitialized-read: `quad` (unoptimised)
}

KERNEL(lanes_clean)
{
    global int4 *quads = (global int4 *)unwritten;
    quads[G].y = G;
    int3 three;
    three.x = three.y = quads[G].y;
    three.z = 1;
    ((local int3 *)tile)[L] = three;
    barrier(LOCAL);
    ((global int3 *)unwritten)[G] = ((local int3 *)tile)[L ^ 1];
    a[G] = quads[G].x + quads[G].z;
}

typedef struct {
    char tag;
    int value;
} Padded;

void fill(private Padded *padded, int value)
{
    padded->tag = 1;
    padded->value = value;
}

KERNEL(padding_clean)
{
    local Padded *shared = (local Padded *)tile;
    Padded own;
    fill(&own, G);
    shared[L] = own;
    barrier(LOCAL);
    ((global Padded *)unwritten)[G] = shared[L ^ 1];
    a[G] = ((global Padded *)unwritten)[G].value;
}

// As compilers write a bit-field.
KERNEL(field_of_a_word_clean)
{
    int field = L << 4;
    unwritten[G] &= ~0xf0;
    unwritten[G] |= field;
    barrier(GLOBAL);
    a[G] = unwritten[G ^ 1] >> 4 & 0xf;
}

KERNEL(member_left_out)
{
    local Padded *shared = (local Padded *)tile;
    shared[L].tag = 1;
    barrier(LOCAL);
    Padded copy = shared[L ^ 1];
    a[G] = copy.tag + copy.value % 3; // <- uninitialized-read: argument 2
}

KERNEL(set_in_some_items_round_barriers_clean)
{
    int own;
    for (int round = 0; round < four; round++) {
        if (L > 0 && round == 0)
            own = G;
        barrier(LOCAL);
        if (L > 0)
            a[G] += own;
    }
}

KERNEL(new_in_each_round)
{
    for (int round = 0; round < four; round++) {
        int fresh[2];
        if (round == 0)
            fresh[a[0]] = 1;
        a[64 + G] = fresh[a[0]]; // <- uninitialized-read: `fresh` (source)
    }
}

KERNEL(results_through_pointers_clean)
{
    int exponent;
    float whole, parts[4];
    vstore4((float4)(frexp(G + 1.0f, &exponent) + modf(2.5f, &whole)), 0, parts);
    a[G] = exponent + whole + parts[G % 4];
}

KERNEL(address_out_of_sight_clean)
{
    int hidden;
    private int *places[2] = {&hidden, &hidden};
    *places[a[G] & 1] = G;
    a[G] = hidden;
}

// Both results of a built-in with a pointer come from its operands.
KERNEL(returned_by_modf)
{
    float whole;
    a[G] = as_int(modf(as_float(unwritten[G]), &whole)); // <- uninitialized-read: argument 1
}

KERNEL(private_result_of_frexp)
{
    int exponent;
    frexp(as_float(unwritten[G]), &exponent);
    a[G] = exponent; // <- uninitialized-read: argument 1
}

KERNEL(local_result_of_remquo)
{
    remquo(8.0f, as_float(unwritten[G]), tile + L);
    a[G] = tile[L]; // <- uninitialized-read: argument 1
}

KERNEL(global_result_of_fract)
{
    fract(as_float(unwritten[G]), (global float *)a + G); // <- uninitialized-read: argument 1
}

KERNEL(lane_of_sincos)
{
    float2 cosines;
    sincos((float2)(four, as_float(unwritten[G])), &cosines);
    a[G] = as_int(cosines.y); // <- uninitialized-read: argument 1
}

KERNEL(other_lane_of_lgamma_clean)
{
    int2 signs;
    float2 logarithms = lgamma_r((float2)(four, as_float(unwritten[G])), &signs);
    a[G] = signs.x + (logarithms.x > 1);
}
