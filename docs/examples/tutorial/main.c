// Averages each of six samples with the next, with the kernel in smooth.cl. It knows nothing of spirv-san.
#define CL_TARGET_OPENCL_VERSION 210
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static void must(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "cannot %s: status %d\n", what, status);
        exit(1);
    }
}

int main(void)
{
    cl_int samples[] = {10, 20, 2000000000, 2100000000, 30, 40}, count = 6, status;
    size_t items = count;

    static char text[4096];
    const char *source = text;
    FILE *file = fopen("smooth.cl", "r");
    if (!file || !fread(text, 1, sizeof text - 1, file)) {
        perror("smooth.cl");
        return 1;
    }

    cl_platform_id platform;
    cl_device_id device;
    must(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    must(status, "create a context");
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    must(status, "create a queue");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    must(status, "load the source");
    must(clBuildProgram(program, 1, &device, "", NULL, NULL), "build the source");
    cl_kernel kernel = clCreateKernel(program, "smooth", &status);
    must(status, "find the kernel");

    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof samples, samples, &status);
    must(status, "create the input");
    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof samples, NULL, &status);
    must(status, "create the output");
    must(clSetKernelArg(kernel, 0, sizeof in, &in), "set the input");
    must(clSetKernelArg(kernel, 1, sizeof out, &out), "set the output");
    must(clSetKernelArg(kernel, 2, sizeof count, &count), "set the count");
    must(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL), "launch");
    must(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof samples, samples, 0, NULL, NULL), "read the results");
    for (int i = 0; i < count; i++)
        printf("%d%c", samples[i], i + 1 < count ? ' ' : '\n');
}
