// global: 64
// arg: buffer int 64 iota
// arg: buffer int 65 zero
// arg: int 0
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "twin.glsl"

shared int tile[16];

// A check may stand wherever control flow is most restricted: in a loop's test and its continue construct, in a case
// that falls through, and between barriers and subgroup operations.
void main()
{
    int sum = 0;
    for (int round = 0; round < data[3 + 61 * WHEN(1)]; round++) // <- 1: buffer-overflow
        sum += round;
    for (int round = 0; round < 2; round += 1 / (1 - WHEN(3))) // <- 3: divrem-overflow
        sum += subgroupAdd(0 * data[round]) + subgroupMax(G) - subgroupMax(G);
    int left = 3;
    do {
        sum += data[left];
    } while (--left > data[64 * WHEN(4)]); // <- 4: buffer-overflow
    switch (G % 3) {
    case 0:
        sum += data[G + 43 * WHEN(5)]; // <- 5: buffer-overflow
    case 1:
        sum += data[G] > 9 && data[G / 2] > 9 ? 1 : 2;
        break;
    }
    for (int round = 0; round < 3; round++) {
        tile[L] = sum / (1 - WHEN(6) * (round & 1)); // <- 6: divrem-overflow
        barrier();
        sum += tile[15 - L];
        barrier();
    }
    results[G] = sum + subgroupAdd(data[G]) - subgroupAdd(G);
}
