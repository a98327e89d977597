// touches arguments|commands [fixed]: misuses memory in each way that `buffer-access`, `aliasing` and `command-race` know.
// With `fixed` it does nearly the same, correctly. A count of items is a power of two, so a sum tells its cases apart.
// touches harmless: has flags, a mapping and a buffer that is passed twice, none of which can be at fault.
// touches crowded [fixed]: races through a loaded pointer, among more allocations than can be followed.
// touches texels ROWS ROW BY_FLOATS: writes the first ROWS of an image's two, while another queue reads ROW.
// touches reused: writes to an image that has the handle of a read-only one before it.
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "host.h"
#include <pthread.h>

static const char SOURCE[] =
    "kernel void copy(global const int *from, global int *to, int first, int count) {\n"
    "    int i = first + get_global_id(0); if (i >= first + count) return;\n"
    "    int value = from[i];\n"
    "    to[i] = value + 1; }\n"
    "kernel void shift(global const int *restrict from, global int *restrict to, int by, int step) {\n"
    "    int value = from[get_global_id(0) * step];\n"
    "    to[get_global_id(0) * step + by] = value; }\n"
    "kernel void dim(read_only image2d_t from, write_only image2d_t to) { int2 at = (int2)(get_global_id(0), 0);\n"
    "    float4 texel = read_imagef(from, at);\n"
    "    write_imagef(to, at, texel / 2); }\n"
    "typedef struct { global int *data; } View;\n"
    "kernel void by_value(View view, int lane) { view.data[2 * get_global_id(0) + lane] = 1; }\n"
    "kernel void count(global int *total) { atomic_inc(total); }\n"
    "kernel void set_x(global int2 *pairs) { pairs[get_global_id(0)].x = 1; }\n"
    "kernel void scatter(global const int *restrict from, global int *restrict to) {\n"
    "    size_t i = 2 * (get_global_id(0) ^ 1); to[i + 1] = from[i]; }\n"
    "kernel void three(global int *restrict whole, global const int *low, global const int *high, int at) {\n"
    "    if (!get_global_id(0)) { whole[at] = 1; whole[1] = low[0] + high[2]; } }\n"
    "kernel void loaded(global const View *view) { view->data[get_global_id(0)] = 1; }\n"
    "kernel void paint(write_only image2d_t to, int row, int rows) {\n"
    "    for (int y = row; y < row + rows; y++) write_imagef(to, (int2)(get_global_id(0), y), 1); }\n"
    "constant sampler_t EDGE = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;\n"
    "kernel void peek(read_only image2d_t from, global float4 *to, int row, int by_floats) {\n"
    "    int i = get_global_id(0); if (by_floats) to[i] = read_imagef(from, EDGE, (float2)(i, row));\n"
    "    else to[i] = read_imagef(from, EDGE, (int2)(i, row)); }\n";

enum { BYTES = ITEMS * sizeof(int) };
static int is_fixed, on_host[4][4 * ITEMS];
static cl_kernel copy, shift, dim, by_value, count, set_x, scatter, three, loaded, paint, peek;

static cl_mem buffer(cl_mem_flags flags)
{
    return NEW(clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, sizeof on_host[0], on_host[0], &status));
}

static cl_mem image(void)
{
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, ITEMS, 2};
    return NEW(clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, on_host[0], &status));
}

static cl_event run_copy(cl_command_queue into, cl_mem from, cl_mem to, int first, int items, cl_event after)
{
    SET(copy, 0, from), SET(copy, 1, to), SET(copy, 2, first), SET(copy, 3, items);
    return enqueue(into, copy, after);
}

static void run_shift(cl_mem from, cl_mem to, int by, int step)
{
    SET(shift, 0, from), SET(shift, 1, to), SET(shift, 2, by), SET(shift, 3, step);
    enqueue(queue, shift, NULL);
}

static cl_event run_by_value(cl_command_queue into, int *data, int lane)
{
    SET(by_value, 0, data), SET(by_value, 1, lane);
    CALL(clSetKernelExecInfo(by_value, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof data, &data));
    return enqueue(into, by_value, NULL);
}

static void misuse_flags(void)
{
    cl_mem any = buffer(0), read_only = buffer(CL_MEM_READ_ONLY), write_only = buffer(CL_MEM_WRITE_ONLY);
    cl_buffer_region start = {0, BYTES};
    cl_mem heir = NEW(clCreateSubBuffer(read_only, 0, CL_BUFFER_CREATE_TYPE_REGION, &start, &status));
    cl_mem part = NEW(clCreateSubBuffer(buffer(0), CL_MEM_READ_ONLY, CL_BUFFER_CREATE_TYPE_REGION, &start, &status));
    run_copy(queue, read_only, write_only, 0, ITEMS, NULL);
    run_copy(queue, any, read_only, 0, is_fixed ? 0 : 1, NULL);
    run_copy(queue, any, heir, 0, is_fixed ? 0 : 2, NULL);
    run_copy(queue, any, part, 0, is_fixed ? 0 : 4, NULL);
    run_copy(queue, write_only, any, 0, is_fixed ? 0 : 8, NULL);
    print_int("the write has happened", read_only, 0);
    run_by_value(queue, clSVMAlloc(context, is_fixed ? CL_MEM_WRITE_ONLY : CL_MEM_READ_ONLY, 2 * BYTES, 0), 0);
    SET(set_x, 0, write_only);
    enqueue(queue, set_x, NULL);
}

static void misuse_mappings(void)
{
    cl_mem any = buffer(0), mapped = buffer(0);
    void *reading = NEW(clEnqueueMapBuffer(queue, mapped, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, &status));
    void *writing = NEW(clEnqueueMapBuffer(queue, mapped, CL_TRUE, CL_MAP_WRITE, 128, 8, 0, NULL, NULL, &status));
    // A buffer counts its mappings, so one of these two is left.
    void *again = NEW(clEnqueueMapBuffer(queue, mapped, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, &status));
    CALL(clEnqueueUnmapMemObject(queue, mapped, again, 0, NULL, NULL));
    run_copy(queue, mapped, any, 0, ITEMS, NULL);
    run_copy(queue, any, mapped, is_fixed ? 1 : 0, ITEMS, NULL);
    run_copy(queue, mapped, any, is_fixed ? 34 : 30, ITEMS, NULL);
    CALL(clEnqueueUnmapMemObject(queue, mapped, reading, 0, NULL, NULL));
    CALL(clEnqueueUnmapMemObject(queue, mapped, writing, 0, NULL, NULL));
    run_copy(queue, mapped, mapped, 0, ITEMS, NULL);

    int *coarse = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 * BYTES, 0);
    int *fine = clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, 2 * BYTES, 0);
    CALL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, coarse + 2, 4, 0, NULL, NULL));
    CALL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, fine, BYTES, 0, NULL, NULL));
    run_by_value(queue, coarse, is_fixed);
    run_by_value(queue, fine, 0);
    // SVM has no count of mappings.
    CALL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, coarse + 2, 4, 0, NULL, NULL));
    CALL(clEnqueueSVMUnmap(queue, coarse + 2, 0, NULL, NULL));
    run_by_value(queue, coarse, 0);
}

static void misuse_aliases(void)
{
    cl_mem data = buffer(0), first = image();
    run_shift(data, data, ITEMS, 1);
    run_shift(data, data, is_fixed, 2);
    SET(scatter, 0, data), SET(scatter, 1, data);
    enqueue(queue, scatter, NULL);
    cl_buffer_region low = {0, 128}, high = {128, 128};
    SET(three, 0, data), SET(three, 3, is_fixed ? 33 : 34);
    SET(three, 1, NEW(clCreateSubBuffer(data, 0, CL_BUFFER_CREATE_TYPE_REGION, &low, &status)));
    SET(three, 2, NEW(clCreateSubBuffer(data, 0, CL_BUFFER_CREATE_TYPE_REGION, &high, &status)));
    enqueue(queue, three, NULL);
    SET(dim, 0, first), SET(dim, 1, is_fixed ? image() : first);
    enqueue(queue, dim, NULL);
}

static void use_harmlessly(void)
{
    cl_mem data = buffer(0), read_only = buffer(CL_MEM_READ_ONLY);
    NEW(clEnqueueMapBuffer(queue, read_only, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, &status));
    run_copy(queue, read_only, buffer(CL_MEM_WRITE_ONLY), 0, ITEMS, NULL);
    run_copy(queue, data, data, 0, ITEMS, NULL);
    run_shift(data, data, ITEMS, 1);
    run_shift(data, data, 1, 2);
}

static void reuse_handle(void)
{
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_mem source = image(), first, second;
    int attempts = 0;
    do {
        first = NEW(clCreateImage2D(context, CL_MEM_READ_ONLY, &format, ITEMS, 2, 0, NULL, &status));
        SET(dim, 0, first), SET(dim, 0, source);
        CALL(clReleaseMemObject(first));
        second = NEW(clCreateImage2D(context, CL_MEM_WRITE_ONLY, &format, ITEMS, 2, 0, NULL, &status));
    } while (second != first && ++attempts < 100);
    printf("reused: %d\n", second == first);
    SET(dim, 1, second);
    enqueue(queue, dim, NULL);
}

static void finish_both(cl_command_queue other)
{
    CALL(clFinish(queue));
    CALL(clFinish(other));
}

static void set_event(cl_event ended, cl_int how, void *gate)
{
    clSetUserEventStatus(gate, CL_COMPLETE);
}

static void *wait_for(void *event)
{
    CALL(clWaitForEvents(1, (cl_event *)&event));
    return NULL;
}

// Each way orders a fill of `other` after the launch.
static void order_by(int way, cl_command_queue other, cl_event launch)
{
    cl_int state = CL_QUEUED;
    cl_event between;
    pthread_t thread;
    CALL(clFlush(queue));
    switch (way) {
    case 0:
        CALL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &between));
        CALL(clEnqueueBarrierWithWaitList(other, 1, &between, NULL));
        break;
    case 1:
        while (state != CL_COMPLETE)
            CALL(clGetEventInfo(launch, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
        break;
    case 2:
        between = NEW(clCreateUserEvent(context, &status));
        CALL(clEnqueueBarrierWithWaitList(other, 1, &between, NULL));
        CALL(clSetEventCallback(launch, CL_COMPLETE, set_event, between));
        break;
    case 3:
        pthread_create(&thread, NULL, wait_for, launch);
        pthread_join(thread, NULL);
        break;
    case 4:
        CALL(clEnqueueReadBuffer(queue, buffer(0), CL_TRUE, 0, 4, &state, 0, NULL, NULL));
        break;
    }
    CALL(clFlush(queue));
}

static void misuse_commands(void)
{
    cl_mem input = buffer(0), data = buffer(0), out = buffer(0);
    int zero = 0;
    // The second queue does not exist yet, but every item is sure to write.
    run_shift(input, data, 0, 1);
    cl_command_queue other = NEW(clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status));
    CALL(clEnqueueReadBuffer(other, data, CL_TRUE, is_fixed ? BYTES : BYTES - 4, 8, on_host[1], 0, NULL, NULL));
    finish_both(other);

    for (int way = 0; way < 5; way++) {
        cl_event launch = run_copy(queue, input, data, 0, 2, NULL);
        if (is_fixed)
            order_by(way, other, launch);
        CALL(clEnqueueFillBuffer(other, data, &zero, 4, 4, 8, 0, NULL, NULL));
        finish_both(other);
    }

    // The items beyond the count touch nothing.
    cl_event made = run_copy(other, input, data, 0, 3, NULL);
    run_copy(other, data, out, 3, 3, NULL);
    run_copy(other, data, input, 2, 1, is_fixed ? made : NULL);
    finish_both(other);

    int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 * BYTES, 0);
    run_by_value(queue, shared, 0);
    run_by_value(other, shared, is_fixed);
    SET(count, 0, data);
    enqueue(queue, count, NULL), enqueue(other, count, NULL);
    finish_both(other);

    size_t origin[3] = {0}, beside[3] = {is_fixed ? 8 : 4}, region[3] = {8, 4, 1};
    CALL(clEnqueueWriteBufferRect(queue, data, CL_FALSE, origin, origin, region, 16, 0, 0, 0, on_host[0], 0, NULL, NULL));
    CALL(clEnqueueCopyBufferRect(other, data, out, beside, origin, region, 16, 0, 0, 0, 0, NULL, NULL));
    finish_both(other);

    CALL(clEnqueueReadBuffer(queue, data, CL_FALSE, 0, 4, on_host[2], 0, NULL, NULL));
    CALL(clEnqueueWriteBuffer(other, out, CL_FALSE, 0, 4, on_host[2 + is_fixed], 0, NULL, NULL));
    finish_both(other);

    cl_mem target = image();
    size_t whole[3] = {ITEMS, 2, 1};
    SET(dim, 0, image()), SET(dim, 1, target);
    made = enqueue(queue, dim, NULL);
    CALL(clFlush(queue));
    CALL(clEnqueueReadImage(other, target, CL_TRUE, origin, whole, 0, 0, on_host[1], is_fixed, is_fixed ? &made : NULL, NULL));
    finish_both(other);

    void *mapping = NEW(clEnqueueMapBuffer(queue, data, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, NULL, NULL, &status));
    CALL(clEnqueueUnmapMemObject(queue, data, mapping, 0, NULL, &made));
    CALL(clFlush(queue));
    CALL(clEnqueueCopyBuffer(other, data, out, 0, 0, 8, is_fixed, is_fixed ? &made : NULL, NULL));
    finish_both(other);
}

static void race_in_a_crowd(void)
{
    cl_command_queue other = NEW(clCreateCommandQueue(context, device, 0, &status));
    int **view = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof *view, 0), *highest = NULL;
    for (int made = 0; made < 300; made++) {
        int *data = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
        highest = data > highest ? data : highest;
    }
    CALL(clEnqueueSVMMemcpy(queue, CL_TRUE, view, &highest, sizeof highest, 0, NULL, NULL));
    CALL(clSetKernelArgSVMPointer(loaded, 0, view));
    CALL(clSetKernelExecInfo(loaded, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof highest, &highest));
    enqueue(queue, loaded, NULL);
    CALL(clEnqueueSVMMemFill(is_fixed ? queue : other, highest, on_host, 4, 4, 0, NULL, NULL));
    finish_both(other);
}

static void share_an_image(int rows, int row, int by_floats)
{
    cl_command_queue other = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_mem shared = image();
    SET(paint, 0, shared), SET(paint, 1, 0), SET(paint, 2, rows);
    SET(peek, 0, shared), SET(peek, 1, buffer(0)), SET(peek, 2, row), SET(peek, 3, by_floats);
    enqueue(queue, paint, NULL);
    enqueue(other, peek, NULL);
    finish_both(other);
}

int main(int words, char **word)
{
    is_fixed = words > 2;
    open_device();
    cl_program program = from_source(context, SOURCE);
    copy = built_kernel(program, "-cl-std=CL3.0", "copy");
    cl_kernel *kernels[] = {&shift, &dim, &by_value, &count, &set_x, &scatter, &three, &loaded, &paint, &peek};
    const char *names[] = {"shift", "dim", "by_value", "count", "set_x", "scatter", "three", "loaded", "paint", "peek"};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++)
        *kernels[index] = NEW(clCreateKernel(program, names[index], &status));
    if (!strcmp(word[1], "commands")) {
        misuse_commands();
    } else if (!strcmp(word[1], "harmless")) {
        use_harmlessly();
    } else if (!strcmp(word[1], "crowded")) {
        race_in_a_crowd();
    } else if (!strcmp(word[1], "texels")) {
        share_an_image(atoi(word[2]), atoi(word[3]), atoi(word[4]));
    } else if (!strcmp(word[1], "reused")) {
        reuse_handle();
    } else {
        misuse_flags();
        misuse_mappings();
        misuse_aliases();
    }
    CALL(clFinish(queue));
}
