// Opaque types pass through callees whose signatures grow, and an image write follows a check.
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

__attribute__((noinline)) float4 weighted(read_only image2d_t image, int2 at, const float *weights, int taps)
{
    float4 sum = 0.0f;
    for (int k = 0; k < taps; k++)
        sum += weights[k] * read_imagef(image, nearest, (int2)(at.x + k, at.y));
    return sum;
}

kernel void blur(read_only image2d_t in, write_only image2d_t out, int taps)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float weights[3] = {0.25f, 0.5f, 0.25f};
    write_imagef(out, at, weighted(in, at, weights, taps));
    barrier(CLK_GLOBAL_MEM_FENCE);
}
