// images: reads and writes each kind of image through each kind of sampler, and prints a line for each result.
#include "host.h"

static const char SOURCE[] =
    "constant sampler_t MIRROR = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR;\n"
    "float4 sample(read_only image2d_t image, sampler_t sampler, float2 at) { return read_imagef(image, sampler, at); }\n"
    "kernel void reads(global int4 *out, read_only image2d_t plane, read_only image3d_t volume,\n"
    "                  read_only image1d_array_t lines, read_only image2d_array_t planes, read_only image1d_t line,\n"
    "                  sampler_t given, write_only image2d_t bytes, write_only image2d_t shorts)\n"
    "{\n"
    "    const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;\n"
    "    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;\n"
    "    int i = get_global_id(0);\n"
    "    int2 own = (int2)(i % 4, i / 4);\n"
    "    float2 at = (float2)(0.3f * i - 1.4f, 0.17f * i);\n"
    "    out += 12 * i;\n"
    "    out[0] = as_int4(sample(plane, MIRROR, at));\n"
    "    out[1] = as_int4(sample(plane, given, at));\n"
    "    out[2] = as_int4(sample(plane, edge, at));\n"
    "    out[3] = as_int4(read_imagef(plane, border, own - 1));\n"
    "    out[4] = read_imagei(volume, border, (int4)(own, i % 3 - 1, 0));\n"
    "    out[5] = as_int4(read_imageui(lines, own.yx));\n"
    "    out[6] = read_imagei(planes, border, (float4)(at, i % 2, 0));\n"
    "    out[7] = as_int4(read_imagef(line, given, at.x));\n"
    "    out[8] = get_image_dim(volume);\n"
    "    out[9] = (int4)(get_image_dim(planes), get_image_array_size(planes), get_image_array_size(lines));\n"
    "    out[10] = (int4)(get_image_channel_order(lines), get_image_channel_data_type(volume),\n"
    "                     get_image_width(line), get_image_height(plane));\n"
    "    out[11] = read_imagei(volume, (int4)(own, 1, 0));\n"
    "    write_imagei(bytes, own, (int4)(-i, 40 * i, -40 * i, i));\n"
    "    write_imageui(shorts, own, (uint4)(-i, 9000 * i, 1, i));\n"
    "}\n";

static cl_mem image(cl_channel_type type, cl_image_desc shape)
{
    unsigned char texels[1024];
    for (size_t index = 0; index < sizeof texels; index++)
        texels[index] = 37 * index;
    cl_image_format format = {CL_RGBA, type};
    return NEW(clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, texels, &status));
}

static void print_words(const unsigned *words, size_t count)
{
    for (size_t index = 0; index < count; index++)
        printf("%08x%c", words[index], index % 4 == 3 ? '\n' : ' ');
}

int main(void)
{
    open_device();
    cl_kernel kernel = built_kernel(from_source(context, SOURCE), "", "reads");
    cl_image_desc plane = {CL_MEM_OBJECT_IMAGE2D, 4, 4};
    cl_mem out = ints(context, 48 * ITEMS);
    cl_mem written[] = {image(CL_SIGNED_INT8, plane), image(CL_UNSIGNED_INT16, plane)};
    SET(kernel, 0, out);
    SET(kernel, 1, image(CL_UNORM_INT8, plane));
    SET(kernel, 2, image(CL_SIGNED_INT8, (cl_image_desc){CL_MEM_OBJECT_IMAGE3D, 5, 4, 2}));
    SET(kernel, 3, image(CL_UNSIGNED_INT16, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_ARRAY, 6, .image_array_size = 4}));
    SET(kernel, 4, image(CL_SIGNED_INT16, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D_ARRAY, 4, 3, .image_array_size = 2}));
    SET(kernel, 5, image(CL_SNORM_INT8, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D, 7}));
    SET(kernel, 6, NEW(clCreateSampler(context, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, &status)));
    SET(kernel, 7, written[0]);
    SET(kernel, 8, written[1]);
    enqueue(queue, kernel, NULL);

    unsigned words[48 * ITEMS];
    CALL(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
    print_words(words, 48 * ITEMS);
    size_t origin[3] = {0}, region[3] = {4, 4, 1};
    for (int index = 0; index < 2; index++) {
        CALL(clEnqueueReadImage(queue, written[index], CL_TRUE, origin, region, 0, 0, words, 0, NULL, NULL));
        print_words(words, ITEMS << index);
    }
}
