// family HOW: overflows in a program that does things with processes.
#include "host.h"
#include <signal.h>
#include <sys/wait.h>

static void overflow(const char *source, int times)
{
    open_device();
    cl_kernel kernel = built_kernel(from_source(context, source), "", "add");
    while (times--)
        run_add(kernel, INT_MAX);
}

int main(int count, char **words)
{
    if (!strcmp(words[1], "childless")) {
        signal(SIGCHLD, SIG_IGN);
        overflow(ADD_SOURCE, 1);
        return 0;
    }
    // This loads the layer, and as yet starts no thread.
    CALL(clGetPlatformIDs(1, &platform, NULL));
    if (fork() == 0) {
        overflow(ADD_SOURCE, 2);
        return 0;
    }
    wait(NULL);
    overflow("\n" ADD_SOURCE, 3);
}
