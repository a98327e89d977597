// global: 67108864
// arg: buffer int 67108864 3,-1,4,1,-5,9,2
// arg: buffer int 262144 zero
#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Source { int source[]; };
layout(binding = 1) writeonly buffer Target { int target[]; };

shared int part[256];

void main()
{
    int l = int(gl_LocalInvocationID.x);
    part[l] = source[gl_GlobalInvocationID.x];
    [[unroll]] for (int s = 128; s > 0; s /= 2) {
        barrier();
        if (l < s)
            part[l] += part[l + s];
    }
    if (l == 0)
        target[gl_WorkGroupID.x] = part[0];
}
