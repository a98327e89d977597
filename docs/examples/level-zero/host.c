// host FACTOR [native|spirv]: multiplies 0, 1, 2 and 3 by FACTOR, with a kernel that the build has embedded.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "load.h"

#define ITEMS 4

static void must(ze_result_t result, const char *what)
{
    if (result != ZE_RESULT_SUCCESS) {
        fprintf(stderr, "cannot %s: result %#x\n", what, (unsigned)result);
        exit(1);
    }
}

static ze_module_handle_t load(const char *form, ze_context_handle_t context, ze_device_handle_t device)
{
    ze_module_handle_t module;
    if (!form) {
        must(load_scale(context, device, &module), "load the module");
    } else if (strcmp(form, "native") == 0) {
        must(load_native(context, device, &module), "load the native binary");
    } else if (strcmp(form, "spirv") == 0) {
        must(load_spirv(context, device, &module), "load the SPIR-V");
    } else {
        fprintf(stderr, "the form is `native` or `spirv`, not `%s`\n", form);
        exit(2);
    }
    return module;
}

// The kernel's reports appear when the host waits for the queue.
static void launch(ze_kernel_handle_t kernel, ze_context_handle_t context, ze_device_handle_t device)
{
    ze_command_queue_desc_t queue_description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    ze_command_list_desc_t list_description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ze_group_count_t groups = {1, 1, 1};
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;
    must(zeCommandQueueCreate(context, device, &queue_description, &queue), "create a queue");
    must(zeCommandListCreate(context, device, &list_description, &list), "create a command list");
    must(zeKernelSetGroupSize(kernel, ITEMS, 1, 1), "set the group size");
    must(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL), "append the launch");
    must(zeCommandListClose(list), "close the command list");
    must(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL), "submit the launch");
    must(zeCommandQueueSynchronize(queue, UINT64_MAX), "wait for the launch");
    must(zeCommandListDestroy(list), "destroy the command list");
    must(zeCommandQueueDestroy(queue), "destroy the queue");
}

int main(int count, char **words)
{
    int factor = count > 1 ? atoi(words[1]) : 2;
    uint32_t one = 1;
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_context_desc_t context_description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    must(zeInit(ZE_INIT_FLAG_GPU_ONLY), "start Level Zero");
    must(zeDriverGet(&one, &driver), "find a driver");
    must(zeDeviceGet(driver, &one, &device), "find a device");
    must(zeContextCreate(driver, &context_description, &context), "create a context");

    // A checked module is loaded like any other, and its kernels keep their arguments.
    ze_module_handle_t module = load(count > 2 ? words[2] : NULL, context, device);
    ze_kernel_desc_t kernel_description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "scale"};
    ze_kernel_handle_t kernel;
    must(zeKernelCreate(module, &kernel_description, &kernel), "find the kernel");

    ze_host_mem_alloc_desc_t memory_description = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void *memory;
    must(zeMemAllocHost(context, &memory_description, ITEMS * sizeof(int), sizeof(int), &memory), "allocate memory");
    int *data = memory;
    for (int item = 0; item < ITEMS; item++)
        data[item] = item;
    must(zeKernelSetArgumentValue(kernel, 0, sizeof data, &data), "set the buffer");
    must(zeKernelSetArgumentValue(kernel, 1, sizeof factor, &factor), "set the factor");
    launch(kernel, context, device);
    printf("%d %d %d %d\n", data[0], data[1], data[2], data[3]);

    must(zeMemFree(context, memory), "free the memory");
    must(zeKernelDestroy(kernel), "destroy the kernel");
    must(zeModuleDestroy(module), "destroy the module");
    must(zeContextDestroy(context), "destroy the context");
}
