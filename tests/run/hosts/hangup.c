// hangup PROGRAM...: runs it as the leader of a terminal, hangs that up at its first output, and exits as it does.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words)
{
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), status;
    if (terminal < 0 || grantpt(terminal) || unlockpt(terminal))
        return 3;
    const char *name = ptsname(terminal);
    if (fork() == 0) {
        setsid();
        dup2(open(name, O_RDWR), STDOUT_FILENO);
        execv(words[1], words + 1);
        _exit(3);
    }
    char first;
    if (read(terminal, &first, 1) != 1)
        return 3;
    close(terminal);
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 3;
}
