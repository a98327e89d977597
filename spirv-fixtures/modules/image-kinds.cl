// Each kind of image, with each kind of read, write and query.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void flat(read_only image1d_t line, read_only image1d_buffer_t row, read_only image1d_array_t lines,
                 read_write image2d_t plane, sampler_t given, global float4 *out, int x)
{
    const sampler_t own = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    out[0] = read_imagef(line, own, 0.5f) + read_imagef(row, x) + read_imagef(lines, given, (int2)(x, 1));
    out[1] = convert_float4(read_imageh(line, given, x));
    write_imageui(plane, (int2)(x), read_imageui(plane, (int2)(1, x)) + (uint)get_image_array_size(lines));
    out[2].x = get_image_width(row) + get_image_dim(plane).y + get_image_channel_order(plane);
}

kernel void deep(read_only image3d_t volume, write_only image3d_t result, read_only image2d_array_t planes,
                 read_only image2d_depth_t depth, write_only image2d_depth_t nearer, sampler_t given, int4 at)
{
    write_imagei(result, at, read_imagei(volume, given, at) + read_imagei(planes, at) + get_image_dim(volume));
    write_imagef(nearer, at.xy, read_imagef(depth, given, at.xy) - get_image_channel_data_type(volume));
}
