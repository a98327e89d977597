// global: 65536
// arg: buffer int 65536 zero
// arg: int 0
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require

// For `concurrency`. It is clean when `fault` is 0. A CPU runs the subgroups of a group one after another, so only a
// GPU shows the last fault.
layout(local_size_x = 128) in;
layout(binding = 0) coherent buffer Data { int data[]; };
layout(push_constant) uniform Arguments { int fault; };

shared int tile[128];

void main()
{
    uint global = gl_GlobalInvocationID.x, local = gl_LocalInvocationID.x;
    tile[local] = 0;
    barrier();
    for (int round = 0; round < 32; round++) {
        if (fault == 1 && local == 0)
            data[0] += 1; // <- 1: data-race
        if (fault == 2)
            tile[local / 2] = round; // <- 2: intra-wave
        if (fault == 3 && local == 0)
            atomicAdd(data[0], 1, gl_ScopeWorkgroup, 0, 0); // <- 3: scope-race
        if (fault == 4 && local % 32 == 0)
            tile[0] += 1; // <- 4: data-race (gpu)
        if (fault == 0) {
            tile[local] += round;
            barrier();
            if (global > 0)
                data[global] += tile[127 - local];
            atomicAdd(data[0], 1);
            barrier();
        }
    }
}
