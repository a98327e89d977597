// kernels FILE OPTIONS GROUPS [PART]: builds source or SPIR-V, and runs each kernel that has PART in its name, in groups
// of 16. All take (global int *counted, global int *unwritten, local int *tile, int four). Prints a digest of `counted`
// after each kernel whose name ends in `_clean`. One named `aliased` gets the first buffer twice.
#include "host.h"

enum { INTS = 256 };

static void run(cl_kernel kernel, const char *name, size_t groups)
{
    int values[INTS];
    for (int i = 0; i < INTS; i++)
        values[i] = i;
    cl_mem counted = NEW(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, &status));
    cl_mem unwritten = NEW(clCreateBuffer(context, 0, sizeof values, NULL, &status));
    SET(kernel, 0, counted);
    SET(kernel, 1, strstr(name, "aliased") ? counted : unwritten);
    CALL(clSetKernelArg(kernel, 2, sizeof values, NULL));
    SET(kernel, 3, 4);
    size_t each = ITEMS, all = groups * ITEMS;
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &each, 0, NULL, NULL));
    CALL(clEnqueueReadBuffer(queue, counted, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    unsigned digest = 0;
    for (int i = 0; i < INTS; i++)
        digest = digest * 31 + values[i];
    if (strstr(name, "_clean"))
        printf("%s %x\n", name, digest);
}

int main(int count, char **arguments)
{
    open_device();
    cl_program program = build_file(arguments[1], arguments[2]);
    for (char *rest = kernel_names(program), *name; (name = strsep(&rest, ";"));)
        if (count < 5 || strstr(name, arguments[4]))
            run(NEW(clCreateKernel(program, name, &status)), name, atoi(arguments[3]));
}
