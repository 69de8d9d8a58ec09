/* Preloaded by test_failing_disks.py: makes one read, write, sync or rename below a folder fail. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char folder[4096];
static int left, code;

void fail_at(const char *below, int step, int number) { strcpy(folder, below), left = step, code = number; }
int steps_left(void) { return left; }

static int fails(const char *path) {
    if (left <= 0 || strncmp(path, folder, strlen(folder)) || __sync_sub_and_fetch(&left, 1)) return 0;
    errno = code;
    return 1;
}

static int fails_on(int descriptor) {
    char link[64], path[4096] = {0};
    sprintf(link, "/proc/self/fd/%d", descriptor);
    return left > 0 && readlink(link, path, sizeof path - 1) > 0 && fails(path);
}

#define WRAP(type, name, check, parameters, arguments) \
    type name parameters { return check ? -1 : ((type (*) parameters) dlsym(RTLD_NEXT, #name)) arguments; }

WRAP(ssize_t, read, fails_on(d), (int d, void *b, size_t n), (d, b, n))
WRAP(ssize_t, pread, fails_on(d), (int d, void *b, size_t n, off_t o), (d, b, n, o))
WRAP(ssize_t, pread64, fails_on(d), (int d, void *b, size_t n, off64_t o), (d, b, n, o))
WRAP(ssize_t, write, fails_on(d), (int d, const void *b, size_t n), (d, b, n))
WRAP(ssize_t, pwrite64, fails_on(d), (int d, const void *b, size_t n, off64_t o), (d, b, n, o))
WRAP(int, fsync, fails_on(d), (int d), (d))
WRAP(int, rename, fails(a), (const char *a, const char *b), (a, b))
WRAP(int, unlink, fails(a), (const char *a), (a))
