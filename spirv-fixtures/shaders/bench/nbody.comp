// global: 65536
// arg: buffer float 262144 iota
// arg: buffer float 262144 zero
// arg: int 65536
#version 460

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Bodies { vec4 body[]; };
layout(binding = 1) writeonly buffer Accelerations { vec4 accel[]; };
layout(push_constant) uniform Arguments { int n; };

shared vec4 tile[64];

void main()
{
    int i = int(gl_GlobalInvocationID.x), l = int(gl_LocalInvocationID.x);
    // No contraction, so that every build gives the same bits.
    precise vec4 me = body[i], sum = vec4(0.0);
    for (int t = 0; t < n; t += 64) {
        tile[l] = body[t + l];
        barrier();
        for (int k = 0; k < 64; k++) {
            vec4 d = tile[k] - me;
            float r2 = d.x * d.x + d.y * d.y + d.z * d.z + 1.0;
            float inv = intBitsToFloat(0x5f400000 - (floatBitsToInt(r2) >> 1));
            inv *= 1.5 - 0.5 * r2 * inv * inv;
            sum += d * (tile[k].w * inv * inv * inv);
        }
        barrier();
    }
    accel[i] = vec4(sum.xyz, 0.0);
}
