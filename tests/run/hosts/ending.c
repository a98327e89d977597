// ending HOW: overflows in a kernel, learns in some way that it has run, and ends at once.
#include "host.h"
#include <signal.h>

static void CL_CALLBACK exit_at_once(cl_event event, cl_int result, void *unused)
{
    _exit(0);
}

int main(int count, char **words)
{
    const char *how = words[1];
    open_device();
    cl_kernel kernel = built_kernel(from_source(context, ADD_SOURCE), "", "add");
    if (!strcmp(how, "clean")) {
        run_add(kernel, 1);
        return atoi(words[2]);
    }
    if (!strcmp(how, "twice")) {
        run_add(kernel, 1);
        run_add(kernel, INT_MAX);
        run_add(kernel, INT_MAX);
        return 0;
    }

    SET(kernel, 0, ints(context, ITEMS));
    SET(kernel, 1, INT_MAX);
    cl_event gate = NEW(clCreateUserEvent(context, &status));
    cl_event done = enqueue(queue, kernel, gate);
    if (!strcmp(how, "callback"))
        CALL(clSetEventCallback(done, CL_COMPLETE, exit_at_once, NULL));
    if (!strcmp(how, "marker")) {
        cl_event marker;
        CALL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
        CALL(clSetEventCallback(marker, CL_COMPLETE, exit_at_once, NULL));
    }
    CALL(clSetUserEventStatus(gate, CL_COMPLETE));
    CALL(clFlush(queue));
    if (!strcmp(how, "callback") || !strcmp(how, "marker"))
        for (;;)
            pause();
    if (!strcmp(how, "poll")) {
        for (cl_int state = CL_QUEUED; state != CL_COMPLETE;)
            CALL(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
        _exit(0);
    }
    if (!strcmp(how, "profile")) {
        for (cl_ulong end; clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL) != CL_SUCCESS;)
            continue;
        _exit(0);
    }
    CALL(clWaitForEvents(1, &done));
    if (!strcmp(how, "cancelled")) {
        kill(getppid(), SIGTERM);
        for (;;)
            pause();
    }
    raise(SIGKILL);
}
