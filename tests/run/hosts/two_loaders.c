// two_loaders PATH: hands its context and queue to a second loader, which it never asks for platforms, and overflows there.
// two_loaders PATH late: uses that loader before the first has been called again, to make the kernel and to wait.
#include "host.h"
#include <dlfcn.h>

#define SECOND(name) ((__typeof__(&name))dlsym(loader, #name))

int main(int count, char **words)
{
    open_device();
    int is_late = count > 2, bias = INT_MAX;
    cl_mem out = ints(context, ITEMS);
    void *filled = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof bias, 0);
    CALL(clEnqueueSVMMemFill(queue, filled, &bias, sizeof bias, sizeof bias, 0, NULL, NULL));
    void *loader = dlopen(words[1], RTLD_NOW | RTLD_DEEPBIND);
    if (!is_late)
        out = ints(context, ITEMS);
    CALL(SECOND(clFinish)(queue));
    const char *source = ADD_SOURCE;
    cl_program program = NEW(SECOND(clCreateProgramWithSource)(context, 1, &source, NULL, &status));
    CALL(SECOND(clBuildProgram)(program, 0, NULL, "", NULL, NULL));
    cl_kernel add = NEW(SECOND(clCreateKernel)(program, "add", &status));
    clSVMFree(context, filled);
    size_t items = ITEMS;
    CALL(SECOND(clSetKernelArg)(add, 0, sizeof out, &out));
    CALL(SECOND(clSetKernelArg)(add, 1, sizeof bias, &bias));
    CALL(SECOND(clEnqueueNDRangeKernel)(queue, add, 1, NULL, &items, NULL, 0, NULL, NULL));
    print_int("first", out, 0);
}
