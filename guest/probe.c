// With no argument: runs a kernel, and reports the GPU and its driver.
// With a path: makes that a link to the driver.
//
// It speaks to the driver alone, so it works whatever the cell's toolkit can compile for.
#include "libc.h"

enum { THREADS = 32, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static const char KERNEL[] =
    ".version %s\n.target %s\n.address_size 64\n"
    ".visible .entry squares(.param .u64 out) {\n"
    "  .reg .u32 i, square; .reg .u64 base, offset;\n"
    "  ld.param.u64 base, [out]; cvta.to.global.u64 base, base;\n"
    "  mov.u32 i, %%tid.x; mul.lo.u32 square, i, i;\n"
    "  mul.wide.u32 offset, i, 4; add.u64 base, base, offset;\n"
    "  st.global.u32 [base], square; ret;\n}\n";

static void* driver;

static void fault(const char* call, int code) {
    printf("[matrix] gpu_fault=%s %d\n", call, code);
    exit(1);
}

#define CALL(name, types, arguments)                                \
    do {                                                            \
        int(*function) types = (int(*) types)dlsym(driver, #name);  \
        int code = function ? function arguments : -1;              \
        if (code) fault(#name, code);                               \
    } while (0)

static void report_driver_version(void) {
    char version[32] = {0};
    int file = open("/sys/module/nvidia/version", O_RDONLY);
    if (read(file, version, sizeof version - 1) > 0) printf("[matrix] driver=%s", version);
}

static int run_a_kernel(void) {
    int cuda, count, device, major, minor;
    char name[128], ptx[sizeof KERNEL + 16];
    void *context, *module, *kernel;
    uint64_t out;
    void* arguments[] = {&out};
    unsigned squares[THREADS] = {0};

    CALL(cuInit, (unsigned), (0));
    CALL(cuDriverGetVersion, (int*), (&cuda));
    CALL(cuDeviceGetCount, (int*), (&count));
    CALL(cuDeviceGet, (int*, int), (&device, 0));
    CALL(cuDeviceGetName, (char*, int, int), (name, sizeof name, device));
    CALL(cuDeviceGetAttribute, (int*, int, int), (&major, CAPABILITY_MAJOR, device));
    CALL(cuDeviceGetAttribute, (int*, int, int), (&minor, CAPABILITY_MINOR, device));
    printf("[matrix] gpu=%s\n[matrix] capability=%d\n[matrix] count=%d\n[matrix] driver_cuda=%d.%d\n",
           name, major * 10 + minor, count, cuda / 1000, cuda % 1000 / 10);
    report_driver_version();

    // New drivers drop old targets, and old drivers do not know new ones.
    int is_recent = major * 10 + minor >= 75;
    snprintf(ptx, sizeof ptx, KERNEL, is_recent ? "6.3" : "4.0", is_recent ? "sm_75" : major >= 5 ? "sm_50" : "sm_30");
    CALL(cuDevicePrimaryCtxRetain, (void**, int), (&context, device));
    CALL(cuCtxSetCurrent, (void*), (context));
    size_t unused, total;
    int (*memory)(size_t*, size_t*) = (int (*)(size_t*, size_t*))dlsym(driver, "cuMemGetInfo_v2");
    if (memory && !memory(&unused, &total) && unused < total / 2) printf("[matrix] gpu_crowded=yes\n");
    CALL(cuModuleLoadData, (void**, const void*), (&module, ptx));
    CALL(cuModuleGetFunction, (void**, void*, const char*), (&kernel, module, "squares"));
    CALL(cuMemAlloc_v2, (uint64_t*, size_t), (&out, sizeof squares));
    CALL(cuLaunchKernel,
         (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**),
         (kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL));
    CALL(cuMemcpyDtoH_v2, (void*, uint64_t, size_t), (squares, out, sizeof squares));
    for (unsigned i = 0; i < THREADS; i++)
        if (squares[i] != i * i) fault("squares", -1);
    return 0;
}

static int link_to_driver(const char* link) {
    Dl_info found;
    char path[PATH_MAX];
    return !dladdr(dlsym(driver, "cuInit"), &found) || !realpath(found.file, path) || symlink(path, link);
}

static int probe(int count, char** arguments) {
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (count > 1) return !driver || link_to_driver(arguments[1]);
    if (!driver) fault("dlopen", 0);
    return run_a_kernel();
}

// The machine's own start-up file would ask for its version of libc. Before 2.34, libc calls `init`.
static void init(void) {}

__attribute__((used)) static void start(long* stack) {
    __libc_start_main(probe, (int)stack[0], (char**)(stack + 1), init, 0, 0, stack);
}

#if defined(__x86_64__)
__asm__(".text\n.globl _start\n_start: xor %ebp, %ebp\n mov %rsp, %rdi\n and $-16, %rsp\n call start\n");
#elif defined(__aarch64__)
__asm__(".text\n.globl _start\n_start: mov x29, 0\n mov x0, sp\n bl start\n");
#endif
