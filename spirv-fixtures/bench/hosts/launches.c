// launches KERNEL BATCH: prints the microseconds that one launch takes, with a wait after each BATCH of them.
#include "../../../tests/run/hosts/host.h"
#include <time.h>

enum { LAUNCHES = 1000, ROUNDS = 40 };

static const char *SOURCE =
    "kernel void empty(global int *data, int index) {}\n"
    "kernel void store(global int *data, int index) { data[data[index]] = 0; }\n";

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int count, char **words)
{
    int batch = atoi(words[2]);
    open_device();
    cl_command_queue unprofiled = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_kernel kernel = built_kernel(from_source(context, SOURCE), "", words[1]);
    SET(kernel, 0, ints(context, ITEMS));
    size_t one = 1;
    double best = 1e300;
    for (int round = 0; round < ROUNDS; round++) {
        double start = microseconds();
        for (int launch = 1; launch <= LAUNCHES; launch++) {
            SET(kernel, 1, launch % ITEMS);
            CALL(clEnqueueNDRangeKernel(unprofiled, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
            if (launch % batch == 0 || launch == LAUNCHES)
                CALL(clFinish(unprofiled));
        }
        double each = (microseconds() - start) / LAUNCHES;
        best = each < best ? each : best;
    }
    printf("%.2f\n", best);
}
