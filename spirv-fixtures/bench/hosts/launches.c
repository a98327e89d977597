// launches KERNEL BATCH: prints the microseconds that one launch takes, with a wait after each BATCH of them.
#include "timed.h"

enum { LAUNCHES = 1000, ROUNDS = 40 };

static const char *SOURCE =
    "kernel void empty(global int *data, int index) {}\n"
    "kernel void store(global int *data, int index) { data[data[index]] = 0; }\n";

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
        double start = milliseconds();
        for (int launch = 1; launch <= LAUNCHES; launch++) {
            SET(kernel, 1, launch % ITEMS);
            CALL(clEnqueueNDRangeKernel(unprofiled, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
            if (launch % batch == 0 || launch == LAUNCHES)
                CALL(clFinish(unprofiled));
        }
        double each = (milliseconds() - start) * 1e3 / LAUNCHES;
        best = each < best ? each : best;
    }
    printf("%.2f\n", best);
}
