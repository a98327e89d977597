// edges HOW: a program at some edge of what OpenCL allows or refuses.
#include "host.h"

enum { BYTES = ITEMS * sizeof(int), CANCELLED = -77 };

static cl_kernel add;
static cl_int final_status = CL_QUEUED;

static void CL_CALLBACK note_status(cl_event event, cl_int result, void *unused)
{
    __atomic_store_n(&final_status, result, __ATOMIC_RELEASE);
}

// Returns the cancelled event.
static cl_event cancel_a_launch(void)
{
    cl_command_queue doomed = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_event gate = NEW(clCreateUserEvent(context, &status));
    SET(add, 0, ints(context, ITEMS));
    CALL(clSetEventCallback(enqueue(doomed, add, gate), CL_COMPLETE, note_status, NULL));
    CALL(clSetUserEventStatus(gate, CANCELLED));
    while (__atomic_load_n(&final_status, __ATOMIC_ACQUIRE) == CL_QUEUED)
        usleep(1000);
    printf("cancelled: %d\n", final_status);
    return gate;
}

// None of these frees the memory, so the kernel may use it.
static void refused_calls(void)
{
    void *data = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    printf("bad wait list: %d\n", clEnqueueSVMFree(queue, 1, &data, NULL, NULL, 1, NULL, NULL));
    printf("not USM: %d\n", EXTENSION(clMemFreeINTEL)(context, data));
    printf("no queue: %d\n", EXTENSION(clEnqueueMemcpyINTEL)(NULL, CL_TRUE, data, data, 1, 0, NULL, NULL));
    CALL(clSetKernelArgSVMPointer(add, 0, data));
    enqueue(queue, add, NULL);
}

// The arguments are `spare` bytes short of the device's limit.
static void launch_with_room(const char *name, size_t spare)
{
    size_t limit;
    char options[64];
    CALL(clGetDeviceInfo(device, CL_DEVICE_MAX_PARAMETER_SIZE, sizeof limit, &limit, NULL));
    size_t size = limit - sizeof(cl_mem) - spare;
    snprintf(options, sizeof options, "-cl-std=CL3.0 -D NAME=%s -D SIZE=%zu", name, size);
    const char *source = "typedef struct { char bytes[SIZE]; } Large;\nglobal int last;\n"
                         "kernel void NAME(global int *out, Large large) { *out = last = large.bytes[1]; }";
    cl_kernel kernel = built_kernel(from_source(context, source), options, name);
    SET(kernel, 0, ints(context, ITEMS));
    CALL(clSetKernelArg(kernel, 1, size, calloc(size, 1)));
    enqueue(queue, kernel, NULL);
}

int main(int count, char **words)
{
    const char *how = words[1];
    open_device();
    add = built_kernel(from_source(context, ADD_SOURCE), "", "add");
    SET(add, 1, 0);
    if (!strcmp(how, "errors")) {
        cancel_a_launch();
        refused_calls();
    } else if (!strcmp(how, "after-cancelled")) {
        cl_event gate = cancel_a_launch(), done;
        size_t items = ITEMS;
        if (clEnqueueNDRangeKernel(queue, add, 1, NULL, &items, NULL, 1, &gate, &done) == CL_SUCCESS)
            clWaitForEvents(1, &done);
        return 0;
    } else if (!strcmp(how, "large")) {
        launch_with_room("full", 0);
        launch_with_room("roomy", sizeof(void *));
    } else if (!strcmp(how, "system")) {
        CALL(clSetKernelArgSVMPointer(add, 0, malloc(BYTES)));
        enqueue(queue, add, NULL);
    } else {
        size_t none = 0;
        SET(add, 0, ints(context, ITEMS));
        CALL(clEnqueueNDRangeKernel(queue, add, 1, NULL, &none, NULL, 0, NULL, NULL));
    }
    CALL(clFinish(queue));
}
