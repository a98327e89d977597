// What the test programs share. They are ordinary OpenCL programs, and know nothing of spirv-san.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Thread_local cl_int status;
static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void must(cl_int result, const char *call)
{
    if (result != CL_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", call, result);
        exit(3);
    }
}

#define CALL(call) must(call, #call)
// For a call whose last argument is `&status`.
#define NEW(call) ({ __auto_type made = call; must(status, #call); made; })
#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
#define SET(kernel, index, value) ({ __auto_type v = value; CALL(clSetKernelArg(kernel, index, sizeof v, &v)); })

#define ITEMS 16
// On line 3, overflows in every item but the first when `bias` is INT_MAX.
#define ADD_SOURCE "kernel void add(global int *out, int bias)\n{\n" \
                   "    out[get_global_id(0)] = (int)get_global_id(0) + bias;\n}\n"

static void open_device(void)
{
    CALL(clGetPlatformIDs(1, &platform, NULL));
    CALL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = NEW(clCreateContext(NULL, 1, &device, NULL, NULL, &status));
    queue = NEW(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status));
}

static cl_program from_source(cl_context owner, const char *source)
{
    return NEW(clCreateProgramWithSource(owner, 1, &source, NULL, &status));
}

static cl_kernel built_kernel(cl_program program, const char *options, const char *name)
{
    CALL(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return NEW(clCreateKernel(program, name, &status));
}

static cl_mem ints(cl_context owner, size_t count)
{
    int *zeros = calloc(count, sizeof(int));
    cl_mem buffer = NEW(clCreateBuffer(owner, CL_MEM_COPY_HOST_PTR, count * sizeof(int), zeros, &status));
    free(zeros);
    return buffer;
}

static cl_event enqueue(cl_command_queue into, cl_kernel kernel, cl_event after)
{
    size_t items = ITEMS;
    cl_event done;
    CALL(clEnqueueNDRangeKernel(into, kernel, 1, NULL, &items, &items, after != NULL, after ? &after : NULL, &done));
    return done;
}

static void print_int(const char *label, cl_mem buffer, size_t index)
{
    int value;
    CALL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof value, sizeof value, &value, 0, NULL, NULL));
    printf("%s: %d\n", label, value);
}

// Runs a kernel with the parameters of ADD_SOURCE, and prints its first result.
static void run_add(cl_kernel kernel, int bias)
{
    cl_mem out = ints(context, ITEMS);
    SET(kernel, 0, out);
    SET(kernel, 1, bias);
    enqueue(queue, kernel, NULL);
    print_int("first", out, 0);
}

// NULL if there is no such file.
static unsigned char *read_file(const char *path, size_t *size)
{
    enum { LARGEST = 16 << 20 };
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    unsigned char *bytes = calloc(LARGEST, 1);
    *size = fread(bytes, 1, LARGEST - 1, file);
    fclose(file);
    return bytes;
}

// The file is a module if its name says so, and otherwise source.
static cl_program build_file(const char *path, const char *options)
{
    size_t size;
    unsigned char *code = read_file(path, &size);
    cl_program program = strstr(path, ".spv") ? NEW(clCreateProgramWithIL(context, code, size, &status))
                                              : from_source(context, (char *)code);
    CALL(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return program;
}

// Semicolons part the names.
static char *kernel_names(cl_program program)
{
    static char names[1 << 14];
    CALL(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof names, names, NULL));
    return names;
}
