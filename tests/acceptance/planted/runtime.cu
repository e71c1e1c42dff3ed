// Makes 17 launches of 9 kernels through the static CUDA runtime. A tenth is only captured.
__global__ void plain(int* out) { *out = 1; }
static __global__ void hidden(int* out) { *out = 2; }
namespace {
__global__ void anonymous(int* out) { *out = 3; }
}
template <class T> __global__ void generic(T* out) { *out = 4; }
__global__ void cooperative(int* out) { *out = 5; }
__global__ void configured(int* out) { *out = 6; }
__global__ void captured(int* out) { *out = 7; }
__global__ void added(int* out) { *out = 8; }
__global__ void swapped(int* out) { *out = 9; }
__global__ void never_launched(int* out) { *out = 10; }

int main() {
    int* out;
    void* arguments[] = {&out};
    if (cudaMalloc(&out, sizeof *out)) return 2;
    plain<<<1, 1>>>(out);
    hidden<<<1, 1>>>(out);
    anonymous<<<1, 1>>>(out);
    generic<<<1, 1>>>(out);
    cudaLaunchCooperativeKernel((void*)cooperative, 1, 1, arguments);
    cudaLaunchConfig_t config = {1, 1};
    cudaLaunchKernelEx(&config, configured, out);

    cudaStream_t stream;
    cudaGraph_t graph, unused;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    never_launched<<<1, 1, 0, stream>>>(out);
    cudaStreamEndCapture(stream, &unused);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    captured<<<1, 1, 0, stream>>>(out);
    captured<<<1, 1, 0, stream>>>(out);
    cudaStreamEndCapture(stream, &graph);
    cudaKernelNodeParams parameters = {(void*)added, 1, 1, 0, arguments};
    cudaGraphNode_t node;
    cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
    cudaGraphExec_t executable;
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    cudaGraphLaunch(executable, stream);
    cudaGraphLaunch(executable, stream);
    parameters.func = (void*)swapped;
    cudaGraphExecKernelNodeSetParams(executable, node, &parameters);
    cudaGraphLaunch(executable, stream);
    cudaGraphNodeSetEnabled(executable, node, 0);
    cudaGraphLaunch(executable, stream);
    return cudaDeviceSynchronize() || cudaGetLastError();
}
