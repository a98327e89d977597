// global: 1048576
// arg: buffer uint 67108864 iota
// arg: buffer uint 256 zero
// arg: int 64
#version 460

layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Bins { uint bins[]; };
layout(push_constant) uniform Arguments { int per_item; };

shared uint own[256];

void main()
{
    int l = int(gl_LocalInvocationID.x), base = int(gl_WorkGroupID.x) * 256 * per_item;
    own[l] = 0;
    barrier();
    for (int k = 0; k < per_item; k++)
        atomicAdd(own[source[base + k * 256 + l] * 0x9d2c5a6bu >> 24], 1);
    barrier();
    atomicAdd(bins[l], own[l]);
}
