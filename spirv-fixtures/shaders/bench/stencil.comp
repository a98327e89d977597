// global: 8192 4096
// arg: buffer int 33554432 3,1,4,1,5,9,2
// arg: buffer int 33554432 zero
// arg: int 8192
// arg: int 4096
#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer Source { int source[]; };
layout(binding = 1) writeonly buffer Target { int target[]; };
layout(push_constant) uniform Arguments { int w, h; };

const int weight[5] = {1, 4, 6, 4, 1};

void main()
{
    int x = int(gl_GlobalInvocationID.x), y = int(gl_GlobalInvocationID.y), sum = 0;
    [[unroll]] for (int dy = -2; dy <= 2; dy++)
        [[unroll]] for (int dx = -2; dx <= 2; dx++) {
            int p = clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1);
            sum += weight[dy + 2] * weight[dx + 2] * source[p];
        }
    target[y * w + x] = sum / 256;
}
