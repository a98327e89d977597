// devices HOW: prints what a kernel sees of its device.
#include "host.h"

typedef cl_int (*WriteVariable)(cl_command_queue, cl_program, const char *, cl_bool, size_t, size_t, const void *, cl_uint,
                                const cl_event *, cl_event *);

static void run_and_print(cl_kernel kernel)
{
    cl_mem out = ints(context, ITEMS);
    SET(kernel, 0, out);
    enqueue(queue, kernel, NULL);
    print_int("seen", out, 0);
}

// The host gives the variable another value on each of two devices.
static void variables(void)
{
    cl_device_id parts[2];
    cl_device_partition_property halves[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    CALL(clCreateSubDevices(device, halves, 2, parts, NULL));
    context = NEW(clCreateContext(NULL, 2, parts, NULL, NULL, &status));
    cl_program program = from_source(context, "global int value = 1;\n"
                                              "kernel void get(global int *out) { out[get_global_id(0)] = value; }");
    cl_kernel kernel = built_kernel(program, "-cl-std=CL2.0", "get");
    WriteVariable write = clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueWriteGlobalVariableINTEL");
    for (int part = 0; part < 2; part++) {
        int value = 20 + part;
        queue = NEW(clCreateCommandQueue(context, parts[part], 0, &status));
        CALL(write(queue, program, "value", CL_TRUE, sizeof value, 0, &value, 0, NULL, NULL));
        run_and_print(kernel);
    }
}

int main(int count, char **words)
{
    open_device();
    if (!strcmp(words[1], "variables")) {
        variables();
        return 0;
    }
    // The product keeps a test in every variant. Without one, the plain kernel would run.
    const char *source = "kernel void lanes(global int *out)"
                         "{ out += get_global_id(0); *out = *out * *out + get_max_sub_group_size(); }";
    run_and_print(built_kernel(from_source(context, source), "-cl-std=CL3.0", "lanes"));
}
