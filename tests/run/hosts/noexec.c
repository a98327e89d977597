// A library to preload, under which every file system looks as if it were mounted noexec.
#define _GNU_SOURCE
#include <sys/statvfs.h>

int statvfs(const char *path, struct statvfs *found)
{
    *found = (struct statvfs){.f_flag = ST_NOEXEC};
    return 0;
}
