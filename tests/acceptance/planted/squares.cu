extern "C" __global__ void squares(unsigned* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }

extern "C" __global__ void cubes(unsigned* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }

// These two give the right answer, so only the sanitizer can tell.
extern "C" __global__ void overflow(unsigned* out) {
    out[threadIdx.x] = threadIdx.x * threadIdx.x;
    if (threadIdx.x == 0) out[blockDim.x] = 0;
}

extern "C" __global__ void race(unsigned* out) {
    volatile __shared__ unsigned last;
    last = threadIdx.x;
    out[threadIdx.x] = threadIdx.x * threadIdx.x + (last >= blockDim.x);
}
