// Launches one short kernel, whose program has 40 others that never run.
#include "../../../tests/run/hosts/host.h"

enum { UNUSED = 40 };

// Each copy gets its number in its name and in its code, so that no compiler can merge them.
static const char SMOOTH[] =
    "kernel void smooth_%1$d(global const int *in, global int *out, int width, int height) {\n"
    "    int x = get_global_id(0), y = get_global_id(1), sum = 0;\n"
    "    for (int step = -%1$d; step <= %1$d; step++)\n"
    "        sum += in[clamp(y + step, 0, height - 1) * width + x] * (step + %1$d);\n"
    "    out[y * width + x] = sum / (height + %1$d);\n"
    "}\n";

int main(void)
{
    static char source[sizeof ADD_SOURCE + UNUSED * sizeof SMOOTH] = ADD_SOURCE;
    for (int number = 1; number <= UNUSED; number++)
        sprintf(source + strlen(source), SMOOTH, number);
    open_device();
    run_add(built_kernel(from_source(context, source), "", "add"), 7);
}
