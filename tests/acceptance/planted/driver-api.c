// Usage: driver-api PTX KERNEL. Runs the kernel, and checks for cubes if it is named so, or else for squares.
#include <cuda.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 64 };
static char ptx[1 << 16];

int main(int count, char** words) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr out;
    void* arguments[] = {&out};
    unsigned found[THREADS];
    if (count < 3 || !fread(ptx, 1, sizeof ptx - 1, fopen(words[1], "r"))) return 2;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuModuleLoadData(&module, ptx) || cuModuleGetFunction(&kernel, module, words[2]) ||
        cuMemAlloc(&out, sizeof found) || cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, 0, arguments, 0) ||
        cuMemcpyDtoH(found, out, sizeof found))
        return puts("a call of the driver failed"), 2;
    for (unsigned i = 0; i < THREADS; i++)
        if (found[i] != i * i * (strcmp(words[2], "cubes") ? 1 : i)) return printf("wrong at %u\n", i), 1;
    return 0;
}
