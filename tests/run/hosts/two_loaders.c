// two_loaders PATH: hands its context and queue to a second loader, which it never asks for platforms, and overflows there.
// two_loaders PATH late: uses that loader before the first has been called again, to make the kernel and to wait.
// two_loaders PATH waits: uses it only to wait, ahead of each free.
#include "host.h"
#include <dlfcn.h>

#define SECOND(name) ((__typeof__(&name))dlsym(loader, #name))

static void wait_through(void *loader)
{
    for (int round = 0; round < 3; round++) {
        void *filled = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof round, 0);
        CALL(clEnqueueSVMMemFill(queue, filled, &round, sizeof round, sizeof round, 0, NULL, NULL));
        CALL(SECOND(clFinish)(queue));
        clSVMFree(context, filled);
    }
}

int main(int count, char **words)
{
    open_device();
    if (count > 2 && !strcmp(words[2], "waits")) {
        wait_through(dlopen(words[1], RTLD_NOW | RTLD_DEEPBIND));
        return 0;
    }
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
