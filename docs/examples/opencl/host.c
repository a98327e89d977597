// host FACTOR: multiplies 0, 1, 2 and 3 by FACTOR, with a kernel that the build has embedded.
#define CL_TARGET_OPENCL_VERSION 210
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static const unsigned char MODULE[] = {
#include "scale.inc"
};

static void must(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "cannot %s: status %d\n", what, status);
        exit(1);
    }
}

int main(int count, char **words)
{
    cl_int data[] = {0, 1, 2, 3}, factor = count > 1 ? atoi(words[1]) : 2, status;
    size_t items = 4;
    cl_platform_id platform;
    cl_device_id device;
    must(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    must(status, "create a context");
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    must(status, "create a queue");

    // A checked module is loaded like any other, and its kernels keep their arguments.
    cl_program program = clCreateProgramWithIL(context, MODULE, sizeof MODULE, &status);
    must(status, "load the module");
    must(clBuildProgram(program, 1, &device, "", NULL, NULL), "build the module");
    cl_kernel kernel = clCreateKernel(program, "scale", &status);
    must(status, "find the kernel");

    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, &status);
    must(status, "create a buffer");
    must(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "set the buffer");
    must(clSetKernelArg(kernel, 1, sizeof factor, &factor), "set the factor");
    must(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL), "launch");
    must(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL), "read the results");
    must(clFinish(queue), "finish");
    printf("%d %d %d %d\n", data[0], data[1], data[2], data[3]);
}
