// host_calls WHAT [fixed]: makes faults in its calls on the host, one on each marked line, or with `fixed` none.
#include "host.h"
#include <sys/wait.h>

enum { BYTES = 100 };

static int fixed;
static char host[4 * BYTES];
static const int SEVEN = 7;

static char *svm(void)
{
    return clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
}

static char *usm(void)
{
    return NEW(EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, BYTES, 0, &status));
}

static void overflows(void)
{
    char *a = svm(), *b = usm();
    size_t size = fixed ? BYTES : 4 * BYTES;
    cl_mem buffer = ints(context, BYTES);
    CALL(clEnqueueSVMMemFill(queue, a, &SEVEN, sizeof SEVEN, size, 0, NULL, NULL)); // <- buffer-overflow
    CALL(clEnqueueSVMMemcpy(queue, CL_TRUE, host, a, size, 0, NULL, NULL)); // <- buffer-overflow
    printf("last: %d, beyond: %d\n", host[BYTES - 4], host[BYTES]);
    CALL(clEnqueueSVMMemcpy(queue, CL_TRUE, a + BYTES - 4 * fixed, host, 4, 0, NULL, NULL)); // <- buffer-overflow
    CALL(clEnqueueSVMMemcpy(queue, CL_TRUE, a - 4 * !fixed, host, 8, 0, NULL, NULL)); // <- buffer-overflow
    CALL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, a, 0, NULL, NULL)); // <- buffer-overflow
    if (clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 5 * BYTES, a, 0, NULL, NULL) != CL_INVALID_VALUE)
        puts("a read beyond the buffer was not refused");
    size_t zero[3] = {0}, rows[3] = {10, fixed ? 4 : 5, 1};
    CALL(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, zero, zero, rows, 0, 0, 30, 0, a, 0, NULL, NULL)); // <- buffer-overflow
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
    cl_mem image = NEW(clCreateImage(context, 0, &format, &shape, NULL, &status));
    size_t texels[3] = {8, fixed ? 3 : 4, 1}, too_many[3] = {8, 9, 1};
    CALL(clEnqueueWriteImage(queue, image, CL_TRUE, zero, texels, 0, 0, a, 0, NULL, NULL)); // <- buffer-overflow
    if (clEnqueueReadImage(queue, image, CL_TRUE, zero, too_many, 0, 0, a, 0, NULL, NULL) != CL_INVALID_VALUE)
        puts("a read beyond the image was not refused");
    cl_event done;
    CALL(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_FALSE, b, host, size, 0, NULL, &done)); // <- buffer-overflow
    CALL(clWaitForEvents(1, &done));
    CALL(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_TRUE, b + (fixed ? 90 : 90 * 8), host, 4, 0, NULL, NULL)); // <- buffer-overflow
    clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, a, NULL); // <- buffer-overflow
    size_t sizes[2];
    for (int past = 0; past < 2; past++)
        CALL(EXTENSION(clGetMemAllocInfoINTEL)(context, b + BYTES - 1 + past, CL_MEM_ALLOC_SIZE_INTEL, sizeof *sizes, &sizes[past], NULL));
    if (sizes[0] != BYTES || sizes[1] != 0)
        puts("the red zone shows");
    CALL(EXTENSION(clEnqueueMemFillINTEL)(queue, b, &SEVEN, sizeof SEVEN, size, 0, NULL, NULL)); // <- buffer-overflow
    CALL(clFinish(queue));
}

static void frees(void)
{
    char *a = svm(), *b = usm(), *live = svm();
    clSVMFree(context, a);
    CALL(clEnqueueSVMMemcpy(queue, CL_TRUE, host, fixed ? live : a, BYTES, 0, NULL, NULL)); // <- use-after-free
    clSVMFree(context, fixed ? NULL : a); // <- double-free
    clSVMFree(context, fixed ? NULL : live + 4); // <- double-free
    clSVMFree(context, fixed ? NULL : host); // <- double-free
    CALL(EXTENSION(clMemBlockingFreeINTEL)(context, b));
    EXTENSION(clMemFreeINTEL)(context, fixed ? usm() : b); // <- double-free
    CALL(clEnqueueSVMFree(queue, 1, (void **)&live, NULL, NULL, 0, NULL, NULL));
    clSVMFree(context, fixed ? NULL : live); // <- double-free
    CALL(clFinish(queue));
}

static cl_event fill(cl_command_queue into, void *data, cl_event after)
{
    cl_event done;
    CALL(clEnqueueSVMMemFill(into, data, &SEVEN, sizeof SEVEN, BYTES, after != NULL, after ? &after : NULL, &done));
    return done;
}

static void CL_CALLBACK free_when_done(cl_event event, cl_int state, void *data)
{
    clSVMFree(context, data);
    __atomic_store_n(&host[0], 1, __ATOMIC_RELEASE);
}

static void early_frees(void)
{
    cl_kernel add = built_kernel(from_source(context, ADD_SOURCE), "", "add");
    char *a = svm(), *b = usm();
    CALL(clSetKernelArgSVMPointer(add, 0, a));
    SET(add, 1, 0);
    cl_event done = enqueue(queue, add, NULL);
    CALL(clFlush(queue));
    // Sleeping is no way to wait, but asking is.
    usleep(100 * 1000);
    for (cl_int state = CL_QUEUED; fixed && state != CL_COMPLETE;)
        CALL(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    clSVMFree(context, a); // <- use-after-free

    CALL(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_FALSE, host, b, BYTES, 0, NULL, NULL));
    CALL((fixed ? EXTENSION(clMemBlockingFreeINTEL) : EXTENSION(clMemFreeINTEL))(context, b)); // <- use-after-free
    CALL(clFinish(queue));

    // The program waits, but for the wrong queue.
    cl_command_queue other = NEW(clCreateCommandQueue(context, device, 0, &status));
    cl_event gate = fixed ? NULL : NEW(clCreateUserEvent(context, &status));
    a = svm(), b = svm();
    fill(other, a, gate);
    done = fill(other, b, NULL);
    CALL(clEnqueueSVMFree(queue, 1, (void **)&b, NULL, NULL, fixed, fixed ? &done : NULL, NULL)); // <- use-after-free
    CALL(clFlush(other));
    CALL(clFinish(queue));
    clSVMFree(context, a); // <- use-after-free
    if (gate)
        CALL(clSetUserEventStatus(gate, CL_COMPLETE));
    CALL(clFinish(other));

    // It waits for an earlier command only. The later one has long ended, but nothing has told the program so.
    a = svm(), b = svm();
    cl_event first = fill(queue, a, NULL), second = fill(queue, a, NULL);
    done = fill(other, b, NULL);
    CALL(clFlush(other));
    CALL(clWaitForEvents(1, fixed ? &second : &first));
    usleep(100 * 1000);
    clSVMFree(context, a); // <- use-after-free
    CALL(clEnqueueSVMFree(queue, 1, (void **)&b, NULL, NULL, fixed, fixed ? &done : NULL, NULL)); // <- use-after-free
    CALL(clFinish(queue));

    // The blocking free has shown that commands may have ended, but this one cannot have.
    a = svm();
    gate = fixed ? NULL : NEW(clCreateUserEvent(context, &status));
    done = fill(other, a, gate);
    CALL(EXTENSION(clMemBlockingFreeINTEL)(context, usm()));
    if (fixed)
        CALL(clWaitForEvents(1, &done));
    clSVMFree(context, a); // <- use-after-free
    if (gate)
        CALL(clSetUserEventStatus(gate, CL_COMPLETE));
    CALL(clFinish(other));

    // A user event that is set only afterwards does not order the free behind the wait.
    a = svm();
    gate = NEW(clCreateUserEvent(context, &status));
    done = fill(other, a, NULL);
    CALL(clEnqueueSVMFree(queue, 1, (void **)&a, NULL, NULL, fixed, fixed ? &done : NULL, NULL)); // <- use-after-free
    CALL(clFinish(other));
    CALL(clFinish(queue));
    CALL(clSetUserEventStatus(gate, CL_COMPLETE));

    // A user event holds the free back until the program has waited.
    a = svm();
    gate = NEW(clCreateUserEvent(context, &status));
    fill(other, a, NULL);
    CALL(clEnqueueSVMFree(queue, 1, (void **)&a, NULL, NULL, 1, &gate, NULL));
    CALL(clFinish(other));
    CALL(clSetUserEventStatus(gate, CL_COMPLETE));

    host[0] = 0;
    a = svm();
    CALL(clSetEventCallback(fill(queue, a, NULL), CL_COMPLETE, free_when_done, a));
    CALL(clFlush(queue));
    while (!__atomic_load_n(&host[0], __ATOMIC_ACQUIRE))
        usleep(1000);
}

// Nothing waits here. The second allocation is never used, but gets the address of one that is too large for the quarantine.
static void reuse_address(void)
{
    enum { HUGE_BYTES = 257 << 20 };
    void *used = clSVMAlloc(context, CL_MEM_READ_WRITE, HUGE_BYTES, 0);
    fill(queue, used, NULL);
    CALL(clEnqueueSVMFree(queue, 1, &used, NULL, NULL, 0, NULL, NULL));
    CALL(clFlush(queue));
    usleep(100 * 1000);
    clSVMFree(context, clSVMAlloc(context, CL_MEM_READ_WRITE, HUGE_BYTES, 0));
    CALL(clFinish(queue));
}

// The second fill follows the first, and the host sees its result in memory. Without atomics that is no wait, but a
// command that the layer does not know might have been one.
static void free_after_flag(cl_svm_mem_flags atomics)
{
    if (!atomics)
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR");
    int *flag = clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | atomics, BYTES, 0);
    char *a = svm();
    *flag = 0;
    fill(queue, a, NULL);
    fill(queue, flag, NULL);
    CALL(clFlush(queue));
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        usleep(1000);
    clSVMFree(context, a);
    CALL(clFinish(queue));
}

// A kernel's atomic in host USM, or in the host's own memory, shows that the fill ahead of it has ended.
static void free_after_signal(int *flag)
{
    const char *source = "kernel void signal(global atomic_int *flag) { atomic_store(flag, 1); }";
    cl_kernel signal = built_kernel(from_source(context, source), "-cl-std=CL3.0", "signal");
    char *a = svm();
    *flag = 0;
    fill(queue, a, NULL);
    CALL(EXTENSION(clSetKernelArgMemPointerINTEL)(signal, 0, flag));
    enqueue(queue, signal, NULL);
    CALL(clFlush(queue));
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        usleep(1000);
    clSVMFree(context, a);
    CALL(clFinish(queue));
}

static void free_when_deleted(cl_mem buffer, void *memory)
{
    free_when_done(NULL, CL_COMPLETE, memory);
}

// A buffer is deleted only after its commands, so its destructor may free what they have read.
static void free_with_buffer(void)
{
    for (int round = 0; round < 20; round++) {
        char *a = svm();
        cl_mem buffer = ints(context, BYTES);
        cl_event gate = NEW(clCreateUserEvent(context, &status));
        host[0] = 0;
        CALL(clSetMemObjectDestructorCallback(buffer, free_when_deleted, a));
        CALL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, a, 1, &gate, NULL));
        CALL(clReleaseMemObject(buffer));
        CALL(clFlush(queue));
        CALL(clSetUserEventStatus(gate, CL_COMPLETE));
        while (!__atomic_load_n(&host[0], __ATOMIC_ACQUIRE))
            usleep(1000);
    }
}

// The kernel has no atomics, and the driver refuses the wait, so neither shows that the kernel has ended.
static void free_after_refused_wait(void)
{
    cl_kernel add = built_kernel(from_source(context, ADD_SOURCE), "", "add");
    int *cells = NEW(EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, ITEMS * sizeof(int), 0, &status));
    CALL(EXTENSION(clSetKernelArgMemPointerINTEL)(add, 0, cells));
    SET(add, 1, 0);
    cl_event events[] = {enqueue(queue, add, NULL), NULL};
    clWaitForEvents(fixed ? 1 : 2, events);
    usleep(100 * 1000);
    EXTENSION(clMemFreeINTEL)(context, cells); // <- unawaited
    CALL(clFinish(queue));
}

static void strays(void)
{
    cl_kernel add = built_kernel(from_source(context, ADD_SOURCE), "", "add");
    char *pointer = fixed ? usm() : aligned_alloc(128, 128);
    clSetKernelArgSVMPointer(add, 0, pointer); // <- stray
    EXTENSION(clSetKernelArgMemPointerINTEL)(add, 0, pointer); // <- stray
    EXTENSION(clEnqueueMemFillINTEL)(queue, pointer, &SEVEN, sizeof SEVEN, BYTES, 0, NULL, NULL); // <- stray
    CALL(clFinish(queue));
}

static void *for_handler, *for_destructor;

static void free_at_exit(void)
{
    if (for_handler)
        clSVMFree(context, for_handler);
}

__attribute__((destructor)) static void free_in_destructor(void)
{
    if (for_destructor)
        clSVMFree(context, for_destructor);
}

static void leaks(void)
{
    for_handler = svm();
    for_destructor = svm();
    cl_mem buffer = NEW(clCreateBuffer(context, 0, BYTES, NULL, &status)); // <- memory-leak
    CALL(clRetainMemObject(buffer));
    for (int round = 0; round < 1 + fixed; round++)
        CALL(clReleaseMemObject(buffer));
    for (int round = 0; round < 3; round++) {
        void *data = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0); // <- memory-leak
        // The child has it too, but that is not the child's leak.
        if (fork() == 0) {
            for_handler = for_destructor = NULL;
            exit(0);
        }
        wait(NULL);
        if (fixed)
            clSVMFree(context, data);
    }
}

int main(int count, char **words)
{
    fixed = count > 2;
    // Exit handlers run backwards, so this one follows any of the driver's.
    atexit(free_at_exit);
    open_device();
    if (!strcmp(words[1], "leaks")) {
        leaks();
    } else if (!strcmp(words[1], "strays")) {
        strays();
    } else if (!strcmp(words[1], "unknown")) {
        free_after_flag(0);
    } else if (!strcmp(words[1], "flag")) {
        free_after_flag(CL_MEM_SVM_ATOMICS);
    } else if (!strcmp(words[1], "usm-signal")) {
        free_after_signal(NEW(EXTENSION(clHostMemAllocINTEL)(context, NULL, sizeof(int), 0, &status)));
    } else if (!strcmp(words[1], "system-signal")) {
        free_after_signal(malloc(sizeof(int)));
    } else if (!strcmp(words[1], "destructor")) {
        free_with_buffer();
    } else if (!strcmp(words[1], "refused-wait")) {
        free_after_refused_wait();
    } else if (!strcmp(words[1], "reused")) {
        reuse_address();
    } else {
        overflows();
        frees();
        early_frees();
    }
}
