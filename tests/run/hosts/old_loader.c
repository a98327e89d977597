// Stands for an OpenCL loader from before layers: it calls the driver through the handle's own table.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

cl_int clFinish(cl_command_queue queue)
{
    return (*(cl_icd_dispatch **)queue)->clFinish(queue);
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    *count = 0;
    return CL_PLATFORM_NOT_FOUND_KHR;
}
