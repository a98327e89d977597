// memory HOW COUNT: has a kernel write 7 to COUNT ints of an object that holds 8. `unwritten` only reads one.
#include "host.h"

static const char *SOURCE =
    "typedef struct { int count; global int *data; } View;\n"
    "kernel void direct(global int *data, int count) { if (get_global_id(0) < count) data[get_global_id(0)] = 7; }\n"
    "kernel void by_value(View view) { if (get_global_id(0) < view.count) view.data[get_global_id(0)] = 7; }\n"
    "kernel void loaded(global View *view) { if (get_global_id(0) < view->count) view->data[get_global_id(0)] = 7; }\n"
    "kernel void unwritten(global View *view) { if (get_global_id(0) == 0 && view->data[0]) view->count = 0; }\n";

typedef struct { int count; int *data; } View;

enum { HOLDS = 8, BYTES = HOLDS * sizeof(int) };

int main(int words_count, char **words)
{
    const char *how = words[1];
    int count = atoi(words[2]);
    open_device();
    int is_unwritten = !strcmp(how, "unwritten");
    int indirect = !strcmp(how, "by_value") || !strcmp(how, "loaded") || is_unwritten;
    cl_kernel kernel = built_kernel(from_source(context, SOURCE), "-cl-std=CL3.0", indirect ? how : "direct");
    if (!indirect)
        SET(kernel, 1, count);

    if (!strcmp(how, "sub-buffer")) {
        cl_mem whole = ints(context, 1024);
        cl_buffer_region region = {0, BYTES};
        SET(kernel, 0, NEW(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status)));
        enqueue(queue, kernel, NULL);
        print_int("last", whole, HOLDS - 1);
        print_int("beyond", whole, HOLDS);
    } else if (!strcmp(how, "usm")) {
        int *data = NEW(EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, 2 * BYTES, 0, &status));
        CALL(EXTENSION(clSetKernelArgMemPointerINTEL)(kernel, 0, data + HOLDS));
        enqueue(queue, kernel, NULL);
    } else {
        cl_svm_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
        View *view = clSVMAlloc(context, flags, sizeof(View), 0);
        *view = (View){count, clSVMAlloc(context, is_unwritten ? CL_MEM_READ_WRITE : flags, BYTES, 0)};
        if (!strcmp(how, "by_value"))
            SET(kernel, 0, *view);
        else if (!strcmp(how, "buffer"))
            SET(kernel, 0, NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, view->data, &status)));
        else
            CALL(clSetKernelArgSVMPointer(kernel, 0, indirect ? (void *)view : view->data));
        CALL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof view->data, &view->data));
        if (words_count > 3)
            clSVMFree(context, view->data);
        enqueue(queue, kernel, NULL);
    }
    CALL(clFinish(queue));
}
