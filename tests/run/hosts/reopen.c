// Opens the loader, closes it and opens it again at another address, as programs do that first only look for a device.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

#define FROM(loader, name) ((__typeof__(&name))dlsym(loader, #name))

int main(void)
{
    for (int round = 0; round < 2; round++) {
        void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
        cl_platform_id platform;
        cl_device_id device;
        FROM(loader, clGetPlatformIDs)(1, &platform, NULL);
        printf("%d\n", FROM(loader, clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
        Dl_info place;
        dladdr(FROM(loader, clGetPlatformIDs), &place);
        dlclose(loader);
        mmap(place.dli_fbase, 1 << 17, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    }
}
