// two_loaders PATH: hands its context and queue to a second loader, which it never asks for platforms, and overflows there.
#include "host.h"
#include <dlfcn.h>

#define SECOND(name) ((__typeof__(&name))dlsym(loader, #name))

int main(int count, char **words)
{
    open_device();
    void *loader = dlopen(words[1], RTLD_NOW | RTLD_DEEPBIND);
    cl_mem out = ints(context, ITEMS);
    const char *source = ADD_SOURCE;
    cl_program program = NEW(SECOND(clCreateProgramWithSource)(context, 1, &source, NULL, &status));
    CALL(SECOND(clBuildProgram)(program, 0, NULL, "", NULL, NULL));
    cl_kernel add = NEW(SECOND(clCreateKernel)(program, "add", &status));
    int bias = INT_MAX;
    size_t items = ITEMS;
    CALL(SECOND(clSetKernelArg)(add, 0, sizeof out, &out));
    CALL(SECOND(clSetKernelArg)(add, 1, sizeof bias, &bias));
    CALL(SECOND(clEnqueueNDRangeKernel)(queue, add, 1, NULL, &items, NULL, 0, NULL, NULL));
    print_int("first", out, 0);
}
