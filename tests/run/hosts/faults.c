// faults FILE OPTIONS [LEFT_OUT...]: builds source or SPIR-V, and runs each kernel that is not left out in one group of
// 16. All take (global int *zeros, global int *unwritten, local int *tile, global int *freed, int four), where each
// pointer is to 16 ints. Prints the first of `zeros` after each kernel whose name ends in `_clean`.
#include "host.h"

enum { BYTES = ITEMS * sizeof(int) };

static void run(cl_kernel kernel, const char *name)
{
    cl_mem zeros = ints(context, ITEMS);
    void *freed = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    SET(kernel, 0, zeros);
    SET(kernel, 1, NEW(clCreateBuffer(context, 0, BYTES, NULL, &status)));
    CALL(clSetKernelArg(kernel, 2, BYTES, NULL));
    // Intel's runtime crashes at the launch if the memory is freed after it has become an argument.
    clSVMFree(context, freed);
    CALL(clSetKernelArgSVMPointer(kernel, 3, freed));
    SET(kernel, 4, 4);
    enqueue(queue, kernel, NULL);
    CALL(clFinish(queue));
    if (strstr(name, "_clean"))
        print_int(name, zeros, 0);
}

int main(int count, char **arguments)
{
    open_device();
    cl_program program = build_file(arguments[1], arguments[2]);
    for (char *rest = kernel_names(program), *name; (name = strsep(&rest, ";"));) {
        int is_left_out = 0;
        for (int index = 3; index < count; index++)
            is_left_out |= strcmp(name, arguments[index]) == 0;
        if (!is_left_out)
            run(NEW(clCreateKernel(program, name, &status)), name);
    }
}
