// callers: launches one kernel from two functions and in two tests. Only the last launch of `second` overflows.
#include "host.h"

static cl_kernel kernel;

static void first(int bias)
{
    run_add(kernel, bias);
}

static void second(int bias)
{
    run_add(kernel, bias);
}

int main(void)
{
    open_device();
    kernel = built_kernel(from_source(context, ADD_SOURCE), "", "add");
    for (int round = 0; round < 2; round++) {
        setenv("PYTEST_CURRENT_TEST", round ? "test_add.py::test_large (call)" : "test_add.py::test_small (call)", 1);
        first(1);
        second(round ? INT_MAX : 1);
    }
}
