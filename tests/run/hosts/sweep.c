// sweep FILE [BUILD-OPTIONS]   Launches `k(global int *in, global int *out, local int *tile, int n)` once for each
// line of standard input, and prints a checksum of `out`. A line has: global size, global offset, local size (0 lets
// the driver choose), the elements of `in`, those of `tile`, and `n`. `out` has an element for each item.
#include "host.h"

int main(int count, char **words)
{
    size_t size, global, offset, local, elements, tile;
    int n;
    open_device();
    cl_program program = from_source(context, (char *)read_file(words[1], &size));
    CALL(clBuildProgram(program, 0, NULL, count > 2 ? words[2] : "", NULL, NULL));
    while (scanf("%zu %zu %zu %zu %zu %d", &global, &offset, &local, &elements, &tile, &n) == 6) {
        int *numbers = calloc(elements + global, sizeof(int));
        for (size_t at = 0; at < elements; at++)
            numbers[at] = at * 5 % 7;
        cl_mem in = NEW(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, elements * sizeof(int), numbers, &status));
        cl_mem out = ints(context, global);
        cl_kernel kernel = NEW(clCreateKernel(program, "k", &status));
        SET(kernel, 0, in);
        SET(kernel, 1, out);
        CALL(clSetKernelArg(kernel, 2, tile * sizeof(int), NULL));
        SET(kernel, 3, n);
        CALL(clEnqueueNDRangeKernel(queue, kernel, 1, &offset, &global, local ? &local : NULL, 0, NULL, NULL));
        CALL(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, global * sizeof(int), numbers, 0, NULL, NULL));
        unsigned sum = 0;
        for (size_t at = 0; at < global; at++)
            sum = sum * 31 + numbers[at];
        printf("%u\n", sum);
        free(numbers);
        clReleaseKernel(kernel), clReleaseMemObject(in), clReleaseMemObject(out);
    }
}
