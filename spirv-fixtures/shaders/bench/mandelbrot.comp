// global: 4096 4096
// arg: buffer int 16777216 zero
// arg: int 4096
// arg: int 128
#version 460

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) writeonly buffer Target { int target[]; };
layout(push_constant) uniform Arguments { int size, limit; };

// Signed fixed point with 12 fraction bits.
void main()
{
    int px = int(gl_GlobalInvocationID.x), py = int(gl_GlobalInvocationID.y);
    int cx = px * 12288 / size - 8192, cy = py * 12288 / size - 6144;
    int x = 0, y = 0, n = 0;
    for (; n < limit; n++) {
        int xx = x * x >> 12, yy = y * y >> 12;
        if (xx + yy > 16384)
            break;
        y = (x * y >> 11) + cy;
        x = xx - yy + cx;
    }
    target[py * size + px] = n;
}
