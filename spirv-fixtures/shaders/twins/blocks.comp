// global: 64
// arg: buffer int 64 iota
// arg: buffer int 65 zero
// arg: int 0
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shared_memory_block : require
#include "twin.glsl"

// Shared blocks overlap, and no other shared variable may stand beside them.
shared Words { int words[16]; };
shared Pairs { ivec2 pairs[8]; };

void main()
{
    words[L + 11 * WHEN(1)] = data[G]; // <- 1: out-of-bounds: write of `words` at index 16
    barrier();
    results[G] = pairs[L / 2].y;
}
