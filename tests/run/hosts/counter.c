// Adds 1 to a number twice, and prints it each time. A launch that is lost or repeated shows in the output.
#include "host.h"

static int callbacks;

static void CL_CALLBACK count_callback(cl_event event, cl_int result, void *unused)
{
    __atomic_fetch_add(&callbacks, 1, __ATOMIC_RELEASE);
}

int main(void)
{
    const char *source = "kernel void bump(global int *out, int step) { out[get_global_id(0)] += step; }";
    open_device();
    cl_kernel kernel = built_kernel(from_source(context, source), "", "bump");
    cl_mem out = ints(context, ITEMS);
    SET(kernel, 0, out);
    SET(kernel, 1, 1);
    int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof(int), 0);
    // With a pointer that the kernel may use, the layer keeps the launch's event for a second purpose.
    CALL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof shared, &shared));
    for (int round = 1; round <= 2; round++) {
        cl_event done = enqueue(queue, kernel, NULL);
        CALL(clSetEventCallback(done, CL_COMPLETE, count_callback, NULL));
        CALL(clWaitForEvents(1, &done));
        while (__atomic_load_n(&callbacks, __ATOMIC_ACQUIRE) < round)
            usleep(1000);
        CALL(clReleaseEvent(done));
        print_int("sum", out, 0);
    }
    clSVMFree(context, shared);
    CALL(EXTENSION(clMemBlockingFreeINTEL)(context, NEW(EXTENSION(clHostMemAllocINTEL)(context, NULL, 4, 0, &status))));
    printf("callbacks: %d\n", callbacks);
}
