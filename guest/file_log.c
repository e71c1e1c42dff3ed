// Preloaded into a compiler and all that it starts, this lists the files that they open.
//
// It appends to the file that MATRIX_FILE_LOG names: `r` or `w`, an absolute path, and a zero.
#include "libc.h"

#define NEXT(name, type)                        \
    ({                                          \
        static void* next;                      \
        if (!next) next = dlsym(RTLD_NEXT, name); \
        (type) next;                            \
    })
typedef int (*Open)(const char*, int, ...);

static void note(int folder, const char* path, int is_written) {
    const char* log = getenv("MATRIX_FILE_LOG");
    if (!log) return;
    int error = *__errno_location();
    char entry[2 * PATH_MAX + 3], start[PATH_MAX] = "", link[32];
    if (*path != '/' && folder == AT_FDCWD) getcwd(start, sizeof start);
    if (*path != '/' && folder != AT_FDCWD) {
        snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
        readlink(link, start, sizeof start - 1);
    }
    int length = snprintf(entry, sizeof entry, "%c%s%s%s", is_written ? 'w' : 'r', start, *start ? "/" : "", path);
    // It is opened each time, as a compiler may close or reuse any descriptor.
    int file = NEXT("open", Open)(log, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file >= 0) write(file, entry, length + 1), close(file);
    *__errno_location() = error;
}

#define MODE                                         \
    ({                                               \
        va_list rest;                                \
        va_start(rest, flags);                       \
        unsigned mode = va_arg(rest, unsigned);      \
        va_end(rest);                                \
        mode;                                        \
    })

#define OPEN(name)                                                        \
    EXPORT int name##_noted(const char* path, int flags, ...) __asm__(#name); \
    int name##_noted(const char* path, int flags, ...) {                  \
        int file = NEXT(#name, Open)(path, flags, MODE);                  \
        if (file >= 0) note(AT_FDCWD, path, flags & O_ACCMODE);           \
        return file;                                                      \
    }
OPEN(open)
OPEN(open64)
OPEN(__open_2)
OPEN(__open64_2)

#define OPEN_AT(name)                                                                      \
    EXPORT int name(int folder, const char* path, int flags, ...) {                        \
        int file = NEXT(#name, int (*)(int, const char*, int, ...))(folder, path, flags, MODE); \
        if (file >= 0) note(folder, path, flags & O_ACCMODE);                              \
        return file;                                                                       \
    }
OPEN_AT(openat)
OPEN_AT(openat64)

#define OPEN_STREAM(name)                                                     \
    EXPORT void* name(const char* path, const char* mode) {                   \
        void* stream = NEXT(#name, void* (*)(const char*, const char*))(path, mode); \
        if (stream) note(AT_FDCWD, path, *mode != 'r' || strrchr(mode, '+')); \
        return stream;                                                        \
    }
OPEN_STREAM(fopen)
OPEN_STREAM(fopen64)

// Some tools write under another name first.
EXPORT int rename(const char* from, const char* to) {
    int failed = NEXT("rename", int (*)(const char*, const char*))(from, to);
    if (!failed) note(AT_FDCWD, to, 1);
    return failed;
}
