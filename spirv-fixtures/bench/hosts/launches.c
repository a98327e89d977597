// launches KERNEL BATCH [UNUSED]: prints the microseconds that one launch takes, with a wait after each BATCH of them.
// Beside it lie UNUSED allocations, as many buffers, and as many allocations that have been freed.
#include "timed.h"

enum { LAUNCHES = 1000, ROUNDS = 40, MOST_MILLISECONDS = 2000, UNUSED_BYTES = 64 };

static const char *SOURCE =
    "typedef struct { global int *data; } View;\n"
    "kernel void empty(global int *data, int index) {}\n"
    "kernel void store(global int *data, int index) { data[data[index]] = 0; }\n"
    "kernel void by_value(View view, int index) { view.data[view.data[index]] = 0; }\n"
    "kernel void loaded_read(global View *view, int index) { ((global int *)view)[2] = view->data[index]; }\n"
    "kernel void loaded_store(global View *view, int index) { view->data[view->data[index]] = 0; }\n";

static void *shared(size_t bytes)
{
    return memset(clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0), 0, bytes);
}

static void set_memory(cl_kernel kernel, const char *name)
{
    if (!strcmp(name, "empty") || !strcmp(name, "store")) {
        SET(kernel, 0, ints(context, ITEMS));
        return;
    }
    int **view = shared(2 * sizeof *view);
    *view = shared(ITEMS * sizeof(int));
    if (!strcmp(name, "by_value"))
        SET(kernel, 0, *view);
    else
        CALL(clSetKernelArgSVMPointer(kernel, 0, view));
    CALL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof *view, view));
}

int main(int count, char **words)
{
    int batch = atoi(words[2]);
    open_device();
    cl_command_queue unprofiled = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_kernel kernel = built_kernel(from_source(context, SOURCE), "-cl-std=CL3.0", words[1]);
    set_memory(kernel, words[1]);
    for (int unused = count > 3 ? atoi(words[3]) : 0; unused > 0; unused--) {
        shared(UNUSED_BYTES);
        clSVMFree(context, shared(UNUSED_BYTES));
        ints(context, UNUSED_BYTES / sizeof(int));
    }
    size_t one = 1;
    double best = 1e300, spent = 0;
    for (int round = 0; round < ROUNDS && spent < MOST_MILLISECONDS; round++) {
        double start = milliseconds();
        for (int launch = 1; launch <= LAUNCHES; launch++) {
            SET(kernel, 1, launch % ITEMS);
            CALL(clEnqueueNDRangeKernel(unprofiled, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
            if (launch % batch == 0 || launch == LAUNCHES)
                CALL(clFinish(unprofiled));
        }
        double took = milliseconds() - start, each = took * 1e3 / LAUNCHES;
        best = each < best ? each : best;
        // The first round builds the kernel.
        spent += round > 0 ? took : 0;
    }
    printf("%.2f\n", best);
}
