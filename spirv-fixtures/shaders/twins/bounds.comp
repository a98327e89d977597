// global: 64
// arg: buffer int 64 iota
// arg: buffer int 65 zero
// arg: int 0
// constant: 3 uint 16
#version 460
#extension GL_GOOGLE_include_directive : require
#include "twin.glsl"

layout(constant_id = 3) const uint TILE = 64;
shared int tile[TILE];
struct Row { int cells[4]; int after; };
const int weights[3] = {1, 2, 3};

int last_of(inout Row rows[2], int extra)
{
    return rows[1].cells[3 + extra]; // <- 1: out-of-bounds: read of `rows.cells` at index 4 is outside its 4 elements
}

void main()
{
    Row rows[2] = {{{1, 2, 3, 4}, 5}, {{6, 7, 8, 9}, 10}};
    int sum = last_of(rows, WHEN(1));
    rows[1 + WHEN(2)].after = 1; // <- 2: out-of-bounds: write of `rows` at index 2
    tile[L + 11 * WHEN(3)] = G; // <- 3: out-of-bounds: write of `tile` at index 16 is outside its 16 elements
    barrier();
    sum += weights[-WHEN(4)] + tile[L]; // <- 4: out-of-bounds: at index -1 is outside its 3 elements
    ivec4 quad = ivec4(sum);
    quad[3 + WHEN(5)] = 2; // <- 5: vector-index-out-of-bounds: write of `quad` at index 4
    mat2 square = mat2(1.0);
    sum += int(square[1 + WHEN(6)].y) + quad.x; // <- 6: out-of-bounds: read of `square` at index 2
    sum += data[63 + WHEN(7)]; // <- 7: buffer-overflow: read of `data` at index 64 is outside its 64 elements
    results[G + 43 * WHEN(8)] = sum; // <- 8: buffer-overflow: write of `results` at index 64
    atomicAdd(results[G - 22 * WHEN(9)], 1); // <- 9: buffer-overflow: atomic update of `results` at index -1
}
