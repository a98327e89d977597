// What the timed programs share. One that calls `serve` prints a checksum of its first results, and then answers
// every line on standard input with the milliseconds of one more round, so that tools/bench can interleave several.
#include "../../../tests/run/hosts/host.h"
#include <time.h>

static double milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

// `fill` is `iota`, `zero`, or a list of numbers that repeats. Elements have four bytes.
static cl_mem filled(int is_float, size_t count, const char *fill)
{
    double pattern[64] = {0};
    size_t length = 0;
    int is_iota = !strcmp(fill, "iota");
    for (char *rest = (char *)fill; length < 64 && rest; rest = strchr(rest + 1, ','))
        pattern[length++] = atof(rest + (*rest == ','));
    union { cl_float f; cl_int i; } *data = malloc(4 * count);
    for (size_t at = 0; at < count; at++) {
        double value = is_iota ? at : pattern[at % length];
        if (is_float)
            data[at].f = value;
        else
            data[at].i = value;
    }
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * count, data, &status));
    free(data);
    return buffer;
}

static cl_ulong checksum(cl_mem buffer)
{
    size_t size;
    CALL(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    cl_uint *words = malloc(size);
    CALL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, words, 0, NULL, NULL));
    cl_ulong sum = 0;
    for (size_t at = 0; at < size / 4; at++)
        sum = sum * 31 + words[at];
    free(words);
    return sum;
}

static void serve(cl_ulong sum, double (*round)(void))
{
    printf("%lx\n", (unsigned long)sum);
    while (fflush(stdout) == 0 && getchar() == '\n')
        printf("%f\n", round());
}
