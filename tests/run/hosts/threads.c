// threads LAUNCHES: eight threads, in two contexts, each launch so many kernels that overflow.
// Prints the resident memory in KiB after each quarter.
#include "host.h"
#include <pthread.h>

enum { THREADS = 8, QUARTERS = 4 };

static int launches;
static pthread_barrier_t quarter_done;

static void print_resident_memory(void)
{
    long pages;
    FILE *sizes = fopen("/proc/self/statm", "r");
    if (fscanf(sizes, "%*d %ld", &pages) == 1)
        printf("%ld\n", pages * getpagesize() / 1024);
    fclose(sizes);
}

static void *work(void *program)
{
    cl_context owner;
    CALL(clGetProgramInfo(program, CL_PROGRAM_CONTEXT, sizeof owner, &owner, NULL));
    cl_command_queue own = NEW(clCreateCommandQueue(owner, device, 0, &status));
    cl_mem out = ints(owner, ITEMS);
    for (int launch = 1; launch <= launches; launch++) {
        cl_kernel kernel = NEW(clCreateKernel(program, "add", &status));
        SET(kernel, 0, out);
        SET(kernel, 1, INT_MAX - (ITEMS - 2));
        CALL(clReleaseEvent(enqueue(own, kernel, NULL)));
        CALL(clReleaseKernel(kernel));
        if (launch % 16 == 0 || launch == launches)
            CALL(clFinish(own));
        if (launch % (launches / QUARTERS) == 0 && pthread_barrier_wait(&quarter_done) == PTHREAD_BARRIER_SERIAL_THREAD)
            print_resident_memory();
    }
    return NULL;
}

int main(int count, char **words)
{
    launches = atoi(words[1]);
    open_device();
    cl_context second = NEW(clCreateContext(NULL, 1, &device, NULL, NULL, &status));
    cl_program programs[] = {from_source(context, ADD_SOURCE), from_source(second, ADD_SOURCE)};
    for (int index = 0; index < 2; index++)
        CALL(clBuildProgram(programs[index], 0, NULL, "", NULL, NULL));
    pthread_t threads[THREADS];
    pthread_barrier_init(&quarter_done, NULL, THREADS);
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, work, programs[index % 2]);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
}
