// A loader layer that makes the driver below it look like one of OpenCL 1.2 with cl_khr_il_program.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>

static struct _cl_icd_dispatch hooks;
static const struct _cl_icd_dispatch *below;

static cl_int answer(const void *bytes, size_t size, void *value, size_t *size_ret)
{
    if (value)
        memcpy(value, bytes, size);
    if (size_ret)
        *size_ret = size;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t size, void *value, size_t *size_ret)
{
    static const char VERSION[] = "OpenCL 1.2 old";
    if (name == CL_PLATFORM_VERSION)
        return answer(VERSION, sizeof VERSION, value, size_ret);
    return below->clGetPlatformInfo(platform, name, size, value, size_ret);
}

static cl_program missing(cl_context context, const void *module, size_t size, cl_int *status)
{
    abort();
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_ret)
{
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    return name == CL_LAYER_API_VERSION ? answer(&version, sizeof version, value, size_ret) : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const struct _cl_icd_dispatch *target, cl_uint *entries_ret,
                   const struct _cl_icd_dispatch **table_ret)
{
    below = target;
    hooks.clGetPlatformInfo = platform_info;
    hooks.clCreateProgramWithIL = missing;
    *entries_ret = sizeof hooks / sizeof(void *);
    *table_ret = &hooks;
    return CL_SUCCESS;
}
