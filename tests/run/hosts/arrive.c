// arrive HOW [FILE...]: makes a kernel `add` in one of the ways that programs do, and overflows in it.
#include "host.h"

static cl_kernel in_callback;

static void CL_CALLBACK create_kernel(cl_program program, void *unused)
{
    __atomic_store_n(&in_callback, NEW(clCreateKernel(program, "add", &status)), __ATOMIC_RELEASE);
}

static cl_kernel from_callback(void)
{
    while (!__atomic_load_n(&in_callback, __ATOMIC_ACQUIRE))
        usleep(1000);
    return in_callback;
}

static cl_program from_module(const char *path)
{
    size_t size;
    unsigned char *module = read_file(path, &size);
    return NEW(clCreateProgramWithIL(context, module, size, &status));
}

// One with a header is OpenCL C 3.0, and any other 1.2.
static cl_program compiled(cl_program program, cl_program header)
{
    const char *name = "lib/sum.h", *options = header ? "-cl-std=CL3.0" : "";
    CALL(clCompileProgram(program, 1, &device, options, header != NULL, header ? &header : NULL, header ? &name : NULL, NULL, NULL));
    return program;
}

static cl_kernel linked(cl_program first, cl_program second)
{
    cl_program parts[] = {first, second};
    NEW(clLinkProgram(context, 1, &device, "", 2, parts, create_kernel, NULL, &status));
    return from_callback();
}

static void save_binary(cl_program program, const char *path)
{
    size_t size;
    CALL(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    CALL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    FILE *file = fopen(path, "wb");
    fwrite(binary, 1, size, file);
    fclose(file);
}

// Keeps the binary in `prefix`, or with `keyed` in a file for each driver version, as caches do.
static cl_kernel cached(const char *prefix, int keyed)
{
    char path[1024], version[256] = "";
    if (keyed)
        CALL(clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof version, version, NULL));
    snprintf(path, sizeof path, "%s%s", prefix, version);
    size_t size;
    const unsigned char *binary = read_file(path, &size);
    cl_program program = binary ? clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status) : NULL;
    puts(program ? "hit" : "miss");
    if (program)
        return built_kernel(program, "", "add");

    program = from_source(context, ADD_SOURCE);
    cl_kernel kernel = built_kernel(program, "", "add");
    save_binary(program, path);
    return kernel;
}

// Compiles and links `file`, unless the binary is in `path`.
static cl_kernel cached_link(const char *path, const char *file)
{
    size_t size;
    const unsigned char *binary = read_file(path, &size);
    puts(binary ? "hit" : "miss");
    if (binary)
        return built_kernel(NEW(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status)), "", "add");
    cl_program part = from_source(context, (char *)read_file(file, &size));
    CALL(clCompileProgram(part, 1, &device, "-I .", 0, NULL, NULL, NULL, NULL));
    cl_program program = NEW(clLinkProgram(context, 1, &device, "", 1, &part, NULL, NULL, &status));
    save_binary(program, path);
    return NEW(clCreateKernel(program, "add", &status));
}

static cl_kernel make(const char *how, char **files)
{
    size_t size;
    if (!strcmp(how, "source"))
        return built_kernel(from_source(context, (char *)read_file(files[0], &size)), files[1], "add");
    if (!strcmp(how, "module"))
        return built_kernel(from_module(files[0]), files[1] ? files[1] : "", "add");
    if (!strcmp(how, "specialised")) {
        cl_program program = from_module(files[0]);
        int value = atoi(files[1]);
        CALL(clSetProgramSpecializationConstant(program, 7, sizeof value, &value));
        return built_kernel(program, "", "add");
    }
    if (!strcmp(how, "module-khr")) {
        unsigned char *module = read_file(files[0], &size);
        return built_kernel(NEW(EXTENSION(clCreateProgramWithILKHR)(context, module, size, &status)), "", "add");
    }
    if (!strcmp(how, "namesakes")) {
        cl_program headers[] = {from_source(context, "#define N 1\n"), from_source(context, "#define N 2\n")};
        cl_program main = from_source(context, "#include \"n.h\"\nkernel void add(global int *out, int bias) { *out = N; }");
        CALL(clCompileProgram(main, 1, &device, "", 2, headers, (const char *[]){"n.h", "n.h"}, NULL, NULL));
        return linked(main, compiled(from_source(context, "int unused(void) { return 0; }"), NULL));
    }
    if (!strcmp(how, "modules"))
        return linked(compiled(from_module(files[0]), NULL), compiled(from_module(files[1]), NULL));
    if (!strcmp(how, "cache") || !strcmp(how, "keyed-cache"))
        return cached(files[0], how[0] == 'k');
    if (!strcmp(how, "linked-cache"))
        return cached_link(files[0], files[1]);
    if (!strcmp(how, "link")) {
        cl_program header = from_source(context, "int twice(int x);\nstatic int sum(int a, int b) { return a + b; }\n");
        cl_program main = from_source(context, "#include \"lib/sum.h\"\nkernel void add(global int *out, int bias)\n"
                                               "{ int i = get_global_id(0); out[i] = sum(i, bias); if (i) out[i] = twice(bias); }");
        return linked(compiled(main, header), compiled(from_source(context, "int twice(int x) { return x * 2; }"), NULL));
    }
    const char *pieces[] = {"// cut here", "\n" ADD_SOURCE};
    size_t lengths[] = {2, 0};
    cl_program program = NEW(clCreateProgramWithSource(context, 2, pieces, lengths, &status));
    CALL(clBuildProgram(program, 0, NULL, NULL, create_kernel, NULL));
    return from_callback();
}

int main(int count, char **words)
{
    open_device();
    run_add(make(words[1], words + 2), INT_MAX);
}
