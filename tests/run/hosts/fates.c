// fates HOW [BIAS]: launches a kernel that does not end well. With a BIAS of INT_MAX it first overflows on line 3.
#include "host.h"
#include <signal.h>

enum Fate { RETURNS, CRASHES, HANGS };

static const char SOURCE[] = "kernel void doomed(volatile global int *out, int bias, int fate)\n{\n"
                             "    out[1] = bias + 1;\n"
                             "    out[0] = 1;\n"
                             "    if (fate == 1) *(volatile global int *)(size_t)(fate * 4096) = 0;\n"
                             "    while (fate == 2 && out[0]) {}\n}\n"
                             "kernel void quiet(void) {}\n";

static void launch(cl_kernel kernel, cl_event after)
{
    size_t one = 1;
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, after != NULL, after ? &after : NULL, NULL));
    CALL(clFlush(queue));
}

static cl_event gate;

static void open_gate_and_wait(void)
{
    CALL(clSetUserEventStatus(gate, CL_COMPLETE));
    CALL(clFinish(queue));
}

int main(int count, char **words)
{
    const char *how = words[1];
    open_device();
    cl_program program = from_source(context, SOURCE);
    cl_kernel doomed = built_kernel(program, "", "doomed");
    cl_kernel quiet = NEW(clCreateKernel(program, "quiet", &status));
    volatile int *out = clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, 2 * sizeof(int), 0);
    out[0] = 0;
    CALL(clSetKernelArgSVMPointer(doomed, 0, (void *)out));
    SET(doomed, 1, count > 2 ? atoi(words[2]) : 0);
    SET(doomed, 2, (int)(!strcmp(how, "crash") ? CRASHES : strstr(how, "hang") ? HANGS : RETURNS));

    if (!strcmp(how, "waits-at-exit")) {
        gate = NEW(clCreateUserEvent(context, &status));
        atexit(open_gate_and_wait);
        launch(doomed, gate);
        return 0;
    }
    if (!strncmp(how, "queued", strlen("queued"))) {
        launch(strstr(how, "quiet") ? quiet : doomed, NEW(clCreateUserEvent(context, &status)));
        if (strstr(how, "killed"))
            raise(SIGKILL);
        return 0;
    }
    launch(doomed, NULL);
    if (strstr(how, "hang")) {
        while (!out[0])
            usleep(1000);
        kill(strstr(how, "group") ? 0 : getpid(), SIGKILL);
    }
    CALL(clFinish(queue));
    if (!strcmp(how, "linger")) {
        // It stays until the test has removed its folder.
        fclose(fopen("lingering", "w"));
        while (access("lingering", F_OK) == 0)
            usleep(10000);
    }
}
