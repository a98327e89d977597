// A 5x5 filter that is written out tap by tap, with `clamp` and `mad24` in each: short source with many tests.
#include "../../../tests/run/hosts/host.h"

enum { WIDTH = 256, HEIGHT = 192 };

static const char SOURCE[] =
    "#define TAP(dx, dy, weight) \\\n"
    "    sum = mad24(in[mad24(clamp(y + dy, 0, height - 1), width, clamp(x + dx, 0, width - 1))], weight, sum);\n"
    "#define ROW(dy, weight) \\\n"
    "    TAP(-2, dy, weight) TAP(-1, dy, 4 * weight) TAP(0, dy, 6 * weight) TAP(1, dy, 4 * weight) TAP(2, dy, weight)\n"
    "kernel void blur(global const int *in, global int *out, int width, int height) {\n"
    "    int x = get_global_id(0), y = get_global_id(1), sum = 0;\n"
    "    ROW(-2, 1) ROW(-1, 4) ROW(0, 6) ROW(1, 4) ROW(2, 1)\n"
    "    out[mad24(y, width, x)] = sum >> 8;\n"
    "}\n";

int main(void)
{
    static int pixels[WIDTH * HEIGHT];
    for (int at = 0; at < WIDTH * HEIGHT; at++)
        pixels[at] = at * 37 % 256;
    open_device();
    cl_mem in = NEW(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof pixels, pixels, &status));
    cl_mem out = ints(context, WIDTH * HEIGHT);
    cl_kernel blur = built_kernel(from_source(context, SOURCE), "", "blur");
    SET(blur, 0, in);
    SET(blur, 1, out);
    SET(blur, 2, (int)WIDTH);
    SET(blur, 3, (int)HEIGHT);
    CALL(clEnqueueNDRangeKernel(queue, blur, 2, NULL, (size_t[]){WIDTH, HEIGHT}, NULL, 0, NULL, NULL));
    CALL(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL));

    unsigned checksum = 0;
    for (int at = 0; at < WIDTH * HEIGHT; at++)
        checksum = checksum * 31 + pixels[at];
    printf("%u\n", checksum);
}
