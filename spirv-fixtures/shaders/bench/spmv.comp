// global: 4194304
// arg: buffer int 4194304 16,9,12,3,16,14,7
// arg: buffer int 67108864 0,1,5,64,977,4099,30011,65537,262147,524309,777781
// arg: buffer float 67108864 1,-2,0.5,3,-1
// arg: buffer float 4194304 1,2,3,4,5,6,7
// arg: buffer float 4194304 zero
// arg: int 4194304
#version 460

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Lengths { int lengths[]; };
layout(binding = 1) readonly buffer Offsets { int offsets[]; };
layout(binding = 2) readonly buffer Values { float values[]; };
layout(binding = 3) readonly buffer X { float x[]; };
layout(binding = 4) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Arguments { int n; };

// Rows have up to 16 entries; columns are stored relative to the diagonal.
void main()
{
    int row = int(gl_GlobalInvocationID.x), start = row * 16, end = start + lengths[row];
    float sum = 0.0;
    for (int k = start; k < end; k++)
        sum += values[k] * x[(row + offsets[k]) % n];
    y[row] = sum;
}
