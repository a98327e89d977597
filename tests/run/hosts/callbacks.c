// callbacks HOW: makes a kernel's first launch from a callback. It overflows on line 3.
#include "host.h"

static cl_kernel add;
static cl_mem out;
static int has_launched;

static void launch(cl_program program)
{
    add = NEW(clCreateKernel(program, "add", &status));
    SET(add, 0, out);
    SET(add, 1, INT_MAX);
    enqueue(queue, add, NULL);
    CALL(clFlush(queue));
    __atomic_store_n(&has_launched, 1, __ATOMIC_RELEASE);
}

static void CL_CALLBACK on_event(cl_event event, cl_int result, void *program)
{
    launch(program);
}

static void CL_CALLBACK on_build(cl_program program, void *unused)
{
    launch(program);
}

static void CL_CALLBACK build_and_launch(cl_program unused, void *program)
{
    CALL(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    launch(program);
}

static void CL_CALLBACK on_release(cl_mem buffer, void *program)
{
    launch(program);
}

static void CL_CALLBACK natively(void *program)
{
    launch(*(cl_program *)program);
}

int main(int count, char **words)
{
    const char *how = words[1];
    open_device();
    out = ints(context, 16);
    cl_program program = from_source(context, ADD_SOURCE);
    cl_command_queue other = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_event gate = NEW(clCreateUserEvent(context, &status)), marker;
    CALL(clEnqueueMarkerWithWaitList(other, 1, &gate, &marker));

    if (!strcmp(how, "nested")) {
        CALL(clBuildProgram(from_source(context, ADD_SOURCE), 0, NULL, "", build_and_launch, program));
        CALL(clSetUserEventStatus(gate, CL_COMPLETE));
        while (!__atomic_load_n(&has_launched, __ATOMIC_ACQUIRE))
            usleep(1000);
        run_add(add, INT_MAX);
        return 0;
    }
    if (!strcmp(how, "early"))
        CALL(clSetEventCallback(marker, CL_COMPLETE, on_event, program));
    CALL(clBuildProgram(program, 0, NULL, "", !strcmp(how, "build") ? on_build : NULL, NULL));
    if (!strcmp(how, "complete") || !strcmp(how, "running"))
        CALL(clSetEventCallback(marker, !strcmp(how, "running") ? CL_RUNNING : CL_COMPLETE, on_event, program));
    if (!strcmp(how, "native"))
        CALL(clEnqueueNativeKernel(other, natively, &program, sizeof program, 0, NULL, NULL, 0, NULL, NULL));
    if (!strcmp(how, "release")) {
        cl_mem buffer = ints(context, 1);
        CALL(clSetMemObjectDestructorCallback(buffer, on_release, program));
        CALL(clReleaseMemObject(buffer));
    }
    CALL(clFlush(other));
    CALL(clSetUserEventStatus(gate, CL_COMPLETE));
    while (!__atomic_load_n(&has_launched, __ATOMIC_ACQUIRE))
        usleep(1000);
    print_int("first", out, 0);
}
