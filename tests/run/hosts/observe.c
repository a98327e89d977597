// A correct program that prints whatever it can find out about its own objects.
#include "host.h"

#define SHOW(get, object, name, ...) ({ \
    cl_uint number = 0; \
    cl_int result = get(object, ##__VA_ARGS__, name, sizeof number, &number, NULL); \
    printf(#name ": %d %u\n", result, number); })

static const char *SOURCE =
    "global int calls;\n"
    "kernel void add(global int *out, int bias) { out[get_global_id(0)] += bias; }\n"
    "kernel void speak(global int *out, local int *scratch, global int *absent) {\n"
    "    if (get_global_id(0) == 0) { *scratch = ++calls; printf(\"call %d, %d\\n\", *scratch, absent == 0); }\n"
    "}\n"
    "kernel void count(global int *out) { if (get_global_id(0) == 0) *out = calls; }\n";

static int buffer_gone;

static void CL_CALLBACK note_gone(cl_mem buffer, void *unused)
{
    __atomic_store_n(&buffer_gone, 1, __ATOMIC_RELEASE);
}

static void arguments(cl_kernel add)
{
    char name[64];
    size_t items = ITEMS;
    SHOW(clGetKernelInfo, add, CL_KERNEL_NUM_ARGS);
    SHOW(clGetKernelArgInfo, add, CL_KERNEL_ARG_ADDRESS_QUALIFIER, 2);
    CALL(clGetKernelArgInfo(add, 1, CL_KERNEL_ARG_NAME, sizeof name, name, NULL));
    printf("name: %s\n", name);
    printf("one too many: %d\n", clSetKernelArg(add, 2, sizeof(cl_mem), NULL));
    printf("none set: %d\n", clEnqueueNDRangeKernel(queue, add, 1, NULL, &items, NULL, 0, NULL, NULL));
}

// Each launch takes the arguments of its moment, though none may start until all are queued.
static void gated_launches(cl_kernel add)
{
    cl_command_queue loose = NEW(clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status));
    cl_event gate = NEW(clCreateUserEvent(context, &status));
    cl_mem out = ints(context, ITEMS), other = ints(context, ITEMS);
    SET(add, 0, out);
    SET(add, 1, 100);
    cl_event first = enqueue(loose, add, gate);
    cl_kernel clone = NEW(clCloneKernel(add, &status));
    SET(clone, 1, 20);
    cl_event second = enqueue(loose, clone, first);
    CALL(clReleaseKernel(clone));
    SET(add, 0, other);
    cl_event ungated = enqueue(queue, add, NULL);
    CALL(clWaitForEvents(1, &ungated));
    print_int("before the gate", out, 1);
    CALL(clSetUserEventStatus(gate, CL_COMPLETE));
    CALL(clWaitForEvents(1, &second));
    print_int("after the gate", out, 1);

    cl_ulong start, end;
    CALL(clGetEventProfilingInfo(ungated, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CALL(clGetEventProfilingInfo(ungated, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    printf("profiled: %d\n", start <= end);
    SHOW(clGetEventInfo, ungated, CL_EVENT_COMMAND_TYPE);
    CALL(clSetMemObjectDestructorCallback(other, note_gone, NULL));
    CALL(clReleaseMemObject(other));
}

static void printing(cl_program program)
{
    cl_kernel speak = NEW(clCreateKernel(program, "speak", &status));
    cl_kernel count = NEW(clCreateKernel(program, "count", &status));
    cl_mem out = ints(context, 1);
    SET(speak, 0, out);
    CALL(clSetKernelArg(speak, 1, sizeof(int), NULL));
    CALL(clSetKernelArg(speak, 2, sizeof(cl_mem), NULL));
    SET(count, 0, out);
    fflush(stdout);
    enqueue(queue, speak, NULL);
    CALL(clFinish(queue));
    CALL(clEnqueueTask(queue, speak, 0, NULL, NULL));
    enqueue(queue, count, NULL);
    print_int("calls", out, 0);
}

// Only OpenCL C 2.0 allows a last group that is smaller than the others.
static void uneven_groups(void)
{
    size_t global = ITEMS, local = 5;
    cl_kernel add = built_kernel(from_source(context, ADD_SOURCE), "", "add");
    SET(add, 0, ints(context, ITEMS));
    SET(add, 1, 0);
    printf("uneven: %d\n", clEnqueueNDRangeKernel(queue, add, 1, NULL, &global, &local, 0, NULL, NULL));
}

static void failed_build(void)
{
    static char log[1 << 16];
    cl_program broken = from_source(context, "kernel void k() { no_such_name; }");
    printf("broken: %d\n", clBuildProgram(broken, 0, NULL, "", NULL, NULL));
    CALL(clGetProgramBuildInfo(broken, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    printf("log names it: %d\n", strstr(log, "no_such_name") != NULL);
}

int main(void)
{
    open_device();
    cl_program program = from_source(context, SOURCE);
    cl_kernel add = built_kernel(program, "-cl-std=CL3.0 -cl-kernel-arg-info", "add");
    arguments(add);
    gated_launches(add);
    CALL(clRetainKernel(add));
    SHOW(clGetKernelInfo, add, CL_KERNEL_REFERENCE_COUNT);
    CALL(clReleaseKernel(add));

    printing(program);
    uneven_groups();
    failed_build();

    // The kernel alone keeps its program alive.
    CALL(clReleaseProgram(program));
    run_add(add, 5);
    CALL(clReleaseKernel(add));
    while (!__atomic_load_n(&buffer_gone, __ATOMIC_ACQUIRE))
        usleep(1000);
}
