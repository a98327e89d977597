// global: 64
// arg: buffer int 64 iota
// arg: buffer int 65 zero
// arg: int 0
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../twins/twin.glsl"

shared int table[8];

// The group is together again behind the loop, but not behind the return.
void main()
{
    if (fault == 1 && gl_GlobalInvocationID.x >= 60)
        return;
    for (uint place = gl_LocalInvocationIndex; place < 8; place += 16)
        table[place] = int(place * place);
    barrier(); // <- 1: barrier-divergence
    results[G] = table[L % 8];
}
