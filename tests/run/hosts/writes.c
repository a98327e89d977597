// writes COUNT HOW...: in each way, writes the first HALF ints of fresh memory, then has a kernel use COUNT of them.
// Without arguments, saves its program's binary.
#include "host.h"

static const char *SOURCE =
    "kernel void use(global const int *in, global int *out, int count)\n"
    "{ if (get_global_id(0) < count) out[get_global_id(0)] = in[get_global_id(0)] + 1; }\n"
    "kernel void set(global int *to) { if (get_global_id(0) < 8) to[get_global_id(0)] = 0; }\n";

enum { HALF = ITEMS / 2, BYTES = ITEMS * sizeof(int), HALF_BYTES = BYTES / 2, PAGE = 4096 };

static const char *how;
static cl_program program;
static cl_kernel use;
static int zeros[ITEMS];
static const size_t ORIGIN[3], ROWS[] = {HALF_BYTES / 2, 2, 1}, PIXELS[] = {HALF / 4, 1, 1};
static const cl_image_format FORMAT = {CL_RGBA, CL_SIGNED_INT32};

static int is(const char *word)
{
    return !strcmp(how, word);
}

static cl_mem fresh(size_t size)
{
    return NEW(clCreateBuffer(context, 0, size, NULL, &status));
}

static cl_mem part(cl_mem whole, size_t offset)
{
    cl_buffer_region region = {offset, BYTES};
    return NEW(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
}

static void CL_CALLBACK clear_natively(void *arguments)
{
    memset(*(void **)arguments, 0, HALF_BYTES);
}

static void set_by_kernel(cl_program from, cl_mem buffer)
{
    cl_kernel set = NEW(clCreateKernel(from, "set", &status));
    SET(set, 0, buffer);
    enqueue(queue, set, NULL);
}

static cl_program as_binary(void)
{
    size_t size;
    const unsigned char *binary = read_file("binary", &size);
    cl_program loaded = NEW(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status));
    CALL(clBuildProgram(loaded, 0, NULL, "", NULL, NULL));
    return loaded;
}

static void save_binary(void)
{
    size_t size;
    CALL(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    CALL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    FILE *file = fopen("binary", "wb");
    fwrite(binary, 1, size, file);
    fclose(file);
}

static cl_mem written_buffer(void)
{
    if (is("copy-host") || is("use-host"))
        return NEW(clCreateBuffer(context, is("use-host") ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR, BYTES, zeros, &status));
    if (is("parent") || is("child")) {
        cl_mem whole = fresh(2 * PAGE), to = is("parent") ? whole : part(whole, PAGE);
        CALL(clEnqueueWriteBuffer(queue, to, CL_TRUE, is("parent") ? PAGE : 0, HALF_BYTES, zeros, 0, NULL, NULL));
        return part(whole, PAGE);
    }
    cl_mem buffer = fresh(BYTES), source = ints(context, ITEMS);
    if (is("write")) {
        CALL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, HALF_BYTES, zeros, 0, NULL, NULL));
    } else if (is("refused")) {
        CALL(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, HALF_BYTES, zeros, 0, NULL, NULL));
        if (clEnqueueWriteBuffer(queue, buffer, CL_TRUE, HALF_BYTES, BYTES, zeros, 0, NULL, NULL) == CL_SUCCESS)
            must(CL_INVALID_VALUE, how);
    } else if (is("write-rect")) {
        CALL(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, ORIGIN, ORIGIN, ROWS, 0, 0, 0, 0, zeros, 0, NULL, NULL));
    } else if (is("fill")) {
        CALL(clEnqueueFillBuffer(queue, buffer, zeros, sizeof(int), 0, HALF_BYTES, 0, NULL, NULL));
    } else if (is("copy")) {
        CALL(clEnqueueCopyBuffer(queue, source, buffer, HALF_BYTES, 0, HALF_BYTES, 0, NULL, NULL));
    } else if (is("copy-rect")) {
        CALL(clEnqueueCopyBufferRect(queue, source, buffer, ORIGIN, ORIGIN, ROWS, HALF_BYTES, 0, 0, 0, 0, NULL, NULL));
    } else if (is("map")) {
        for (int reads = 0; reads < 2; reads++) {
            size_t size = reads ? BYTES : HALF_BYTES;
            cl_map_flags flags = reads ? CL_MAP_READ : CL_MAP_WRITE_INVALIDATE_REGION;
            void *mapped = NEW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, size, 0, NULL, NULL, &status));
            memset(mapped, 0, reads ? 0 : size);
            CALL(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
        }
    } else if (is("from-image")) {
        cl_image_desc line = {CL_MEM_OBJECT_IMAGE1D, ITEMS / 4};
        cl_mem image = NEW(clCreateImage(context, CL_MEM_COPY_HOST_PTR, &FORMAT, &line, zeros, &status));
        CALL(clEnqueueCopyImageToBuffer(queue, image, buffer, ORIGIN, PIXELS, 0, 0, NULL, NULL));
    } else if (is("as-image")) {
        cl_image_desc line = {CL_MEM_OBJECT_IMAGE1D_BUFFER, ITEMS / 4, .buffer = buffer};
        cl_mem image = NEW(clCreateImage(context, 0, &FORMAT, &line, NULL, &status));
        CALL(clEnqueueWriteImage(queue, image, CL_TRUE, ORIGIN, PIXELS, 0, 0, zeros, 0, NULL, NULL));
    } else if (is("native")) {
        void *argument = buffer;
        const void *place = &argument;
        CALL(clEnqueueNativeKernel(queue, clear_natively, &argument, sizeof argument, 1, &buffer, &place, 0, NULL, NULL));
    } else if (is("kernel") || is("unchecked")) {
        set_by_kernel(is("kernel") ? program : as_binary(), buffer);
    } else {
        must(CL_INVALID_VALUE, how);
    }
    return buffer;
}

static void *written_svm(void)
{
    void *data = clSVMAlloc(context, CL_MEM_READ_WRITE | (is("svm-fine") ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0), BYTES, PAGE / 32);
    if (is("svm-fine")) {
        memset(data, 0, HALF_BYTES);
    } else if (is("svm-copy")) {
        CALL(clEnqueueSVMMemcpy(queue, CL_FALSE, data, zeros, HALF_BYTES, 0, NULL, NULL));
    } else if (is("svm-fill")) {
        CALL(clEnqueueSVMMemFill(queue, data, zeros, sizeof(int), HALF_BYTES, 0, NULL, NULL));
    } else if (is("svm-map")) {
        CALL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, data, HALF_BYTES, 0, NULL, NULL));
        memset(data, 0, HALF_BYTES);
        CALL(clEnqueueSVMUnmap(queue, data, 0, NULL, NULL));
    } else if (is("svm-rect")) {
        typedef cl_int (*clEnqueueSVMMemcpyRectPOCL_fn)(cl_command_queue, cl_bool, void *, const void *, const size_t *,
            const size_t *, const size_t *, size_t, size_t, size_t, size_t, cl_uint, const cl_event *, cl_event *);
        CALL(EXTENSION(clEnqueueSVMMemcpyRectPOCL)(queue, CL_TRUE, data, zeros, ORIGIN, ORIGIN, ROWS, 0, 0, 0, 0, 0, NULL, NULL));
    } else if (is("svm-read")) {
        CALL(clEnqueueReadBuffer(queue, ints(context, HALF), CL_TRUE, 0, HALF_BYTES, data, 0, NULL, NULL));
    } else {
        set_by_kernel(program, NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, data, &status)));
    }
    return data;
}

static void *written_usm(void)
{
    if (is("usm-host"))
        return memset(NEW(EXTENSION(clHostMemAllocINTEL)(context, NULL, BYTES, 0, &status)), 0, HALF_BYTES);
    if (is("usm-shared"))
        return memset(NEW(EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, BYTES, 0, &status)), 0, HALF_BYTES);
    void *data = NEW(EXTENSION(clDeviceMemAllocINTEL)(context, device, NULL, BYTES, 0, &status));
    if (is("usm-copy"))
        CALL(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_FALSE, data, zeros, HALF_BYTES, 0, NULL, NULL));
    else if (is("usm-fill") || !EXTENSION(clEnqueueMemsetINTEL)) // PoCL lacks it.
        CALL(EXTENSION(clEnqueueMemFillINTEL)(queue, data, zeros, sizeof(int), HALF_BYTES, 0, NULL, NULL));
    else
        CALL(EXTENSION(clEnqueueMemsetINTEL)(queue, data, 0, HALF_BYTES, 0, NULL, NULL));
    return data;
}

// The write is enqueued after the launch, and runs before it.
static void write_late(void)
{
    cl_command_queue other = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_event gate = NEW(clCreateUserEvent(context, &status));
    cl_mem buffer = fresh(BYTES);
    SET(use, 0, buffer);
    if (is("late-behind-marker"))
        CALL(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
    enqueue(queue, use, is("late") ? gate : NULL);
    CALL(clEnqueueWriteBuffer(other, buffer, CL_FALSE, 0, HALF_BYTES, zeros, 0, NULL, NULL));
    CALL(clFinish(other));
    CALL(clSetUserEventStatus(gate, CL_COMPLETE));
}

static void write_and_use(void)
{
    if (!strncmp(how, "late", 4))
        return write_late();
    if (!strncmp(how, "svm", 3))
        CALL(clSetKernelArgSVMPointer(use, 0, written_svm()));
    else if (!strncmp(how, "usm", 3))
        CALL(EXTENSION(clSetKernelArgMemPointerINTEL)(use, 0, written_usm()));
    else
        SET(use, 0, written_buffer());
    enqueue(queue, use, NULL);
}

int main(int count, char **words)
{
    open_device();
    program = from_source(context, SOURCE);
    use = built_kernel(program, "", "use");
    if (count == 1)
        save_binary();
    SET(use, 1, fresh(BYTES));
    for (int word = 2; word < count; word++) {
        how = words[word];
        SET(use, 2, atoi(words[1]));
        write_and_use();
        CALL(clFinish(queue));
    }
}
