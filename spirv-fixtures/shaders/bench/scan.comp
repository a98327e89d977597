// global: 33554432
// arg: buffer int 33554432 3,-1,4,1,-5,9,2
// arg: buffer int 33554432 zero
#version 460

layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Source { int source[]; };
layout(binding = 1) writeonly buffer Target { int target[]; };

shared int t[256];

void main()
{
    int l = int(gl_LocalInvocationID.x);
    t[l] = source[gl_GlobalInvocationID.x];
    for (int d = 1; d < 256; d *= 2) {
        barrier();
        int left = l >= d ? t[l - d] : 0;
        barrier();
        t[l] += left;
    }
    target[gl_GlobalInvocationID.x] = t[l];
}
