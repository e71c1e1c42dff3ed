// Counts kernel launches. During a test the loader finds this as libcuda.so.1.
//
// It defines only the functions below. The real driver is its dependency, so every other name
// resolves there. It needs no variable and no preloading, and takes no profiling interface.
//
// In ../record it keeps `launches`, a number that all processes share, and `kernels`, a name on each line.
#include "launchables.h"

// Every function that passes through here takes at most this many integers and pointers.
#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k
typedef int (*Function)(PARAMETERS);

enum { NOT_FOUND = 500, PER_THREAD_FLAG = 2, PER_THREAD_STREAM = 2 };
enum { KERNEL_NODE = 0, GRAPH_NODE = 4, CONDITIONAL_NODE = 13 };
// Places, in words, within the parameters of a kernel node and of any node.
enum { FUNCTION = 0, KERNEL = 7, OF_ITS_TYPE = 2 };

typedef struct Hook Hook;
typedef void Watcher(const Hook*, const Word* arguments);
struct Hook {
    Function real;
    // Called once the real function has succeeded.
    Watcher* watcher;
    // Stream 0 means the thread's own.
    int is_per_thread;
};

static char folder[PATH_MAX];
static uint64_t* launches;
static int was_entered, has_captured;

static int open_record(const char* name, int flags) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags | O_CREAT | O_CLOEXEC, 0666);
}

__attribute__((constructor)) static void start(void) {
    Dl_info self;
    if (!dladdr(start, &self)) return;
    snprintf(folder, sizeof folder, "%.*s/../record", (int)(strrchr(self.file, '/') - self.file), self.file);
    int file = open_record("launches", O_RDWR);
    if (file < 0) return;
    // A mapping is up to date however the process ends.
    void* shared = ftruncate(file, sizeof *launches) ? 0 : mmap(0, sizeof *launches, PROT_READ_WRITE, MAP_SHARED, file, 0);
    if (shared != (void*)-1) launches = shared;
    close(file);
}

// The driver calls this in every process that has CUDA_INJECTION64_PATH, even one that reached it by its path.
EXPORT int InitializeInjection(void) {
    if (!was_entered) close(open_record("uncounted", O_WRONLY));
    return 1;
}

static Function driver_function(const char* name) {
    static void* driver;
    if (!driver) driver = dlopen(DRIVER_LINK, RTLD_LAZY | RTLD_NOLOAD);
    return driver ? (Function)dlsym(driver, name) : 0;
}

#define ASK(name, first, second, third)                                              \
    ({                                                                               \
        static Function function;                                                    \
        if (!function) function = driver_function(name);                             \
        function && !function((Word)(first), (Word)(second), (Word)(third), 0, 0, 0, 0, 0, 0, 0, 0); \
    })

static void remember_kernel(Word handle, Lines name) {
    lock();
    Step* step = entry_with(handle, 1)->steps;
    replace_kernels(step, (Step){.names = name, .kernels = 1});
    step->is_disabled = 0;
    unlock();
}

static Lines line_of(const char* name) {
    Lines line = {0};
    append(&line, name ? name : "");
    append(&line, "\n");
    return line;
}

static int append_known(Lines* lines, Word kernel) {
    lock();
    Launchable* known = find(kernel);
    const char* name = known && known->size ? known->steps->names.text : 0;
    if (name) append(lines, name);
    unlock();
    return name != 0;
}

// For a handle that did not come from a lookup by name. Drivers tell from CUDA 12.3 on.
static void ask_for_name(Word handle) {
    const char* name = 0;
    if (!ASK("cuFuncGetName", &name, handle, 0)) ASK("cuKernelGetName", &name, handle, 0);
    remember_kernel(handle, line_of(name));
}

static int count_known(Word handle) {
    uint64_t kernels = 0;
    int file = -1;
    lock();
    Launchable* known = find(handle);
    for (size_t at = 0; known && at < known->size; at++) {
        Step* step = &known->steps[at];
        if (step->is_disabled) continue;
        kernels += step->kernels;
        if (step->is_recorded || !step->names.text) continue;
        if (file < 0) file = open_record("kernels", O_WRONLY | O_APPEND);
        step->is_recorded = write(file, step->names.text, step->names.length) >= 0;
    }
    unlock();
    if (file >= 0) close(file);
    if (launches) __atomic_add_fetch(launches, kernels, __ATOMIC_RELAXED);
    return known != 0;
}

// A launch into a stream that is being captured only adds a node to a graph.
static int is_captured(const Hook* hook, Word stream) {
    int status = 0;
    if (!stream && hook->is_per_thread) stream = PER_THREAD_STREAM;
    return has_captured && stream && ASK("cuStreamIsCapturing", stream, &status, 0) && status;
}

static void count_kernel(const Hook* hook, Word kernel, Word stream) {
    if (is_captured(hook, stream) || count_known(kernel)) return;
    ask_for_name(kernel);
    count_known(kernel);
}

static Word* nodes_of(Word graph, size_t* size) {
    if (!ASK("cuGraphGetNodes", graph, 0, size)) *size = 0;
    Word* nodes = calloc(*size, sizeof *nodes);
    if (*size && !ASK("cuGraphGetNodes", graph, nodes, size)) *size = 0;
    return nodes;
}

static void add_node(Step* step, Word node);

// Adds to `step` the kernels that a node with these parameters runs.
static void add_kernels(Step* step, int type, const Word* parameters) {
    if (type == GRAPH_NODE) {
        size_t size = 0;
        Word* nodes = nodes_of(parameters[0], &size);
        for (size_t at = 0; at < size; at++) add_node(step, nodes[at]);
        free(nodes);
    }
    // Its body cannot be listed, and may not run.
    if (type == CONDITIONAL_NODE) append(&step->names, "?\n");
    if (type != KERNEL_NODE) return;
    step->kernels++;
    Word kernel = parameters[FUNCTION] ? parameters[FUNCTION] : parameters[KERNEL];
    if (append_known(&step->names, kernel)) return;
    if (kernel) ask_for_name(kernel);
    if (!append_known(&step->names, kernel)) append(&step->names, "\n");
}

static void add_node(Step* step, Word node) {
    Word parameters[16] = {0};
    int type = -1;
    ASK("cuGraphNodeGetType", node, &type, 0);
    if (type == GRAPH_NODE && !ASK("cuGraphChildGraphNodeGetGraph", node, parameters, 0)) return;
    if (type == KERNEL_NODE && !ASK("cuGraphKernelNodeGetParams_v2", node, parameters, 0))
        ASK("cuGraphKernelNodeGetParams", node, parameters, 0);
    // The runtime looked the kernel up by name, and the driver made the function.
    if (type == KERNEL_NODE && append_known(&step->names, parameters[KERNEL])) step->kernels++;
    else add_kernels(step, type, parameters);
}

// After an update, nodes are still named as in the first graph, and those that were disabled stay so.
static void remember_graph(Word executable, Word graph, int is_update) {
    size_t size = 0;
    Word* nodes = nodes_of(graph, &size);
    Step* found = calloc(size, sizeof *found);
    for (size_t at = 0; at < size; at++) add_node(&found[at], nodes[at]);
    lock();
    Step* steps = entry_with(executable, size)->steps;
    for (size_t at = 0; at < size; at++) {
        replace_kernels(&steps[at], found[at]);
        if (!is_update) steps[at].node = nodes[at], steps[at].is_disabled = 0;
    }
    unlock();
    free(found);
    free(nodes);
}

static void change_node(Word executable, Word node, int type, const Word* parameters) {
    Step found = {0};
    add_kernels(&found, type, parameters);
    lock();
    Step* step = find_step(executable, node);
    if (step) replace_kernels(step, found);
    else free(found.names.text);
    unlock();
}

#define WATCHER(name) static void name(__attribute__((unused)) const Hook* hook, __attribute__((unused)) const Word* arguments)
#define POINTEE(word) (*(Word*)(word))

WATCHER(started) {}
WATCHER(looked_up) { remember_kernel(POINTEE(arguments[0]), line_of((const char*)arguments[2])); }
WATCHER(launched) { count_kernel(hook, arguments[0], arguments[8]); }
WATCHER(launched_with_settings) { count_kernel(hook, arguments[1], ((Word*)arguments[0])[4]); }
WATCHER(launched_the_old_way) { count_kernel(hook, arguments[0], 0); }
WATCHER(launched_on_several) { count_kernel(hook, POINTEE(arguments[0]), 0); }
WATCHER(began_capture) { has_captured = 1; }
WATCHER(instantiated) { remember_graph(POINTEE(arguments[0]), arguments[1], 0); }
WATCHER(updated) { remember_graph(arguments[0], arguments[1], 1); }
WATCHER(set_kernel) { change_node(arguments[0], arguments[1], KERNEL_NODE, (Word*)arguments[2]); }
WATCHER(set_child) { change_node(arguments[0], arguments[1], GRAPH_NODE, &arguments[2]); }
WATCHER(set_node) { change_node(arguments[0], arguments[1], *(int*)arguments[2], (Word*)arguments[2] + OF_ITS_TYPE); }
WATCHER(switched) {
    lock();
    Step* step = find_step(arguments[0], arguments[1]);
    if (step) step->is_disabled = !(unsigned)arguments[2];
    unlock();
}
WATCHER(launched_graph) {
    if (!is_captured(hook, arguments[1])) count_known(arguments[0]);
}
WATCHER(converted) {
    Lines name = {0};
    if (append_known(&name, arguments[1])) remember_kernel(POINTEE(arguments[0]), name);
}
WATCHER(gave_address);

// Each function with a watcher: by its name for cuGetProcAddress, and then its other exported forms.
#define WATCHED(X, FORM, PER_THREAD)                                                                  \
    X(cuInit, started)                                                                                \
    X(cuGetProcAddress, gave_address) FORM(cuGetProcAddress_v2, gave_address)                         \
    X(cuModuleGetFunction, looked_up)                                                                 \
    X(cuLibraryGetKernel, looked_up)                                                                  \
    X(cuKernelGetFunction, converted)                                                                 \
    X(cuLaunchKernel, launched) PER_THREAD(cuLaunchKernel_ptsz, launched)                             \
    X(cuLaunchCooperativeKernel, launched) PER_THREAD(cuLaunchCooperativeKernel_ptsz, launched)       \
    X(cuLaunchKernelEx, launched_with_settings) PER_THREAD(cuLaunchKernelEx_ptsz, launched_with_settings) \
    X(cuLaunchCooperativeKernelMultiDevice, launched_on_several)                                      \
    X(cuLaunch, launched_the_old_way)                                                                 \
    X(cuLaunchGrid, launched_the_old_way)                                                             \
    X(cuLaunchGridAsync, launched_the_old_way)                                                        \
    X(cuStreamBeginCapture, began_capture) FORM(cuStreamBeginCapture_ptsz, began_capture)             \
    FORM(cuStreamBeginCapture_v2, began_capture) FORM(cuStreamBeginCapture_v2_ptsz, began_capture)    \
    X(cuStreamBeginCaptureToGraph, began_capture) FORM(cuStreamBeginCaptureToGraph_ptsz, began_capture) \
    X(cuGraphInstantiate, instantiated) FORM(cuGraphInstantiate_v2, instantiated)                     \
    X(cuGraphInstantiateWithFlags, instantiated)                                                      \
    X(cuGraphInstantiateWithParams, instantiated) FORM(cuGraphInstantiateWithParams_ptsz, instantiated) \
    X(cuGraphExecUpdate, updated) FORM(cuGraphExecUpdate_v2, updated)                                 \
    X(cuGraphExecKernelNodeSetParams, set_kernel) FORM(cuGraphExecKernelNodeSetParams_v2, set_kernel) \
    X(cuGraphExecChildGraphNodeSetParams, set_child)                                                  \
    X(cuGraphExecNodeSetParams, set_node)                                                             \
    X(cuGraphNodeSetEnabled, switched)                                                                \
    X(cuGraphLaunch, launched_graph) PER_THREAD(cuGraphLaunch_ptsz, launched_graph)

static int call(const Hook* hook, PARAMETERS) {
    if (!was_entered) was_entered = 1;
    int code = hook->real ? hook->real(ARGUMENTS) : NOT_FOUND;
    if (!code) hook->watcher(hook, (Word[]){ARGUMENTS});
    return code;
}

#define DEFINE(name, watcher, is_per_thread)                 \
    EXPORT int name(PARAMETERS) {                            \
        static Hook hook = {0, watcher, is_per_thread};      \
        if (!hook.real) hook.real = driver_function(#name);  \
        return call(&hook, ARGUMENTS);                       \
    }
#define DEFINE_PLAIN(name, watcher) DEFINE(name, watcher, 0)
#define DEFINE_PER_THREAD(name, watcher) DEFINE(name, watcher, 1)
WATCHED(DEFINE_PLAIN, DEFINE_PLAIN, DEFINE_PER_THREAD)

// cuGetProcAddress gives a function for each version and stream mode, and each needs a stand-in of its own.
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SLOTS(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07) \
    EIGHT(X, 010) EIGHT(X, 011) EIGHT(X, 012) EIGHT(X, 013)
static Hook slots[0140];
#define DEFINE_SLOT(n) static int slot_##n(PARAMETERS) { return call(&slots[n], ARGUMENTS); }
SLOTS(DEFINE_SLOT)
#define LIST_SLOT(n) slot_##n,
static const Function slot_functions[] = {SLOTS(LIST_SLOT)};

#define LIST(name, watcher) {#name, watcher},
#define SKIP(name, watcher)
static const struct {
    const char* name;
    Watcher* watcher;
} watched[] = {WATCHED(LIST, SKIP, SKIP)};

static int is_ours(Function function) {
    Dl_info self, other;
    return dladdr(start, &self) && dladdr(function, &other) && self.base == other.base;
}

WATCHER(gave_address) {
    Function* address = (Function*)arguments[1];
    size_t which = 0, count = sizeof watched / sizeof *watched, at = 0, room = sizeof slots / sizeof *slots;
    while (which < count && strcmp(watched[which].name, (const char*)arguments[0])) which++;
    if (which == count || !*address || is_ours(*address)) return;
    lock();
    while (at < room && slots[at].real && slots[at].real != *address) at++;
    if (at < room && !slots[at].real) slots[at] = (Hook){*address, watched[which].watcher, arguments[3] & PER_THREAD_FLAG};
    unlock();
    if (at < room) *address = slot_functions[at];
    else close(open_record("uncounted", O_WRONLY));
}
