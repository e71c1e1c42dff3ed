# What `matrix explain` knows. docs/reference/causes.md describes the keys, and how the root cause is picked.
#
# Patterns are regular expressions that ignore case. In them " stands for any quotation mark, and
# <name> for one of the terms. When several rules fit a line, the first in this file wins.

terms:
  <no-file>: 'no such file|file not found|没有那个文件|沒有此一檔案|aucun fichier|datei oder verzeichnis nicht|no existe el|arquivo ou diret|file o directory non|そのようなファイル|그런 파일|Нет такого'
  <cut-short>: ': *(No( such)?)? *$'
  <absent>: 'no such file|not found|does not exist|is missing'
  <present>: '((is|are|was|were) )?(available|found|detected|present|visible)'
  <unfound>: '(could|can|did|does) ?(not|n.t|.t) (be )?(find|locate|detect)|(unable|failed|not able) to (find|locate|detect)'
  <lacking>: 'not (be |been )?(found|located|detected|installed)|(not|n.t) exists?\b|is missing|are missing'
  <or-newer>: '(or|and) (newer|later|higher|above|greater|up)\b'
  <disagree>: 'mismatch|(not|n.t) match|incompatib|not compatible|inconsistent|conflicting'
  <failing>: 'error|fatal|exception|panicked|\*\*\*'
  <unloadable>: '(could|can) ?(not|n.t|.t) (dl)?(load|open)|(unable|failed) to (dl)?(load|open)|error loading|library not loaded'
  <unlinkable>: '(cannot find|unable to find library|library not found for|找不到|ne peut (pas )?trouver|no se puede encontrar|impossibile trovare|невозможно найти) -l(:lib)?|LNK1(104|181):.* "|could not find native static library "'
  <unknown-flag>: '(unrecogni[sz]ed|unknown|unsupported|invalid) (command.line )?(option|argument|flag|switch):?|无法识别的命令行选项|unbekannte Kommandozeilenoption'
  <undefined>: 'undefined references? to|undefined symbol|未定义的引用|unresolved external symbol'
  <undeclared>: 'was not declared|在此作用域中尚未声明|has not been declared|does not name a type|undeclared|not been declared|unknown type name'
  <error-at>: '(\(\d+(,\d+)?\)( \(col\. \d+\))? ?|:\d+(:\d+)?|", line \d+)(: error|: fatal error|: catastrophic error)'
  <compiler>: 'gcc|g\+\+|gnu|clang(\+\+)?|msvc|icc|visual studio|compiler'
  <cuda-header>: '(crt/)?(cuda|cuda_runtime|cuda_runtime_api|cuda_fp16|cuda_bf16|device_launch_parameters|device_functions|driver_types|vector_types|builtin_types|host_config|host_defines)\.h\b'
  <cudnn-file>: '\b(lib)?cudnn(_(version|ops|cnn|adv|graph|backend|frontend|static|engines|heuristic|v\d)\w*|64_\d+)?\.(h|so|a|lib|dll|dylib)\b[\d.]*'
  <status-code>: 'cuda.{0,40}(error |error: |error \(|error #|failure:? |cudaSuccess \(|code |code=|code: |returned |status=|err_no=)'
  <cuda-builtin>: '(threadIdx|blockIdx|blockDim|gridDim|hip(Thread|Block)Idx_[xyz]|hipBlockDim_[xyz]|warpSize|__syncthreads\w*|__syncwarp|atomic(Add|Sub|Min|Max|CAS|Exch|Inc|And|Or)|__ldg|__cvta_\w+|__launch_bounds__|__activemask|__(float|u?int|double|longlong)_as_\w+|__(popc|clz|ffs|brev)(ll)?|__fdividef|__umul(hi|24)|__global__|__device__|__host__|__shared__|__constant__|__forceinline__|__shfl\w*|__(ballot|any|all)_sync|__threadfence\w*)'
  <newer-intrinsic>: '(atomic(Add|Sub|Min|Max|CAS|Exch|And|Or)_(block|system)|__(h|h2)(add|sub|mul|div|fma|neg|eq|ne|lt|le|gt|ge|max|min|abs|isnan|isinf)2?(_\w+)?|h2?(exp|log|sqrt|rsqrt|rcp|sin|cos|floor|ceil|rint|trunc)(2|10)?|__(half22float2|float22half2_rn|halves2half2|half2half2|(low|high)s?2\w+)|__dp[24]a\w*|__ldg|__shfl\w*|__funnelshift_\w+|__nanosleep|__match_a(ny|ll)_sync|__reduce_\w+_sync|__\w*bfloat16\w*2\w+|make_(bfloat16|half)2|__h(fma|add|mul|sub|neg|max|min|abs)2?_\w+|__ld(cg|cs|ca|lu|cv)|__st(cg|cs|wb|wt)|__vcmp\w+|__ballot|__syncthreads_\w+)'
  <libc-header>: '(/usr/include|/sys-include|/include-fixed|glibc[\w.-]*/include)/([\w-]+-linux-gnu\w*/)?((bits|sys|gnu)/[\w/-]+|string|strings|stdlib|stdio|math|wchar|unistd|pthread|features|time|malloc|stdint|signal|ctype|fcntl|complex|assert|errno|inttypes|locale|sched|setjmp|dlfcn|wctype|fenv|libio|stdc-predef)\.h|\bbits/(floatn|floatn-common|mathcalls[\w-]*|math-vector[\w-]*|cmathcalls|\w+_fortified)\.h'
  <libstdcxx-header>: 'include/([\w-]+-linux-gnu\w*/)?(c\+\+|g\+\+-v)[\w./+-]*'
  <nvcc-voice>: '(\(\d+\)|line \d+): error|nvcc|\.cu\b|\.cu\.o|\.cuh\b|cudafe|CUDA'
  <measured-error>: '\b(0|no) errors?\b|(max|mean|abs|absolute|relative|rms|l2|total|average)[ _]error'
  <no-device>: 'no CUDA GPUs|no CUDA.capable|(cuda|gpu).{0,30}(not |un)available|cuda.is_available|no (\w+ )?(gpu|device)s? |invalid device ordinal|Cannot assign a device|invalid CUDA|able to use GPU|requires? (a |an )?(gpu|cuda)|initialize backend .cuda|cuda.*driver'

# Words that fill healthy logs. A pattern is looked up by some other part of it, where it has one.
common: >-
  warning: |error|note: nvcc -lcudnn libcudnn -lcudart libcudart libcublas nvidia /usr/local/cuda/bin/nvcc.cu.o python
  /usr/include/c++/ include/g++-v compiler version clang -std=c++ -gencode arch=compute_ code=sm_ ptxas cuda_ cuda toolkit
  memory device kernel __global__ __device__ __host__ std::__cxx11::basic_string< std::string [abi:cxx11] b5cxx11 threadidx
  identifier function --expt-relaxed-constexpr building linking library test_ failed found required from requires
  cudnn driver architecture -forward-unknown-to-host-compiler support for architectures different exit code=sm_ return runtime available detected cuda_runtime.h

# Lines that never name a cause: libraries that are always optional, and code that mentions a status.
ignored:
  - 'libnvinfer.*dlerror|libibverbs|libnccl-\w+\.so|LD_PRELOAD|Failed to load image Python extension'
  - '"(cudaError|CUDA_ERROR|CU\w+_STATUS)\w+" (<undeclared>|is undefined|not handled)'
  - 'AssertionError: .*(not raised|not found in|does not match|Regex pattern)|DID NOT RAISE'
  - 'Link requires a different Python|libcufile\.so(: undefined reference|, not found)|MESA-LOADER'

# Signs that a message did not stop anything, which make it a warning whatever its rule says.
harmless:
  before:
    - '(\b(warn|info|debug|note|notice|remark|hint)|warning)\b[\]:()! ]|\b[WI]\d{4} |(^|\s)[WI] \w+/|\[[WI][ :\]]'
    - '(^ *|[\d\]Z|] +)-- |\bchecking (for|whether|if) '
    # Source code and commands that only quote a message.
    - '(^|\s)\d+ \| |\braise \w+|\b(print|printf|fprintf|echo|grep|assertRaises\w*|raises|skipif|skipUnless)\b[ (]'
    - '\b(if|assert|match=) ?"|(?-i:\b(SKIPPED|XFAIL|PASSED)\b)'
    - '(^|\s) {8}[rf]?"|(^|\s) {4}# |│ +(❱ +)?\d+ '
  anywhere:
    - 'falling back|will retry|retrying|\(ignored\)|\bskipp(ing|ed)( [a-z]|[.,]|$)|continuing without|will be disabled'
    - '\(optional\)|optional (dependency|feature|package)'
    - '\busing (the )?cpu\b|(switching|defaulting|fall ?back) to (the )?cpu|\bdisabling (cuda|gpu|cudnn)|will not be (built|compiled|used)'
    - 'failed call to cuInit'
    - 'Check(IncludeFiles?|SymbolExists|FunctionExists|TypeSize)\b|cannot find -lpthreads|\bflag_?check\b'
  near:
    - '\bconftest\.(c|cpp|cu)\b|_configtest|compiler (flag|option) (check|test)|Performing (C|C\+\+) SOURCE FILE Test'
    - '(^|[\s/])tmp/tmp\w+/(test|a|dummy|check)\w*\.(c|cpp|o)\b'
  # Source code, with the compiler's caret under it.
  next_line: '(^|\s)~*\^[~^]*\s*$'
  # Cargo passes a compiler's errors on as warnings, and Maven as information.
  unless: '<error-at>|\b(nvcc|ptxas|nvlink) +(fatal|error)|(gcc|\+\+|cc|cc1plus|collect2)[\d.-]*: (fatal )?error|\bld: cannot'

# A step ended well, so whatever it printed before did not stop it.
recovered:
  match:
    - 'Build files have been written to'
    - 'Successfully installed \w'
    - 'config\.status: creating'
  not_near: '\*\*\* \[|FAILED: |CMake Error'
  within: 60

# So did a rule that make may ignore, or one test of many, unless something has `stopped` before.
survived:
  match: ['\] Error \d+ \(ignored\)', 'Test +#\d+: .* Passed +\d', '\[       OK \] ']
stopped:
  match: [': \*\*\* ', '(?-i:\bFAILED\b)', '\*\*\*(Failed|Exception|Timeout|Not Run)']

# Failures with no cause of their own. Next to one, an unrelated warning explains nothing.
# After one that weighs as an error, neither does a symptom.
ordinary:
  - match: ['\.(c|cc|cpp|cxx|cu|cuh|h|hpp)<error-at>']
  - match:
      - 'error:|error :|error (C\d|LNK|MSB)|error #|error\[E'
      - 'Exception:|(Assertion|Runtime|Value|Type|Key|Import|Memory|NotImplemented)Error$'
      - 'Traceback \(most recent call|Exception in thread|Unhandled exception|uncaught exception'
      - 'build stopped|errors? detected in|errors? generated|errors occurred|non-zero exit|Mismatched elements'
      - 'illegal memory access|misaligned address|unspecified launch failure|double free|Bus error'
      - '(nccl|cuda|test) failure|internal error|\[error\]|(?-i:\bAborted\b)|failed with|exit(ed with)? (code|status):? [1-9]'
      - 'CMake Error'
      - 'undefined reference to|multiple definition of'
      - 'assert(ion)? ?(failed|failure)|assertion .* failed|check failed|panicked at|terminate called'
      - 'segmentation fault|core dumped|command not found|timed out|(process|worker) \S+ died'
      - '(?-i:\bFAIL(ED|URE)?\b)'
      - '[1-9]\d* (tests? )?failed|: Failure$'
      - ': \*\*\* '
      - '\bfatal *: '
    unless: 'Unable to register cu\w+ factory|dlerror'
    weight: symptom

# What shows a failure, by rank. The first line of the best rank is the error that a report shows.
error_lines:
  # Diagnostics of compilers and linkers, and the marks of test runners.
  - match:
      - '<error-at>|\d: (fatal )?Error: |: (错误|致命错误|erreur|Fehler)|(?-i:\bError: ).* at \(1\)'
      - '\b(nvcc|ptxas|nvlink|fatbinary|cicc)\b.{0,200}\b(fatal|error) +: |\b(nvcc|ptxas|nvlink) (fatal|error):'
      - 'internal (compiler )?error[: ]|LLVM ERROR: '
      - '(gcc|g\+\+|c\+\+|\bcc|cc1|cc1plus|clang|clang\+\+|lto1|f951|>)[\d.-]*: (fatal )?error: '
      - '\b(ld|lld|mold)[\w.]*: (fatal )?(error: |cannot |read-only|.*relocation|.*not recognized|unrecognized)'
      - 'undefined reference to|multiple definition of|relocation truncated to fit'
      - '(?-i:\berror\[E\d+\]: )|(meson\.build|meson_options\.txt|meson\.options):\d+:\d+: ERROR: '
      - ':\d+: (Failure|FAILED:|ERROR:)\s*$|(?-i:(^|Z |\] )E {3,}\w)|panicked at '
      - 'Assertion .*failed|Check failed: '
    unless: 'linker command failed|^\s*E +(\+|where|assert False)'
  # Any other program's own words.
  - match:
      - '(?-i:\w(Error|Exception|Interrupt))(: |$)|(?-i:\bException: )'
      - '(\berror|\bfatal)( \w*\d+)? ?: '
      - '<no-file>|: (command )?not found|Permission denied|cannot open shared object|symbol lookup error'
      - 'version "\S+" not found|No rule to make target|\*\*\* .* Stop\.'
      - 'segmentation fault|terminate called|Bus error|Illegal instruction|(?-i:\bKilled\b|\bAborted\b)|double free'
      - 'cuda.{0,20}(error|failure)\w*([^\w./-]|\.\s|\.?$)|illegal memory access|unspecified launch failure|out of memory'
      - 'No matching distribution|Could not find a version'
    unless: '\bimport [\w, .]+$|\b(except|class) [\w.(, ]+Error|subprocess-exited-with-error|metadata-generation-failed|legacy-install-failure|error: (command .* failed|could not compile|failed to run custom|aborting due|test failed)|ld returned|Failed building wheel|CalledProcessError|<measured-error>'
  # Summaries, which point at an error above them.
  - match:
      - '(?-i:\bFAIL(ED|URE)?\b)|\*\*\*(Failed|Exception|Timeout)|\bfailed\b'
      - '(?-i:\bERROR\b|(^|\s)E: )|\berror: |\[(fatal|error)\]'
    unless: '<measured-error>: [\d.e-]+\s*$|\b0 (tests? )?failed|\] Error \d'

causes:
  - id: disk-full
    when: a disk, a quota or a temporary folder is full
    machine: true
    advice: Free disk space (`matrix clean` empties the store), or point MATRIX_CACHE_DIR and TMPDIR at a larger disk.
    leads_to: '(could not|cannot|failed to|error) writ'
    rules:
      - match:
          - 'no space left'
          - 'dis[kc] quota exceeded'
          - 'not enough (free )?(disk )?space (on|in|to|for|available|left)'
          - '(insufficient|out of|not enough( free)?) disk space'
          - 'n.t have enough free space'
          - '\bENOSPC\b|\bEDQUOT\b|kind: StorageFull'
          - 'disk (is )?full\b'
          - '(Errno|os error) (28|122)\b|lack of (free )?disk space|Ensure there is enough space|file ?system (is )?full\b'
          - '设备上没有空间|kein Speicherplatz mehr|Aucun espace disponible|No queda espacio|не осталось свободного места|空き領域がありません'
          - 'needs \d+ ?\w+ (more space )?on the \S+ filesystem'
          - 'ephemeral(-| local )storage.*exceed|low on resource: ephemeral'
        unless: 'inotify|file watchers|semaphore|shmget'
      - match: ['(fatbinary|ptxas|nvlink) fatal *: (Could not write file|Internal error: writing file)']
        weight: symptom

  - id: driver-too-old
    when: the driver is older than the runtime, a container's `cuda>=` condition included
    advice: Update the NVIDIA driver, or keep the `cuda` axis to versions no newer than the one that `nvidia-smi` shows.
    leads_to: '<no-device>|cuda.*init'
    rules:
      - match:
          - 'driver version is insufficient|insufficient for CUDA runtime'
          - 'cudaErrorInsufficientDriver|INSUFFICIENT_DRIVER'
          - '(nvidia|cuda|gpu|graphics|display) driver.{0,40} (too old|outdated|out of date|older than)'
          - 'insufficient (cuda |nvidia )?driver'
          - 'unsatisfied condition: ((cuda|driver) ?[><]|brand ?=)|unsupported CUDA version: driver'
          - 'requires? a newer (nvidia |cuda )?driver|CallRequiresNewerDriver|CALL_REQUIRES_NEWER_DRIVER'
          - 'built for NVIDIA Driver Release .* or later'
          - 'driver does not support (the required|CUDA)'
          - 'minimum required (nvidia |cuda )?driver'
          - '(requires?|needs?) (an? )?(nvidia |cuda )+driver( version)? *(>=? ?[\d.]+|[\d.]+\+|[\d.]+ or (newer|later|higher))'
          - '(only supports|supports only) (up to )?CUDA [\d.]+.*(update|upgrade).*driver'
          - 'driver.{0,30}(only supports|supports only) (up to )?CUDA'
          - 'CUDA [\d.]+ is not supported by (your|the installed) driver|your driver \(which supports up to'
          - 'forward compatibility was attempted|COMPAT_NOT_SUPPORTED_ON_DEVICE|CompatNotSupportedOnDevice'
          - '<status-code>35\b'
        unless: 'disabling parallel compilation|(exit|non-zero) (code|status):? 35\b'
      - match: ['unsupported display driver / cuda driver combination|SYSTEM_DRIVER_MISMATCH']
        weight: symptom
        advice: The loaded libcuda does not belong to the running driver. Remove any compatibility copy from the library path, or update the driver.
      - match: ['API call is not supported in the installed CUDA driver']
        not_near: 'driver entry point'
        weight: symptom
      - match:
          - 'please (update|upgrade) (your |the )?(nvidia|cuda|gpu|graphics) (\w+ )?driver'
          - 'driver (version )?.{0,30}(is too (old|low)|(lower|less|older) than .{0,30}(cuda|runtime|toolkit|required))'
          - 'cuda (runtime|toolkit).{0,40}(newer|higher|greater) than .{0,30}driver'
          - 'driver (version )?(>=? ?[\d.]+|[\d.]+ <or-newer>) (is )?(required|needed)'
        weight: symptom
        near: 'cuda|nvidia|gpu'
        unless: 'disabling parallel compilation'

  - id: container-gpu-runtime
    when: the container engine cannot pass a GPU in
    machine: true
    advice: Install the NVIDIA Container Toolkit, run `nvidia-ctk runtime configure` and restart the engine, or use `--engine apptainer`.
    leads_to: '<no-device>|NVIDIA driver'
    rules:
      - match:
          - 'could not select device driver'
          - '(unknown|invalid) runtime (name|specified):? "?nvidia'
          - 'nvidia-container-cli(\.real)?: .*(error|failed|cannot open|not found)'
          - 'nvidia-(container-[\w-]+|ctk|cdi-hook).*(<absent>|did not terminate successfully|exit status)'
          - 'error (running|executing) hook .*nvidia'
          - 'unresolvable CDI devices|CDI device injection failed|failed to inject CDI devices|failed to discover GPU vendor from CDI'
          - 'no runtime for "nvidia" is configured|RuntimeHandler "nvidia" not supported|OCI runtime "nvidia" not found'
          - 'error gathering device information.*/dev/nvidia'
          - 'invoking the NVIDIA Container Runtime Hook directly'
          - '(OCI runtime|error response from daemon|failed to create (shim|task)).*(/dev/nvidia|libnvidia-|libcuda\.so|nvidia-(container|smi|persistenced))'
          - 'failed to (create|construct) (the automatic CDI|NVIDIA Container Runtime|OCI spec) ?modif'
          - '(<unfound>) (any nv (files|libraries|binaries)|nvidia-container-cli)'
          - 'error looking up volume plugin nvidia-docker|create nvidia_driver_[\d.]+:'
          - 'unknown flag: --gpus'
          - 'nvidia-docker(-plugin)? \| .*Error: '
          - 'command not found: nvidia-container-|98-nvidia\.sh exited with'
        not_near: 'unsatisfied condition: (cuda|driver|brand)'
      - match: ['Failed to initialize NVML: (Unknown Error|Not Supported|Insufficient Permissions)']
        weight: symptom
      - match:
          - 'Auto-detected mode as "(legacy|csv|cdi)'
          - '(CDI|GPU) devices?.{0,40}(unresolvable|not registered)|nvidia runtime.{0,30}<lacking>'
        weight: symptom
        near: '<failing>'

  - id: ptx-too-new
    when: the driver cannot compile this PTX version
    advice: Add this GPU's arch to `archs` so that no PTX has to be compiled, or update the driver, or use an older `cuda`.
    leads_to: 'cuda ?error'
    rules:
      - match:
          - 'provided PTX was compiled|compiled with an unsupported tool ?chain'
          - 'UNSUPPORTED_PTX_VERSION|UnsupportedPtxVersion'
          - 'unsupported PTX version'
          - 'PTX (ISA )?version [\d.]+ .{0,40}(not supported|too new|newer than).{0,30}driver'
          - '<status-code>222\b'
      - match: ['Unsupported \.version [\d.]+; current version']
        near: 'ptx input|cuLink|cuModule|CUDA_ERROR|LinkerError|(?-i:\bJIT\b)'
      - match: ['PTX JIT compilation failed|CUDA_ERROR_INVALID_PTX|ErrorInvalidPtx']
        weight: symptom
        advice: The driver rejected the PTX, most often because it is newer than the driver or was made for a newer GPU. Add this GPU's arch to `archs`, or update the driver.

  - id: no-kernel-image
    when: the program has no code for this GPU
    advice: Add this GPU's arch to `archs`. `matrix inspect` lists the archs that a file holds.
    leads_to: '_STATUS_(EXECUTION_FAILED|ARCH_MISMATCH|NOT_INITIALIZED|MAPPING_ERROR)|cublas runtime error|CUDA error'
    rules:
      - match:
          - 'no kernel image'
          - 'NoKernelImageForDevice|NO_BINARY_FOR_GPU|no binary for GPU'
          - 'has no device code compatible with CUDA arch'
          - 'no (compatible |suitable )?(cubin|binary|kernel|device code) (was )?(found |available )?for (this|the current|your) (gpu|device|arch)'
          - '(GROMACS|binary|executable) .{0,40}not include code for .{0,30}GPU'
          - 'Kokkos.*(running|run) kernels compiled for compute capability'
          - 'Rebuild this file with -(gpu|ta)=|is for sm\d+-sm\d+, but was built for'
          - '(was|were|is) not (compiled|built) (for|with) .{0,30}(compute capability|gpu arch|cuda arch|sm_\d)'
          - 'not (compiled|built) (for|with support for) (this|your|the current) (gpu|device|compute capability)'
          - '<status-code>209\b'
      - match: ['invalid device (function|symbol)|InvalidDeviceFunction|device kernel image is invalid|InvalidKernelImage|CUDA_ERROR_INVALID_IMAGE']
        weight: symptom
        unless: '\bhip|rocm|cuLink'
      - match:
          - 'with CUDA capability sm_\w+ is not compatible'
          - 'no longer supports this GPU because it is too old'
          - 'current PyTorch install supports CUDA capabilities'
          - 'Minimum and Maximum cuda capability supported'
          - 'Ignoring visible gpu device .*minimum required Cuda capability'
        weight: warning

  - id: gpu-out-of-memory
    when: the GPU's memory ran out
    machine: true
    advice: Run fewer tests at once on this GPU, or make them smaller. `nvidia-smi` shows what else holds its memory.
    leads_to: 'CUBLAS_STATUS|CUDNN_STATUS|Blas \w+ launch failed|ResourceExhausted|RESOURCE_EXHAUSTED|convolution algorithm|Dst tensor is not initialized'
    rules:
      - match:
          - '(cuda|gpu|cublas|cudnn|nccl|\.cu\b|cuMem|cupy|device).*out of memory'
          - 'CUDA_ERROR_OUT_OF_MEMORY|bad_alloc: out_of_memory|RMM failure.*Maximum pool size exceeded'
          - '(cudaMalloc\w*|cuMemAlloc\w*) failed: (out|memory|insufficient)|Failed to cudaMalloc|failed in .*StackDeviceMemory'
          - '(Kokkos|Cuda\w*Space).*failed to allocate'
          - 'out of (gpu|device|video|cuda) memory'
          - 'out of memory.*(cuda|gpu|\.cu\b)'
          - 'cudaErrorMemoryAllocation|torch\.(cuda\.)?OutOfMemoryError'
          - 'OOM when allocating'
          - 'RESOURCE[_ ]EXHAUSTED:.*(out of memory|failed to allocate)|of memory while trying to allocate'
          - 'ResourceExhaustedError.*failed to allocate'
          - '(CUBLAS|CUDNN|CUSOLVER|CUSPARSE)_STATUS_ALLOC_FAILED|CUFFT_ALLOC_FAILED'
          - 'Check failed: .*\(2 vs\. 0\) +out of memory'
          - 'BFCArena.*(Failed to allocate memory|Available memory of)'
          - '(failed|unable) to allocate (CUDA\d* buffer|.{0,30}(device|gpu) memory)'
          - '(not enough|insufficient) (free )?(gpu memory|device memory|vram|memory on (the )?(gpu|device))'
          - 'Allocator \(GPU\w*\) ran out of memory'
          - 'No available memory for the cache blocks'
          - 'failed to allocate .{0,30}on (device "?cuda|(the )?gpu)|Free memory on device .* is less than'
          - 'cuda ?(runtime |driver )?(error 2|error \(2|error: 2)\b'
        unless: 'cc1plus|cicc|ptxas|nvcc|LLVM ERROR|catastrophic|oom.kill|device:CPU|allocator cpu|Killed process|not a failure'
      - match:
          - '(error|what\(\)|failed|failure)\W{1,6}out of memory|OutOfMemory(Error|Exception)?\b'
          - 'cu(da)?(Malloc|MemAlloc)\w*(\(.*\))? (has )?failed\W*$'
        weight: symptom
        near: 'cuda|\bgpu|\.cu\b'
        unless: 'cc1plus|cicc|ptxas|nvcc|LLVM ERROR|catastrophic|java\.lang|\bld\b'

  - id: build-out-of-memory
    when: the machine's memory ran out
    machine: true
    advice: Make `build` honour $JOBS or pass a lower `-j`, or list fewer `archs`. One nvcc job can take several gigabytes.
    rules:
      - match:
          - 'Killed signal terminated program'
          - 'internal compiler error: (Killed|Getötet|Processus arrêté|已杀死)'
          - '(已杀死|Getötet|Processus arrêté|Убито|強制終了|Ucciso|Morto|Terminado \(killed\)).*cc1'
          - 'died due to signal 9|(ptxas|cicc|nvcc|nvlink|cc1plus)\W{1,3}(received|got|caught|exited (on|with)) signal (9\b|SIGKILL)'
          - '(terminated|killed) (with|by) signal 9'
          - 'unable to execute command: Killed'
          - 'virtual memory exhausted|: memory exhausted'
          - '(cc1|cc1plus|lto1|\bld|\bas)(\.exe)?: out of memory'
          - '(LLVM ERROR|catastrophic error|(ptxas|nvcc|nvlink) fatal) *: (out of memory|memory allocation fail)'
          - 'compiler is out of heap space|error C1060|error C1076|LNK1102'
          - '\b(bazel|blaze|compiler|compilation|linker|gcc|nvcc|rustc|build) (ran|has run|is) out of memory'
          - 'oom[-_ ]kill(ed|er| event)|OOMKilled|Out of memory: Kill|Exceeded (job|step) memory limit'
          - '\(signal: 9, SIGKILL'
          - 'java\.lang\.OutOfMemoryError'
          - '(fork|spawn|\bld|final link failed|failed to set dynamic section sizes|failed to map).*Cannot allocate memory'
        unless: 'OOMKilled"?: false|time limit|timeout'
      - match:
          - '(?-i:\bKilled)( {2,}\S.*|\s*)$'
          - '\(Killed\)'
          - 'signal: killed|Signals\.SIGKILL|--error 0x89 --|(exit|return) ?(code|status):? -9\b'
          - 'memory allocation of \d+ bytes failed'
          - '(\] Error|exit(ed with)? (code|status):?|non-zero code:) 137\b|code=137\b|FAILED: \[code=9\]'
          - 'Cannot allocate memory'
          - 'Server terminated abruptly'
        weight: symptom
        near: '\b(g?make|ninja|nvcc|cicc|ptxas|cc1plus|gcc|bazel|cargo|cmake|building|compiling|pip3?|setup\.py)\b|\+\+|\.o\b'
        not_near: 'time limit|timed out|timeout'
        within: 20
      - match: ['std::bad_alloc']
        weight: symptom
        near: 'nvcc error|internal compiler error|(cicc|ptxas|cc1plus|ld)"? (died|terminated)'

  - id: illegal-instruction
    when: built with `-march=native` for another processor
    advice: Build without `-march=native` (and options such as GGML_NATIVE), or name the oldest processor that has to run it.
    rules:
      - match:
          - 'illegal (hardware )?instruction'
          - '\bSIGILL\b|STATUS_ILLEGAL_INSTRUCTION|0xc000001d'
          - 'trap invalid opcode'
          - 'compiled to use \w+ instructions, but these aren.t available'
          - 'built using AVX instructions, which your CPU'
          - '\*\*\*Exception: Illegal|\(ILLEGAL\)'
          - 'Instruction non permise|Ungültiger Maschinenbefehl|非法指令|Instrucción ilegal'
          - 'Instrução ilegal|Недопустимая инструкция|Istruzione non consentita|不正な命令|-1073741795|\b3221225501\b'
        unless: 'illegal instruction was encountered|cuda ?error|CUDA_ERROR|warp illegal|ptxas'
      - match: ['(\] Error|exit(ed with)? (code|status):?|non-zero code:) ?132\b', '(exit|return) ?code ?[:=]? ?-4\b|(with|by|on|received|caught) signal 4\b']
        weight: symptom
      - match:
          - '(cpu|processor|machine) (does not|doesn.t) (support|have) (the )?(avx|sse|fma|f16c|bmi)'
          - '(compiled|built) (with|for) (avx|sse)\w*.{0,40} but .{0,30}(cpu|processor|machine)'
        weight: symptom

  - id: network
    when: a download failed, as a server was out of reach, busy or slow
    machine: true
    advice: Check the network and the proxy settings, then run it again.
    leads_to: 'No matching distribution|Could not find a version|download|fetch|clone'
    rules:
      - match:
          - '(could not|couldn.t|unable to|failed to) resolve (host|proxy|address|")|failure in name resolution|name or service not known'
          - 'network is unreachable|failed to establish a new connection|no route to host|UnknownHostException'
          - '(failed|couldn.t|could not|unable) to connect to \S+\.\w+ port|couldn.t connect to server|Timeout was reached'
          - 'curl: \((6|7|18|28|35|52|56|60)\)|CondaHTTPError|ReadTimeoutError|ConnectTimeoutError|urlopen error'
          - 'CERTIFICATE_VERIFY_FAILED|certificate verification failed|SSL certificate problem|SSL connect error|gnutls_handshake|GnuTLS recv error'
          - '(HTTP Error|returned error:|response code) (408|429|50[0234])\b|RPC failed; curl|fatal: early EOF'
        unless: 'localhost|127\.0\.0\.1|NCCL|\[c10d\]|gloo|socket\.cpp'
        weight: symptom
      - match:
          - 'Each download failed|error: downloading "\S+" failed|Error downloading \[|Failed to clone repository|Failed to download'
          - 'fatal: unable to access "http'
        not_near: '\b40[134]\b|hash mismatch|Checksum was|Unsupported protocol'
        weight: symptom

  - id: port-in-use
    when: a program could not listen on a port, as another had it
    advice: 'Have the test pick a free port, or stop what holds this one. `network: false` gives it a loopback of its own.'
    leads_to: 'ChildFailedError|Connection (refused|reset)|DistNetworkError'
    rules:
      - match:
          - 'address already in use|EADDRINUSE|\bAddrInUse\b'
        unless: 'in use.*\b(using|trying|retrying|falling back)\b'

  - id: compiler-bug
    when: a compiler or a linker crashed, or met a known defect of its own
    advice: Try another release of that compiler; `matrix bisect` finds the first that has the fault. Simpler code or less optimisation at that place may get round it.
    rules:
      - match: ['symbol "fatbinData" is already defined|ltrans.*undefined reference to "fatbinData"']
        advice: '`-flto` on the host code that nvcc compiles is the trigger: GCC then joins the `fatbinData` of two .cu files. Give nvcc `-Xcompiler -fno-lto`; other files can keep `-flto`.'
      - match: ['nvlink fatal *: Could not open input file "\S*/lib(dl|pthread|rt|util|anl)\.a"']
        advice: That archive is there, and has been empty since glibc 2.34. This nvlink cannot read an empty archive. Keep it out of the device link, or use CUDA 11.8 or newer.
      - match:
          - 'internal compiler error(: |\s*$)|内部编译器错误|编译器内部错误'
          - '\b(cicc|ptxas|cudafe\+\+|nvlink|fatbinary|nvcc)"? died (due to signal (4|6|7|8|11)\b|with status 0xC0000)'
          - 'internal error: assertion failed|Internal Compiler Error \(|\b(ptxas|nvlink) fatal *: Internal error'
          - 'cudafe1\.stub\.c:\d+:\d+: error: '
          - '\(\d+\): internal error|catastrophic error: .*internal error|--error 0x8b --'
          - 'PLEASE submit a (full )?bug report|clang frontend command failed due to signal|error: the compiler unexpectedly panicked'
          - '\b(ld|nvvmd|cicc|ptxas)\S* terminated (with|by) signal (6|11)\b'
        unless: 'Killed|/chrono:\d+|writing file'
        not_near: 'Killed signal|error: Killed'
      - match: ['Segmentation fault']
        near: '(\.o|\.ptx|\.cubin)\] Error 139|FAILED: (\[code=139\] )?\S+\.cu\.o'
        within: 4
        weight: symptom

  - id: build-tool-too-old
    when: CMake, Meson, Ninja, Bazel, pip, setuptools or Rust is too old for the project or the toolkit
    advice: Ask for a newer release of that tool, in `packages`, in `pip` or on the `rust` axis.
    rules:
      - match:
          - 'CMake [\d.]+ or (higher|newer|later) is required|You are running version [\d.]+'
          - 'requires the language dialect "CUDA\d+"|(CUDA|CXX)_STANDARD is set to invalid value'
          - 'Policy "CMP\d+" is not known to this version|compiler feature "cuda_std_\d+"|unknown feature "(cuda|cxx)_std_'
          - 'Unknown CMake command "(target_link_options|add_link_options|target_link_directories|add_compile_definitions|cmake_path|FetchContent_MakeAvailable|target_precompile_headers|block)"'
          - 'Meson version is [\d.]+ but project requires|ninja version .{0,30} incompatible with build file|multiple outputs aren.t \(yet\?\) supported'
          - '(cmake|meson|ninja|bazel|setuptools|cargo|swig|cython)( version)?[ (\d.)]* is too old'
          - '(requires?|needs?) (at least )?(cmake|meson|ninja|bazel|setuptools|swig|cython) ?(version )?(>=? ?\d|[\d.]+\+? <or-newer>)'
          - '(cmake|meson|ninja|bazel|setuptools|swig|cython) ?(version )?(>=? ?[\d.]+|[\d.]+\+? <or-newer>) is required'
          - 'Please upgrade your bazel installation|Current Bazel version is [\d.]+, expected at least|requires Bazel [\d.]+ \(specified in'
          - 'requires rustc [\d.]+|rustc [\d.]+ is not supported by|feature "edition20\d\d" is required|this version of Cargo is older|lock file version \d requires'
        unless: 'Compatibility with CMake'
      - match: ['CUDA_cublas_device_LIBRARY']
        near: 'NOTFOUND'
        advice: This CMake's FindCUDA wants a library that CUDA 10 dropped. Ask for CMake 3.13 or newer in `packages`.
      - match: ['provided by "CUDAToolkit"|By not providing "FindCUDAToolkit\.cmake"']
        advice: CMake finds CUDAToolkit by itself from 3.17 on. Ask for a newer one in `packages`.

  - id: language-standard
    when: the code or a library needs another `-std` than the compile used
    advice: Compile with the standard that the error asks for, in nvcc's `-std` and the host compiler's alike.
    leads_to: '<error-at>'
    rules:
      - match:
          - '(#error|error: |static assertion failed).*(requires? (at least )?(a )?(ISO )?C\+\+ ?\d\d|need C\+\+\d\d|C\+\+ ?\d\d (or (later|newer|higher|greater|above) )?((compatible )?compiler )?(is |are )?(required|needed))'
          - '#error.*(C\+\+ versions less than|support for the ISO C\+\+ 20|must be enabled with the -std|minimum.{0,30}C\+\+ ?\d\d|only supports C\+\+\d\d)'
          - 'error: .*(only available with "?-std=|only allowed in C99|not allowed in C\+\+\d\d|is a C\+\+\d\d (feature|extension))|ISO C\+\+(17|1z) does not allow'
          - 'error: .*("bool" cannot be defined via "typedef"|cannot use keyword "(false|true)" as enumeration)'
      - match: ['<error-at>']
        near: 'note: .*(only available (from C\+\+\d\d onwards|with "?-std=)|is a keyword with "?-std=)'
        within: 4
      - match: ['namespace "std" has no member "(optional|variant|string_view|filesystem|any|byte|span|void_t|clamp|apply|invoke_result(_t)?|\w+_v|enable_if_t|decay_t|conditional_t|make_unique|(make_)?index_sequence)"']
        unless: '<libstdcxx-header>'
        weight: symptom

  - id: host-compiler-too-new
    when: nvcc or a framework refuses the compiler's version as too high
    advice: Use an older `gcc` or a newer `cuda`, or give nvcc alone an older GCC with the `nvcc_gcc` axis. `matrix plan` shows the pairs that work.
    leads_to: '<libstdcxx-header><error-at>'
    rules:
      - match: ['unsupported clang version|clang version must be less than']
        advice: Use an older `clang` or a newer `cuda`, or give nvcc a GCC with the `nvcc_gcc` axis. `matrix plan` shows the pairs that work.
      - match:
          - 'unsupported (GNU|gcc) version'
          - '(<compiler>) versions? (later|greater|newer|higher|above) (than )?[\d.]+ (are|is) not supported'
          - 'unsupported (clang|Microsoft Visual Studio|ICC|NVC\+\+|pgc\+\+) (version|configuration)'
          - 'is (greater than|equal to or greater than) the maximum required version'
          - 'version .* of the host compiler .* is not supported'
          - '(<compiler>)( version)?[ (]*[\d.]*\)? is too (new|recent)'
          - '(cuda|nvcc)[ \d.]* (is not compatible with|does not support|is incompatible with) (<compiler>)( versions?)? *(>|later|newer|above|\d)'
          - '(cuda|nvcc).* requires (<compiler>)( version)? *(<|[\d.]+ or (older|earlier|lower))'
          - 'STL1002: Unexpected compiler version'
          - 'No supported gcc/g\+\+ host compiler found'
          - '(cuda|nvcc)[ \d._]* (is not compatible with|does not support) .{0,30}(gcc|g\+\+|clang)( version)? *(>|\()'
          - '(cuda|nvcc).{0,40}(only supports|supports only|supports up to) (gcc|g\+\+|clang)'
          - '(<compiler>) (version )?[\d.]+ (and|or) (up|above|later|newer|higher) (are|is) (not |un)supported'
          - '(<compiler>)[ -]*(version )?[\d.]+ is (not supported|unsupported) by (cuda|nvcc)'
          - 'maximum (supported )?(<compiler>) version (supported )?(for|by) (cuda|nvcc)'

  - id: clang-cuda-mismatch
    when: Clang, as the CUDA compiler, does not know this toolkit, this arch or this C++ library
    advice: Use a newer `clang`, or an older `cuda` or `gcc`. `matrix plan` shows the combinations that work.
    rules:
      - match:
          - '__clang_cuda_\w+\.h<error-at>'
          - 'clang\S*: error: unsupported CUDA gpu architecture'
          - 'fatbinary fatal *: Unknown option "-image"'
          - 'math_functions\.hpp<error-at>: expected function body'
          - '<libstdcxx-header><error-at>: (__float128 is not supported on this target|use of undeclared identifier "noinline")'

  - id: api-removed
    when: a newer CUDA, cuDNN, C++ library or package has removed or moved what the code uses
    advice: Use what replaces it in this release, and test the version to keep the older ones too.
    rules:
      - match:
          - '"(struct |class )?cudaDeviceProp"\}? has no member (named )?"(clockRate|memoryClockRate|computeMode|deviceOverlap|kernelExecTimeoutEnabled|maxTexture1DLinear|cooperativeMultiDeviceLaunch|singleToDoublePrecisionPerfRatio)"'
          - '"?\b(texture|surface)"? is not a template|"(textureReference|cuda(Un)?[bB]ind(Texture|Surface)\w*|cudaThread(Synchronize|Exit)|cudaConfigureCall)" (is undefined|<undeclared>)'
          - '"(cudnnGetConvolution(Forward|Backward(Data|Filter))Algorithm|CUDNN_CONVOLUTION_(FWD|BWD_DATA|BWD_FILTER)_(PREFER_FASTEST|SPECIFY_WORKSPACE_LIMIT|NO_WORKSPACE)|cudnnConvolution\w+Preference_t|cudnnSetRNNDescriptor(_v[56])?|cudnnRNN(Forward(Training|Inference)|Backward(Data|Weights))(Ex)?|cudnnGetRNN(WorkspaceSize|ParamsSize|LinLayer\w+))" (is undefined|<undeclared>)'
          - '"cusparse[SDCZ](csrmv|csrmm2?|csr2csc|csrgemm2?\w*|gemmi|gtsv|csr2dense|dense2csr|csrsv2?_\w+|hybmv)" (is undefined|<undeclared>)|"(cusparse(HybMat|SolveAnalysisInfo)_t|csrsv2Info_t|CUSPARSE_(CSRMV|MV|MM)_ALG\w*)" (is undefined|<undeclared>)'
          - 'namespace "(thrust|cub)(::\w+)?" has no member "(identity|(unary|binary)_function|null_type|optional|Sum|Max|Min|Equality|\w+InputIterator|LaneId|IADD3|BFE|CTA_SYNC|FpLimits)"'
          - 'fatal error: (cub/iterator/\w+_iterator\.cuh|thrust/system/cuda/experimental/\S+|cuda_texture_types\.h|texture_fetch_functions\.h): '
          - 'too few arguments to function .*cuCtxCreate_v4|(convert from|could not convert .*) "int" to "cudaMemLocation"'
          - '__CUDACC_VER__ is no longer supported|class "__half" has no member "x"|member "__half::__x".* is inaccessible'
          - 'identifier "__(shfl(_up|_down|_xor)?|ballot|any|all)" is undefined|Instruction "(shfl|vote)" without "\.sync" is not supported'
      - match:
          - 'namespace "thrust(::\w+)?" has no member "(device|host|seq|(stable_)?sort\w*|unique\w*|remove\w*|reduce\w*|count\w*|tuple|pair|make_\w+|distance|sequence|transform\w*|(min|max)_element)"'
          - '"(std::)?u?int(8|16|32|64|ptr)_t" (<undeclared>|in namespace "std")'
          - '"numeric_limits" is not a member of "std"'
        advice: Include the header that declares it. Older releases of the library brought that in through their other headers.
      - match: ['CUDA_nppi(com)?_LIBRARY|(<unlinkable>)(nppi|nppicom|cublas_device)\b']
        near: 'NOTFOUND|cannot find'
      - match: ['Compatibility with CMake < [\d.]+ has been removed']
        advice: This CMake has dropped its oldest policies. Raise the version in `cmake_minimum_required`.

  - id: cuda-source-to-host-compiler
    when: CUDA source, built-ins or nvcc's flags reached the host compiler
    advice: Compile CUDA code with nvcc (name the file .cu, enable CMake's CUDA language, or pass `-x cu`), and keep nvcc's flags out of CFLAGS and CXXFLAGS. Where Clang compiles CUDA, keep them out of the CUDA flags too.
    rules:
      - match:
          - 'language (cuda|cu) not recognized|language not recognized: "cu'
          - '<unknown-flag> "*--?(gencode|generate-code|Xcompiler|Xptxas|Xcudafe|Xfatbin|ccbin|compiler-(options|bindir)|expt-|extended-lambda|use_fast_math|rdc|relocatable-device|arch[= ]sm_|gpu-architecture|lineinfo|maxrregcount|forward-unknown|cudart|default-stream|fmad|ptxas-options|dlink|nvcc_options|cuda-gpu-arch|cuda-path|diag.suppress|allow-unsupported|use-fast-math|compress-mode|threads"|Xnvlink|Xlinker=|code=|arch"|dc"|G"|ptx"|cubin"|fatbin"|Werror[= ]all-warnings|Wno-deprecated-gpu|ftz=|prec-(div|sqrt)|generate-line-info|device-(c|debug|link)|Xcicc|Xarchive|display.error.number|resource-usage|keep-dir|gpu-code|host-compilation|pre-include|restrict"|x cu)'
          - 'error: arch=compute_\w+,code=.*(no such file|linker input)'
          - '"<cuda-builtin>"? (<undeclared>)'
          - '(undeclared identifier|unknown type name|implicit declaration of function|C2065:|C3861:) "<cuda-builtin>"'
          - 'no arguments to "<cuda-builtin>" that depend on'
          - '\.cu: file (format )?not recognized'
          - 'unknown file type "\.cu"|unrecognized source file type "\S+\.cu"'
          - '(gcc|\+\+|cc)[\d.-]*: error: (sm|compute)_\d+: |Werror=(cross-execution-space-call|all-warnings)"?: no option'
          - 'static assertion failed: unimplemented for this system'
          - 'debug output level "(encode|enerate-code)'
          - '\bcc1(plus)?: error: .*(-gencode|arch=compute_)'
          - '(bad value|unknown value|invalid arch name) [("]*sm_\d+'
        unless: 'nvcc fatal|nvcc error'
      - match:
          - 'expected primary-expression before "[<>]" token'
          - 'error: expected expression'
          - 'C2059: syntax error ?: "<"'
        near: '<<<.*>>>'
        not_near: '<<<<<<<'
        within: 2
      - match: ['error: expected (constructor, destructor|"=", ",", ";"|initializer before|unqualified-id)']
        near: '(^|\s)(__global__|__device__|__host__) '
        within: 1
      - match: ['#error.*((must be|only be) compiled (with|by|using) (nvcc|a CUDA compiler)|requires (nvcc|a CUDA compiler)|__CUDACC__ macro)']
      - match: ['\.cu: linker input file unused']
        weight: warning
        leads_to: '\.o\b.*no such file|cannot find \S+\.o\b|undefined reference'
      # A launch, from a compiler that does not quote the source.
      - match: ['expected primary-expression before "<" token']
        near: '\.cuh?:\d+.*expected primary-expression before ">" token'
        within: 2

  - id: host-compiler-too-old
    when: the compiler's version is too low, an unknown `-std` value included
    advice: Use a newer `gcc`. If the project does not support this one, list it under `exclude`, or give it `expect_failure` in `overrides`.
    rules:
      - match:
          - '<unknown-flag> "?--?std=(c|gnu)(\+\+)?(0x|1[147xyz]|2[036abcxy])\b'
          - 'invalid value "(c|gnu)\+\+\w+" in "-std'
          - 'is less than the minimum required version'
          - '(<compiler>)( version)?[ (]*[\w.+ -]{0,24}\)? is too old'
          - 'too old version of (gcc|clang|msvc)'
          - '(gcc|g\+\+|clang|compiler)( version)?[ (]*[\d.]*\)? (seems|is|appears( to be)?) (outdated|out of date|too low|no longer supported)'
          - '(implicit declaration of function|隐式声明函数)\W{1,4}(_mm256_(set|loadu2)_m128|_mm512_loadu_epi|vld1q_\w+_x[234])|"_mm256_set_m128i?" <undeclared>'
          - 'bad value [("]*(znver\d|skylake|icelake|cascadelake|tigerlake|alderlake|sapphirerapids|haswell|broadwell|x86-64-v\d)'
          - '(requires?|needs?) (at least |a minimum of )(<compiler>)[ -]*(version )?v?\d'
          - '(requires?|needs?) (<compiler>)[ -]*(version )?(>=? ?\d|v?[\d.]+(\+| (or|and) (newer|later|higher|above|greater)))'
          - '(<compiler>)[ -]*(version )?(>=? ?[\d.]+|[\d.]+\+|[\d.]+ or (newer|later|higher|above|greater)) (is )?(required|needed)'
          - '(<compiler>) version must be (at least|greater|>=|[\d.]+ or)'
          - '(<compiler>) versions? (older|less|lower|earlier|below|before|prior) (than |to )?[\d.]+ (are|is) (not |un|no longer )supported'
          - 'compiler (does not|doesn.t) (fully )?support (the )?(-std=)?C\+\+ ?\d\d|has no C\+\+\d\d support'
          - 'compiler with support for C\+\+\d\d language features is required'
          - 'requires the language dialect "(CXX|C)\d+"'
          - 'compiler feature "cxx_\w+" is not known to CXX compiler'
          - '(must use|please use|upgrade to) (<compiler>)[ -]*(version )?(>=? ?\d|[\d.]+(\+| or (newer|later|higher|above)))'
          - '(<compiler>)( version)? (must be|should be) *(>=? ?\d|[\d.]+ or )'
          - 'minimum (required |supported )?(<compiler>) version|(<compiler>).{0,40} (minimum required|minimum supported) (version )?is'
          - 'C\+\+ ?\d\d (support is required|(or later )?(compatible|compliant|capable) compiler is required)'
          - '<unknown-flag> "?-(fstack-protector-strong|fstack-clash-protection|fno-plt|faligned-new|fconcepts|fcoroutines|ffile-prefix-map|fmacro-prefix-map|fcf-protection|Wdate-time|mavx(2|512\w+|vnni)|mamx-)'
        unless: 'cmake [\d.]+ or|rustc|cuda compiler|nvcc fatal'
      - match: ['fatal error: "?(filesystem|optional|variant|string_view|charconv|span|concepts|ranges|format|bit|compare|numbers|source_location|any|memory_resource|execution|version|expected)"?(: No such file| file not found)']
        advice: This GCC's C++ library predates that standard header. Use a newer `gcc`.
      - match: ['nvcc fatal *: Value "c\+\+\w+" is not defined for option "std"']
        advice: This nvcc does not know that C++ standard. Use a newer `cuda` (11 for C++17, 12 for C++20), or a lower standard.
      - match:
          - 'Your compiler \(\S+ [34]\.[\d.]+\) may be ABI-incompatible'
          - 'flag is not supported with the configured host compiler'
        weight: warning
        leads_to: '<error-at>|Segmentation fault'
      - match:
          - '(gcc|g\+\+|clang|compiler).{0,60}(too old|(must|should|needs to) be at least|or (newer|later|higher) (is|are) (required|needed))'
          - '(need|require[sd]?|install|use) .{0,30}(gcc|g\+\+|clang).{0,12}\d <or-newer>'
          - '(at least|insufficient) (gcc|g\+\+|clang)[ -]*(version|v?\d)'
          - 'requires? (a )?C\+\+ ?\d\d.{0,20} compiler'
        weight: symptom
        near: '<failing>'
        within: 3
        unless: 'cmake [\d.]+ or|rustc|cuda compiler|nvcc'

  - id: host-compiler-incomplete
    when: "`cc1plus`, `as` or `ld` cannot be run"
    advice: The compiler cannot run one of its own programs. Install g++ and binutils of the same version as gcc, and keep PATH when the build clears its environment.
    leads_to: 'cannot create executables'
    rules:
      - match:
          - '(error trying to exec|cannot execute|cannot exec) "(\S*[/-])?(cc1|cc1plus|cc1obj|lto1|collect2|as|ld|nm)"|(cc1|cc1plus|\bas|\bld)"(: |：)?(execvp?|posix_spawnp?)'
          - '(collect2|gcc|g\+\+)(\.exe)?: ((fatal )?error: )?cannot find "(\S*-)?ld"'
          - 'unable to execute command: Executable "(ld|as)[\w.]*" doesn.t exist'
          - '(^|[\s/-]|")(cc1plus|cc1|as|ld)"?: (command not found|not found|No such file or directory)'
          - 'installation problem, cannot exec'
          - 'linker "(ld|lld|ld\.\w+)" not found|invalid linker name in argument'
          - 'liblto_plugin\.so not found'
          - 'cross-compiler package contains no program'
      - match:
          - '(^|[\s/]|"|gnu-)(gcc|g\+\+|c\+\+|cc)(-[\d.]+)?"?( failed)?: (command not found|not found|No such file or directory)'
          - 'Cannot find compiler "cl\.exe" in PATH'
          - 'Failed to preprocess host compiler properties'
          - 'linker "cc" not found'
          - '"which", "(g\+\+|c\+\+|gcc)"\]"? returned non-zero|no acceptable C(\+\+)? compiler found'
          - 'No CMAKE_CXX_COMPILER could be found'
        weight: symptom
        advice: The host compiler itself cannot be run. Use $CC and $CXX, and keep PATH when the build clears its environment.

  - id: arch-unsupported
    when: the toolkit does not know the arch
    advice: Take the archs from $CUDAARCHS or $TORCH_CUDA_ARCH_LIST instead of fixing them in the project. CUDA 12 dropped sm_35, and CUDA 13 everything below sm_75.
    rules:
      - match:
          - '(Unsupported|unrecognized|invalid) (gpu|cuda( gpu)?) arch'
          - 'Value "(sm|compute|lto)_\w*" is not defined for option'
          - 'is not defined for option "(gpu-architecture|gpu-name|gpu-code|arch)"'
          - 'Unsupported (gpu code|target|compute capability) "?(sm|compute)_'
          - 'nvcc cannot target gpu arch|(nvcc|toolkit|CUDA [\d.]+) (does not|doesn.t|no longer) supports? (the )?(requested )?(gpu |cuda )?(arch|sm_|compute[ _])'
          - 'Unknown CUDA arch'
          - 'invalid value for --gpu-architecture'
          - 'Unknown arch(itecture)? (name )?"?(sm|compute)_'
          - 'Unsupported \.target "?sm_'
          - 'does not support \.target sm_'
          - '"sm_\w+" is not a recognized processor'
          - 'GPU arch sm_\w+ is supported by CUDA versions between'
          - 'SM version specified by \.target is higher than default SM version'
          - 'ptxas (too old|does not support) .*(CC|compute|sm_)'
          - 'libnvvm : error: -arch=compute_\w+ is an unsupported option'
          - 'CUDA [\d.]+\+?( <or-newer>)? is required (for|to \w+ for) (GPUs with )?(compute capability|sm_)'
          - '(sm_\w+|compute_\w+|compute capability [\d.]+|architecture "?\w+"?) (is )?(not|no longer) supported (by|in|with) (this |the |your )?(installed |current )?(version of )?(cuda|nvcc|nvrtc|toolkit|ptxas)'
          - '(sm_?\w+|compute capability [\d.]+) requires (CUDA|nvcc) '
        unless: '"(compute|sm)_"'
      - match: ['NVRTC_ERROR_INVALID_OPTION']
        weight: symptom

  - id: arch-too-low
    when: the code needs a newer arch (half precision, double `atomicAdd`, a `.target` demand)
    advice: Raise the lowest of `archs`, or guard the code with `__CUDA_ARCH__`. Half precision needs sm_53, double atomicAdd sm_60, and bfloat16 sm_80.
    rules:
      - match:
          - 'requires \.target sm_'
          - 'not supported on \.target "?sm_'
          - '(only supported|supported only|only available|only allowed) (for|on|with) (the )?(sm_\d+|compute_\d+)'
          - '(atomics|primitives) are only supported for sm_'
          - '(requires?|needs?) (at least |a minimum )?(sm_|compute_|compute capability (of )?(>=? ?)?)[\d.]+\+?.{0,8} or (higher|above|newer|later|greater)'
          - '#error.*(requires?|needs?|minimum|at least).*(compute capability|sm_\d|__CUDA_ARCH__)'
          - 'identifier "<newer-intrinsic>" is undefined'
          - '(use of undeclared identifier|no matching function for call to) "(__h(add|mul|fma|sub)2?|__dp4a)"'
          - '#error.*(only supported|not supported|unsupported).*(sm_?\d\d|compute capabilit|architectures? (<|below|older|prior))'
          - 'static.assert.*(__CUDA_ARCH__|compute capability|requires sm_?\d\d)'
        unless: 'without "\.sync"'
      - match: ['no instance of overloaded function "atomic(Add|CAS)" matches']
        not_near: 'argument types are: \((const |volatile )?(u?int\w*|long|unsigned (long|int|char) \*|signed|size_t|short|char|bool|float[ ,]|[\w:]*complex|double,|c10::|at::)'
        within: 2
      - match:
          - 'more than one conversion function from "(const )?(__|__nv_|nv_)?(half|bfloat16)" to a built-in type'
          - 'operand types are: (const )?(__|__nv_|nv_)?(half|bfloat16)2? \S+ (const )?(__|__nv_|nv_)?(half|bfloat16)2?\b'
        not_near: '__CUDA_NO_HALF|c10::|at::'
        within: 60
      - match: ['name followed by "::" must be a class or namespace name', 'name must be a namespace name', 'namespace "nvcuda(::wmma)?" has no member']
        near: '\bwmma\b|nvcuda'
        within: 1
      # The same demand, made at run time.
      - match:
          - '(only supports?|requires?|needs?) .{0,20}\b(Pascal|Volta|Turing|Ampere|Ada|Hopper|Blackwell)\b.{0,30}<or-newer>'
          - '(compute|cuda) capability.{0,30}(<or-newer>|\d\+).{0,6} (is )?(required|needed)'
          - '(only supported|only available|only supports?|requires?) .{0,50}capability (of )?(at least|>|greater|higher|[\d.]+ <or-newer>)'
          - '(compute|cuda) capability.{0,30} (is )?too (low|old)|Minimum capability: \d+\. Current'
        weight: symptom

  - id: libc-headers-clash
    when: the error is in, or against, a glibc header
    advice: This CUDA or GCC cannot read this OS's libc headers. Use an older `os` or a newer `cuda`.
    rules:
      - match: ['exception specification is incompatible with that of previous function "(cospi|sinpi|rsqrt)f?"']
        advice: glibc 2.41 declares sinpi and cospi, and 2.42 rsqrt, differently from CUDA's headers. Use CUDA 13.0 (13.2 for glibc 2.42) or newer, or an older `os`.
      - match: ['string3?\.h.*"memcpy" was not declared']
        advice: CUDA 7.5 clashes with the string.h of glibc 2.23. Pass -D_FORCE_INLINES to nvcc, or use CUDA 8.0 or newer.
      - match:
          - '(<libc-header>)<error-at>'
          - 'identifier "(_Float(32|64|128)x?|__float128|__(SV)?(Float|Bool)\w+_t)" is undefined'
          - 'attribute "__malloc__" does not take arguments'
          - 'error.*declared at line \d+ of \S*(<libc-header>)'
          - 'math_functions\.h(pp)?<error-at>.*(exception specifi|different exception)'
        unless: '<absent>|<libstdcxx-header><error-at>|declared with attribute|\[-Werror|call to "__'
      - match: ['error: .*(different exception specifi|exception specification|conflicts with|conflicting (declaration|types)|ambiguating new)']
        near: '(<libc-header>):\d+(:\d+)?: note'
        within: 6
      - match: ['<libstdcxx-header><error-at>: .*"(::)?(timespec_get|at_quick_exit|quick_exit|aligned_alloc|pthread_\w+_clock\w+|gets)"']

  - id: libstdcxx-headers-clash
    when: nvcc cannot parse the C++ library's headers
    advice: This nvcc cannot parse this GCC's own headers. Use an older `gcc` or a newer `cuda`, or give nvcc alone an older GCC with the `nvcc_gcc` axis.
    rules:
      - match: ['parameter packs not expanded with']
        near: 'std_function\.h|<libstdcxx-header><error-at>'
        within: 0
        advice: nvcc before 11.6.2 cannot parse the <functional> of GCC 11.2 and newer. Use a newer `cuda`, or 10 on the `gcc` or `nvcc_gcc` axis.
      - match: ['<libstdcxx-header><error-at>: (identifier "|space required between|member .* is not a type name|mismatched argument pack|macro "__has_|type name is not allowed|expected an? |"_\w+" is not a function or static|user-defined literal operator not found|namespace "std" has no member|the global scope has no|"constexpr" is not valid|invalid (type|combination)|argument list for class template|inline specifier allowed|an explicit template argument list is not allowed|attribute|this declaration has no|a constexpr|qualified name is not allowed|function call is not allowed|unrecognized token|invalid narrowing|pack expansion does not|pack "\w+" does not have|template parameter "|__\w+ is not a template)']
      - match: ['amx\w+intrin\.h<error-at>']
        advice: This nvcc does not know this GCC's AMX built-ins. Keep <immintrin.h> out of .cu files, or use a newer `cuda`, or 10 on the `gcc` or `nvcc_gcc` axis.
      - match:
          - '<libstdcxx-header>/chrono:\d+:\d+: internal compiler error'
          - 'lib(64)?/gcc/\S+/include/(stddef|arm_neon|arm_sve|\w+intrin)\.h\(\d+\): error'
          - 'intrin\.h<error-at>: (identifier "__builtin_ia32|argument of type|identifier "(__bf16|_Float16))'
          - 'basic_string\.(tcc|h)<error-at>: cannot call member function .*_M_set_sharable'
      - match: ['<libstdcxx-header><error-at>']
        weight: symptom
        near: '<nvcc-voice>'
        unless: '<absent>|macro "\w+" (requires|passed)|static.assert|no match|deleted function|incomplete type|no instance of|no operator|no suitable|cannot be referenced|\[-Werror|has no member|is private|inaccessible|cannot convert|invalid conversion|calling a __|#error|use of|no type named|invalid (use|operands|application)|forming|discards|ambiguous|is not a member|not allowed in device|more than one'
        not_near: '\.(cu|cuh|cpp|cc)<error-at>'
        within: 30
      # CUDA 9 against the <tuple> of GCC 6, and the like.
      - match: ['<libstdcxx-header>/tuple<error-at>: (wrong number of template arguments|body of constexpr function|mismatched argument pack|calling a __host__ function\("std::_Tuple_impl)']

  - id: cudnn-version-mismatch
    when: compiled against one cuDNN, loaded another
    advice: Run with the cuDNN that the build used, or put the framework's version on the `cudnn` axis. Look for a second copy on LD_LIBRARY_PATH or among the `pip` packages.
    leads_to: 'cudnn|DNN library|convolution algorithm'
    rules:
      - match:
          - 'Loaded runtime CuDNN library'
          - 'cuDNN (library )?version (incompatib|mismatch)'
          - 'CUDNN_STATUS_(SUBLIBRARY_)?VERSION_MISMATCH'
          - '(compiled|built|linked) (against|with) cuDNN.* but '
          - 'cudnn.*(compiled|built) (against|with).*(but|while|however).*(runtime|linked|loaded|running|found)'
          - '(incompatible|mismatched|mismatch(ing)? (between|in)) (\w+ ){0,2}cudnn'
          - 'cudnn.{0,60}version.{0,60}(does not match|doesn.t match|mismatch)'
          - 'libcudnn\w*\.so[\d.]*: undefined symbol'
          - 'version "?libcudnn\w*\.so[\d.]*"? not (found|defined)'
          - 'undefined symbol: .*version libcudnn'
          - 'Found cuDNN version [\d.]+, but'
          - 'cuDNN.{0,80}(built|compiled) against'
          - 'cudnn.{0,40}(header|\.h\b).{0,60}(library|runtime).{0,40}(not match|mismatch)'
          - '(mixed|inconsistent|conflicting) (dnn|cudnn) version'
          - '(linked|compiled|built) (against|with) cuDNN.{0,30}(loaded|running|runtime)'
          - 'installed Paddle is compiled with CUDNN'
          - 'cudnn.{0,20}mismatch: linked|bindings are for .{0,60}loaded CuDNN|undefined reference to .*@+libcudnn'
      - match: ['undefined symbol: cudnn\w+']
        weight: symptom
      - match:
          - 'cudnn.{0,80}version.{0,80}(<disagree>|too old|too low)'
          - '(<disagree>).{0,40}(cudnn.{0,20}version|version.{0,20}cudnn)'
          - 'cudnn v?[\d.]+.{0,40}(<disagree>|too old)'
        weight: symptom
        near: '<failing>'
        within: 3

  - id: cudnn-not-found
    when: any cuDNN file is missing, at any stage
    advice: The `cudnn` axis has to give the major version that the project needs. If it does, make the build look in $CUDNN_PATH, and keep LD_LIBRARY_PATH for the tests.
    leads_to: 'cudnn.*(<absent>|required|<undeclared>|undefined|NOTFOUND)|(<undefined>|without|requires?|needs?|install|download) "?cudnn|DNN library|convolution algorithm'
    rules:
      - match:
          - '<cudnn-file>"?(:|：)? ?(<no-file>|cannot open shared object|无法打开共享)'
          - '(<unlinkable>)cudnn'
          - '(<unfound>|<unloadable>|cannot open (include|source|input) file|No such file or directory|No rule to make target)[: ]+((any|the|a|dynamic|shared|cuda|library|module|symbol|file|header|required|dependency|DSO|valid|suitable|local|NVIDIA|version of):? )*"?((\S*[/\\])?<cudnn-file>|(lib)?cudnn\b($|[^./]|\.( |$)))'
          - '(Unable to load any of|Could not locate) \{?(lib)?cudnn'
          - '(<cudnn-file>|\bcudnn)( (library|libraries|headers?|files?|include|installation|path|dir\w*|v?[\d.]+|or greater))*"?:? +(is |was |were |are )?(not found|not installed|missing|cannot be found|could not be found)'
          - 'libcudnn[\w.]*"?( =>|,.*,)? (not found|does not exist|cannot be found)'
          - 'CUDNN_\w+-NOTFOUND|missing:.* CUDNN_\w+'
          - 'package configuration file provided by "cudnn'
          - 'cudnn(_version)?\.h"? cannot be read'
          - 'Invalid path to cuDNN'
          - 'fatal error: \S*<cudnn-file><cut-short>'
          - 'CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED'
          - 'Cannot load symbol cudnn'
          - 'make sure <cudnn-file> is in your library path'
          - '(dynamic library|dependent library) \(?"?<cudnn-file>.*(not configured correctly|missing)'
          - 'Cannot load cudnn shared library|cuDNN is not enabled'
          - 'CUDNN_(ROOT|HOME|PATH|DIR|INCLUDE|LIB)\w*"? (is )?not (set|found|defined)'
          - 'No library found under: \S*cudnn|None of the libraries match their SONAME: \S*cudnn'
          - '(library|dependency|header) "cudnn(\.h)?" not found'
          - '(Could not find|error loading) (module )?".*cudnn\w*\.dll'
        # cuDNN is there, and something that it needs is not.
        unless: '(Error|dlerror): lib(cublas|cuda|nvrtc|z\.)\S*: cannot open|cudnn (\w+ )?(algorithm|engine|kernel|plan|handle)'
      - match: ['set to NOTFOUND']
        near: '(^|\s)(CUDA_)?CUDNN_\w+( \(ADVANCED\))?\s*$'
      - match:
          - '\b(lib)?cudnn\b.{0,40}<lacking>'
          - '(<unfound>) .{0,30}\b(lib)?cudnn\b[^/]'
          - 'please (install|download) (the )?cudnn|no (lib)?cudnn\S* (\w+ )?found'
        weight: symptom
        near: '<failing>'
        within: 3
        unless: 'algorithm|engine|kernel|\bplan|handle|attribute|symbol|module named|cudnn/|cudnn\.(py|cc|cpp|cu)|cannot open shared'

  - id: cuda-version-mismatch
    when: a framework built for another CUDA, or nvcc, ptxas and headers from different toolkits
    advice: Use one CUDA throughout. Install the framework's build for this cell's CUDA (`pip_index` can name ${MATRIX_CUDA/./}), and look for a second toolkit on PATH or among the `pip` packages.
    rules:
      - match:
          - 'detected CUDA version .* mismatches'
          - 'compiled with different( CUDA| ?$)'
          - 'version of Cuda that does not match'
          - 'CUDA version .{0,60}(does not match|doesn.t match|is different from|differs from)'
          - '(cuda|nvcc|toolkit) (runtime |toolkit )?versions? mismatch|mismatch(ed|ing)? (in |between |of )?(the )?(cuda|nvcc) versions?'
          - 'CUDA compiler and CUDA toolkit headers are incompatible'
          - 'FindCUDA says CUDA version is'
          - 'has CUDA (major )?version[ =]*[\d.]+ (and|but|while) \S+ has CUDA'
          - 'Found two conflicting CUDA (installs|versions)'
          - 'Unsupported \.version [\d.]+; current version'
          - 'Input file .* (newer than toolkit|ABI version .* is incompatible)'
          - 'nvcc.{0,40}version.{0,60}(does not match|doesn.t match)'
          - 'undefined symbol: __?nvJitLink\w+'
          - 'macro "__cudaLaunch" (passed|requires)'
          - 'undefined reference to .*@+lib(cudart|cublas|cublasLt|nvJitLink|cusparse|nvrtc)\.so'
          - 'lib(cublas|cusparse|cusolver|cufft)\w*\.so[\d.]*: undefined symbol: _*(cublasLt|cusparse|nv)'
          - 'undefined symbol: (__cuda(Pop|Push)CallConfiguration|__cudaRegisterFatBinaryEnd|cudaSetupArgument|cudaGetDeviceProperties_v2)'
          - '(invalid|unknown) option\W+(orig_src_(file|path)_name|static-host-stub)|version of CUB in your include path is not compatible'
          - 'Outdated (cuda|cublas|cufft|cusolver|cusparse|cupti) installation'
          - 'fatbinary fatal *: Unknown option|undefined symbol: __fatbinwrap_\w*cuda_device_runtime'
          - '(installed|found|detected) CUDA .{0,30}(is )?(incompatible|not compatible) with .{0,40}(torch|built|compiled)'
          - '(nvcc|ptxas|nvlink).{0,40}(from|belong to) different (cuda )?(toolkits|versions)'
          - '(symbol|undefined).*version lib(cudart|cublas|cublasLt|nvJitLink|cusparse|cupti|nvrtc)\.so'
          - 'version "lib(cudart|cublas|cublasLt|nvJitLink|cusparse|cufft|curand|cusolver|nvrtc)\.so[\d.]*" not found'
          - 'was built against version \d+, which is newer'
          - '(built|compiled) (with|for|against) CUDA[ =]*[\d.]+.{0,40}\b(but|while|whereas)\b.*CUDA'
          - 'Found unsuitable version "[\d.]+", but required is exact version'
        unless: 'minor version mismatch|APIs are compatible|Could NOT find ([^C]|C[^U])|reference to symbol'
      # The toolkit's own headers are sound, unless they meet those of another.
      - match: ['include/(crt/)?(cuda_runtime_api|cuda_(fp|bf)16|surface_functions|driver_types|sm_\d+_\w+)\.h(pp)?<error-at>: (expected|type name is not)']
        weight: symptom
      # Where the runtime's oldest functions are missing too, the whole library is.
      - match: ['undefined reference to "(__cuda(Pop|Push)CallConfiguration|__cudaRegisterFatBinaryEnd|cudaGetDeviceProperties_v2)']
        weight: symptom
        not_near: 'undefined reference to "(cudaMalloc|cudaFree|cudaMemcpy|cudaLaunchKernel|__cudaRegisterF(atBinary|unction))"'
        within: 30
      - match:
          - '\b(cuda|nvcc|nvrtc)\b.{0,30}version.{0,80}<disagree>'
          - '(<disagree>)\w* (\w+ ){0,2}(cuda|nvcc) (\w+ )?versions?'
          - 'different (cuda|nvcc) (\w+ )?versions?|different versions? of (cuda|nvcc)'
        weight: symptom
        near: '<failing>'
        within: 3
        unless: 'minor version mismatch|APIs are compatible|driver|gcc|\b(may|might|could|if|possibly)\b'

  - id: toolkit-not-found
    when: no nvcc, no `CUDA_HOME`, or no core CUDA header
    advice: Make the build look in $CUDA_HOME (/usr/local/cuda in every cell), with its bin folder on PATH and its include folder among the compiler's.
    leads_to: '\b(cuda|nvcc)\b.{0,30}(<absent>|required|NOTFOUND)|requires? (cuda|nvcc)|Unknown CMake command "cuda_|bare_metal_version'
    rules:
      # FindCUDA prints this whether or not CUDA is required.
      - match: ['CUDA_TOOLKIT_ROOT_DIR not found or specified']
        weight: warning
      - match:
          - '\bnvcc(\.exe)?"?( failed)?(:|：)? ?(command )?(was |is |binary |executable |compiler )*(not found|<no-file>|未找到命令|命令未找到|commande introuvable|not recognized|could not be (found|located)|not in (your )?.?PATH|cannot be found|does not exist)'
          - '(No such file or directory|command not found|failed to find tool\.? Is|failed to find tool):? "?(\S*[/\\]|/.*/)?nvcc\b'
          - '(<unfound>)( (the|a|any|an|valid|compiler|program|executable|path to))* "?(\S*[/\\])?nvcc'
          - '\bno (\w+ )?nvcc (found|in|compiler|executable)|which: no nvcc'
          - '(^|[^\w/.-]|include/)<cuda-header>"?(:|：)? ?(<no-file>|not found)'
          - '\b(cicc|ptxas|cudafe\+\+|fatbinary|nvlink): (command )?not found'
          - 'package configuration file provided by "CUDA"'
          - 'CUDA (compiler|toolkit).{0,60} (was|were) not found'
          - '(cannot|could not) open (include|source) file:? "?(\S*include/)?<cuda-header>'
          - '(<unfound>)( any)? "?(\S*include/)?<cuda-header>'
          - 'fatal error: (\S*include/)?<cuda-header><cut-short>'
          - '(CUDA_HOME|CUDA_PATH|CUDA_ROOT|CUDA_TOOLKIT_ROOT_DIR|CUDAToolkit_ROOT)"?( env\w*)?( var\w*)? (is |was )?(not (set|found|defined|specified)|does not exist|unset|undefined|must be)'
          - 'Specify CUDA_TOOLKIT_ROOT_DIR|please set CUDAToolkit_ROOT'
          - 'CUDA \w+ path could not be located|Invalid path to CUDA|libNVVM cannot be found'
          - 'No CMAKE_CUDA_COMPILER could be found|CMAKE_CUDA_COMPILER-NOTFOUND|No CUDA toolset found'
          - 'Could not find compiler set in environment variable CUDACXX'
          - 'cannot find libdevice|libdevice not found|Can.t find libdevice'
        unless: 'unsuitable version'
      - match: ['is not a full path (to an existing compiler|and was not found in the PATH)']
        near: 'The CMAKE_CUDA_COMPILER:'
      - match: ['set to NOTFOUND']
        near: '(^|\s)(CUDA_TOOLKIT_INCLUDE|CUDA_CUDART_LIBRARY)( \(ADVANCED\))?\s*$'
      - match:
          - 'CMAKE_CUDA_COMPILER not set, after EnableLanguage'
          - '\bCUDA (toolkit |compiler )?(is )?required (to|for) (build|compil)'
          - 'Unknown compiler\(s\): .*nvcc'
          - '\bcuda[_-](sdk|nvcc|toolkit) (requested,? but )?not found|failed checking for nvcc|"which", "nvcc"\]"? returned non-zero'
          - '(dependency|package) "cuda(toolkit)?".{0,20} not found|name "bare_metal_version" is not defined'
          - '(<unfound>) (a suitable version of |the )?"?ptxas|(<unfound>) (\w+ ){0,2}CUDA[ -]?(\d[\d.]* )?(toolkit|sdk|installation)'
          - '(<unfound>)( (the|a|any|an|valid|your|local|suitable))* (CUDA ?Toolkit|CUDA (install|compiler|path|root|home|sdk|director|header|librar|include)|CUDA[.!,]|CUDA$|CUDA \(missing|CUDA on )'
          - '\bCUDA ?(Toolkit|installation|compiler|SDK|path|headers?|root)? (was |is |were |could |can)?not (be )?(found|located)'
          - '\bno CUDA (toolkit|installation|compiler) (was )?(found|detected)'
          - '(failed to (execute|run|spawn)|unable to (execute|run)) (command )?"nvcc( -V| --version)?"|"nvcc --version" failed|nvcc failed to start'
        unless: 'unsuitable version|libcuda\.so'
        weight: symptom
      - match:
          - '\b(nvcc|cuda (toolkit|sdk|installation|compiler|root|home|path|directory))\b[^/:]{0,40}<lacking>'
          - '(please|must|need to) (set|specify|define) (the )?(environment variable )?\W?(CUDA_?(HOME|PATH|ROOT|DIR)|CUDACXX)'
        weight: symptom
        near: '<failing>'
        within: 3
        unless: 'unsuitable version|nvcc (fatal|warning|error)|\b(may|might|if)\b'
      - match: ['unsupported operand type\(s\) for \+: "NoneType" and "str"']
        weight: symptom
        near: '/bin/nvcc'
        within: 2

  - id: framework-mismatch
    when: the code or an extension was made for another PyTorch, TensorFlow, JAX or NumPy
    advice: Build and run with one release of the framework, and one that the code supports. Without `--no-build-isolation`, pip builds against a release of its own choice.
    leads_to: 'ImportError|NotImplementedError|RuntimeError|AttributeError'
    rules:
      - match:
          - 'undefined symbol: _Z(N|NK|TIN|TVN|TSN)?(2at|3c10|5torch|6caffe2|10tensorflow|3tsl|3xla|6paddle|3phi)'
          - 'undefined symbol: (_Z\d+)?(THP|THC|TH[A-Z]\w+Tensor)|undefined symbol: _Z\w*(N2at6Tensor|N3c10)'
          - '(THC/\w+\.(h|cuh)|TH/TH\w*\.h|(torch/csrc|ATen/(cuda|native|ops))/\S+\.(h|cuh))"?: (<no-file>)'
          - '"(AT_CHECK|AT_ASSERTM|THC\w+|THArgCheck)"( is undefined| <undeclared>)'
          - 'lib(torch_(cuda_cu|cuda_cpp|hip)|c10_hip)\.so: cannot open shared object'
          - 'torch\.utils\.ffi is deprecated|(cannot convert|no suitable conversion function from) "(const )?at::DeprecatedTypeProperties"'
          - '(namespace|class) "(at|c10|torch)(::\w+)*" has no member|is not a member of "(at|c10|torch)(::\w+)*"|"(class |struct |const class )?(at|c10|torch)::[\w:]+"\}? has no member named'
          - 'module "(torch|tensorflow|jax|jaxlib|numpy)(\.[\w.]+)?" has no attribute|cannot import name "\w+" from "(torch|tensorflow|jax|jaxlib|numpy)\b'
          - 'No module named "?(torch|torchvision|tensorflow|jax|numpy)\.\w'
          - 'compiled using NumPy 1\.x cannot be run|numpy\.\w+ size changed|compiled against (API|ABI) version|numpy\.core\.multiarray failed to import'
          - '"(np|numpy)\.\w+" was removed in the NumPy|operator \w+::\w+ does not exist|Couldn.t load custom C\+\+ ops'
          - 'jaxlib (is )?version [\d.]+.{0,60}(incompatible|requires)|(requires?|needs?) (py)?torch ?(version )?(>=? ?[\d.]+|[\d.]+ <or-newer>), but'
          - '(Py)?Torch ?(version )?(>=? ?[\d.]+|[\d.]+ <or-newer>) is required|requires? (Py)?Torch [\d.]+ <or-newer>'
        unless: 'partially initialized|_cuda_\w+"|St7__cxx11|B5cxx11|(?-i:_Z\w*[KRPE_]Ss)'
      - match: ['<error-at>: (no matching function for call|too (few|many) arguments|invalid initialization|cannot convert).*\b(at|c10|torch|tensorflow)::']
        weight: symptom
      - match: ['xFormers can.t load C\+\+/CUDA extensions']
        weight: warning

  - id: libstdcxx-too-old
    when: a `GLIBCXX_` or `CXXABI_` version is not found
    advice: The file needs the C++ library of a newer GCC than the one loaded. Use an older `gcc` or a newer `os`, link with -static-libstdc++, or put the newer libstdc++ first on the library path.
    leads_to: 'ImportError|<unloadable>'
    rules:
      - match:
          - '(GLIBCXX|CXXABI)_[\w.]+"? (not found|not defined)'
          - 'undefined reference to .*@+(GLIBCXX_3\.4|CXXABI_1\.3)\.\d'
          - 'undefined symbol: .*version (GLIBCXX|CXXABI)_'
          - '<undefined>:? "?(_ZSt28|std::)__throw_bad_array_new_length|undefined symbol: _ZNSt15__exception_ptr13exception_ptr(9_M_addref|10_M_release)'
          - 'undefined symbol: _Z(T[TVI])?NK?St(7__cxx11\d+basic_|10filesystem|3pmr|\d+(thread|runtime_error|condition_variable|basic_ios))'
          - '(requires|needs|nothing provides):? libstdc\+\+\.so\.6\((GLIBCXX|CXXABI)'
        unless: 'reference to symbol'

  - id: glibc-too-old
    when: a `GLIBC_` version is not found
    advice: The file was built on a newer OS than this one. Build on the oldest `os` that has to run it, and check prebuilt downloads with `matrix inspect`.
    leads_to: 'ImportError|<unloadable>'
    rules:
      - match:
          - 'GLIBC_[\w.]+"? (not found|not defined)|\.so[\d.]*: version "GLIBC_[\d.]*"?( not)? *$'
          - 'undefined reference to .*@+GLIBC_2\.\d\d'
          - 'undefined symbol: .*version GLIBC_\d'
          - '(requires|needs|nothing provides):? (lib[cm]\.so\.6\(GLIBC_|__glibc >=)'
          - '<undefined>:? "?__(isoc23_\w+|libc_single_threaded)'
          - 'glibc( version)?[ (\d.)]* is too old|(requires?|needs?) glibc (version )?(>=? ?)?2\.\d'
        unless: 'reference to symbol'

  - id: cxx-abi-mismatch
    when: a library has the missing function for the other C++11 string ABI
    advice: Compile everything with the -D_GLIBCXX_USE_CXX11_ABI value of the prebuilt library. `matrix inspect` shows which ABI a file uses.
    rules:
      # A string in a symbol shows nothing by itself. The old ABI must be asked for, so that does,
      # unless symbols without strings are missing too.
      - match: ['(<undefined>):? "?_Z\w*(?-i:[KRPE]Ss|Ss\b)', '(<undefined>).*[(, ]std::(string\b|basic_string<)']
        weight: symptom
        unless: 'cxx11'
        not_near: 'undefined reference to "[\w:~]+(\((int|float|double|bool|void|char const\*|, )*\))?( const)?"'
      # Frameworks come in builds for either ABI.
      - match:
          - '(<undefined>):? "?_Z(NK?)?(2at|3c10|5torch|6caffe2|10tensorflow|3tsl)\w*(St7__cxx11|B5cxx11|(?-i:[KRPE_]Ss))'
          - '(<undefined>) "(at|c10|torch|tensorflow)::.*std::__cxx11::'
        not_near: 'undefined reference to "(at|c10|torch|tensorflow)::[\w:~]+(\((int|float|double|bool|void|char const\*|, )*\))?( const)?"'
      # These return a string, which the old ABI leaves out of a name.
      - match:
          - '(<undefined>).*CheckOpMessageBuilder::NewString'
          - '(<undefined>):? "?_Z\w*(\d(New|To|Debug|ShortDebug|SerializeAs|InitializationError)StringEv|\dStrCatE|\dGetTypeNameEv|\ddemangleEPKc)'
        weight: symptom
        not_near: 'LogMessage::'

  - id: linker-too-old
    when: binutils cannot read a newer object or library
    advice: Use the binutils that came with the compiler ($CC finds them), not the OS's own, or a newer `os`.
    leads_to: 'ld returned|cannot create executables'
    rules:
      - match:
          - '(unrecognized|unsupported|unknown|invalid) reloc(ation)?( type)? \(?(0x[\da-f]+|\d+)'
          - 'unable to initialize decompress status for section'
          - 'unknown type \[0x13\] section'
          - 'unresolvable R_X86_64_NONE relocation|invalid string offset \d+ >= \d+ for section'
          - 'compiler_compat/ld: .*file format not recognized'
          - 'section .* compressed with unsupported|unsupported compression type'
          - '\bas: unrecognized option "--(gdwarf|compress-debug|64)'
          - '\bld[\w.]*: unrecognized option "--?(push-state|no-pie|plugin|dependency-file|compress-debug)'
          - 'Error: no such instruction: "(v|shl|shr|sar|endbr|tile|k|ldtile|xtest)'
          - 'Error: unknown (pseudo-op: "\.(base64|cfi_|loc_)|\.loc sub-directive)'
          - 'ld.*was not configured to use sysroots'
          - 'Error: unsupported instruction "v'
          - 'Error: file number less than one'
          - 'Error: expecting string instruction after'
          - '\b(binutils|assembler|linker|ld)( version)?[ (\d.)]* is too old'
          - '(requires?|needs?) binutils (version )?(>=? ?)?\d'
      - match: ['dwarf error: (found dwarf version|invalid or unhandled FORM)', '(unsupported|corrupt) GNU_PROPERTY_TYPE']
        weight: warning
      - match:
          - 'BFD .{0,30}\b2\.[12]\d\b.{0,50}(internal error|assertion fail)'
          - ':\d+: Error: (no such instruction|unknown (pseudo-op|architectural extension|or missing system register)|junk at end of line|bad register name "%[yz]mm|(suffix or operands invalid|operand (size|type) mismatch) for "v)'
          - 'Error: unknown architectural extension|\bas: unrecognized option|Fatal error: invalid -march= option'
        weight: symptom

  - id: python-mismatch
    when: the wrong interpreter, no `Python.h`, or an extension for another version
    advice: The `python` axis has to give a version that the project supports. If it does, let the build take `python3` from PATH.
    rules:
      - match:
          - '(?-i:\b(Python|pyconfig|longintrepr|patchlevel))\.h"?(:|：)? ?(<no-file>|not found)'
          - 'cannot open (include|source) file:? "(Python|pyconfig)\.h'
          - 'Python version mismatch|module was compiled for Python'
          - '(undefined symbol|Symbol not found): _*(?-i:Py[A-Z_])\w+'
          - 'Module use of python\d+\.dll conflicts'
          - 'requires a different Python|requires Python "?[<>=~].*but the running'
          - 'Could NOT find Python(Libs|Interp|[23])?\b'
          - 'No module named "?(argparse|distutils|imp|__builtin__|builtins|ConfigParser|StringIO|cPickle|urllib2|pathlib|typing|dataclasses|tomllib|importlib\.metadata|encodings)\b'
          - 'env: "?python[\d.]*"?: No such file|\bpython[\d.]*(-config)?: ((command )?not found|bad interpreter)'
          - 'Missing parentheses in call to "print'
          - 'bad magic number in'
          - 'dynamic module does not define (module export|init) function'
          - 'python[ \d.]* (is|are) (not|no longer) supported|unsupported python version'
          - 'python ?(>=? ?)?[\d.]+\+?( or (newer|later|higher|above|greater))? is required'
          - 'requires? (at least )?python ?(version )?(>=? ?)?[\d.]+\+? or (newer|later|higher|above|greater)'
          - 'configured Python interpreter version .* is (newer|lower) than'
          - 'Cannot install on Python version'
          - 'future feature annotations is not defined'
          - 'error: .*(incomplete (type|typedef) "(struct )?(PyFrameObject|_frame|PyInterpreterState)"|"(PyThreadState|PyTypeObject|PyLongObject|PyCodeObject|struct _ts|struct _typeobject)".{0,40} has no member)'
          - 'Python version .{0,20}does not satisfy|Python\.h"? (was |is )?(not found|missing)'
          - '(built|compiled) (for|with|against) Python [\d.]+.{0,40}(but|incompatible)'
          - 'Python config failure: Python is|(<unfound>) (the )?Python (headers|development|interpreter)'
          - '(requires?|needs?) (at least )?python ?(version )?>=? ?\d'
          - '"(?-i:_Py\w+|Py(String|Int|CObject)_\w+|Py_InitModule\w*|PyEval_CallObject\w*|PyUnicode_(AS_UNICODE|AsUnicode|FromUnicode|GET_SIZE))"( is undefined| <undeclared>)|/python3\.\d+/\w+\.h<error-at>: lvalue required'
          - 'libpython[\d.]+\w*\.so[\d.]*: cannot open shared object'
      - match:
          - 'cp\d+-\S+(64|any)\.whl is not a supported wheel on this platform'
          - 'TypeError: "type" object is not subscriptable|unsupported operand type\(s\) for \|: "type"'
          - 'cannot import name "\w+" from "(typing|collections|functools|enum)"|NameError: (global )?name "(xrange|unicode|basestring|raw_input|execfile)" is not'
          - 'SyntaxError: Non-ASCII character|Python Configuration Error'
          - 'module "(collections|pkgutil|inspect)" has no attribute "((Mutable)?Mapping|Iterable|Callable|ImpImporter|getargspec)"'
        weight: symptom
      # Syntax of one major version, read by the other.
      - match: ['SyntaxError: invalid syntax']
        near: '[ (=]f"|\bprint "|\bdef \w+\(.*\) -> |except \w+, \w+:|\basync ?=|\w := |\bdef \w+\(.*\w: \w|\bprint ?\(.*(end|file|flush)=|\bnonlocal '
        within: 2
        weight: symptom
      - match:
          - '\bpython( version)?[ (]*[\d.]*\)? (is )?(too (old|new)|must be (at least|>|\d))'
          - '(only supports?|only works with|only compatible with|must (use|be run with)) python ?[\d>]'
          - '(wrong|incompatible|mismatched|invalid) (version of python|python (version|interpreter))'
        weight: symptom

  - id: wheel-policy
    when: a wheel needs more of a system than its manylinux policy allows
    advice: That code came ready-made, or was linked past the cell's limits. Build it from source in this cell, list its library in `external_libs`, or choose a newer manylinux.
    rules:
      - match: ['which manylinux\w+ does not allow', 'cannot repair .* because of the presence of']

  - id: python-package-missing
    when: a Python package is not installed, or pip finds no release of it
    advice: Put the package that holds it in `pip`, in a release that exists for this Python.
    rules:
      - match:
          - 'No module named "?([a-z]\w*|(google|nvidia)\.\w+)"?(\s|$|;|\. )|PackageNotFoundError: |DistributionNotFound: '
          - 'ImportError: No module named [a-z][\w.]+\s*$|(Import|ModuleNotFound)Error: .*(pip3?|conda) install '
          - 'No matching distribution found|Could not find a version that satisfies|invalid command "bdist_wheel"'
        weight: symptom

  - id: undeclared-inclusion
    when: Bazel does not know the compiler's include folders
    advice: Give Bazel the compiler by its real path ($CC), list the folders from `$CC -E -xc++ -v /dev/null` in cxx_builtin_include_directories, and run `bazel clean --expunge` after changing compilers.
    rules:
      - match:
          - 'undeclared inclusion\(s\)'
          - 'missing dependency declarations for the following files'
          - 'absolute path inclusion\(s\) found in rule'
          - 'references a path outside of the execution root'

  - id: no-gpu
    when: no device or driver is visible
    machine: true
    advice: Run this where `nvidia-smi` lists a GPU, and check CUDA_VISIBLE_DEVICES. Commands in `build` and `check` get no GPU.
    leads_to: '<no-device>|driver version is insufficient|libcuda\.so'
    rules:
      - match:
          - 'no CUDA.capable device'
          - 'cudaErrorNoDevice|CUDA_ERROR_NO_DEVICE'
          - 'Found no NVIDIA driver'
          - 'couldn.t communicate with the NVIDIA driver'
          - 'NVML_ERROR_DRIVER_NOT_LOADED|NVMLError_DriverNotLoaded|Driver Not Loaded'
          - 'CUDA driver library cannot be found'
          - 'CUDA driver is a stub library|CUDA_ERROR_STUB_LIBRARY'
          - '<status-code>100\b|<status-code>38\b'
          - '"nvidia-smi" failed|cuInit failed: no device|no supported devices found for platform CUDA'
        unless: '(exit|non-zero) (code|status):? (100|38)\b'
      - match:
          - '\b(no cuda|no nvidia|no visible|no available|no supported|no usable|no compatible)[ -]((cuda|nvidia|enabled|compatible|capable)[ -])*(gpus?|gpu devices?)(\(s\))? <present>'
          - '\bno gpus?( devices?)?(\(s\))? <present>'
          - '\bno (\w+ )?cuda.(enabled |compatible |capable )?device(s|\(s\))? <present>'
          - 'No devices were found|No visible GPU devices'
          - 'you might not have a CUDA gpu'
          - '(detected|found) 0 (cuda |nvidia )*(capable )?(gpus?\b|devices?)'
          - 'no platforms that are instances of gpu are present'
          - '/dev/nvidia\w*"?:? (does not exist|No such file)'
          - '(there (is|are)|found) no (cuda|nvidia|gpu)[ -]?(enabled |capable )?(devices?|gpus?)|no devices? supporting CUDA'
          - '(<unfound>) (any |a |an )?(cuda.capable |cuda |nvidia )(gpu|device|driver)'
          - 'torch\.cuda\.is_available\(\) is False'
          - '(Error|Exception)\W{1,4}(cuda|gpu|nvidia (gpu|driver))s? (device )?(is |are |was )?(not |un)(availab|found|detected)'
          - 'No supported gpu backend found|your machine only has: \[\]|\b0 active drivers|NVML Shared Library Not Found'
          - '\bno (nvidia|cuda)[ -](\w+ ){0,2}(cards?|adapters?|hardware|gpus?|devices?) <present>'
          - '\b(nvidia|cuda) (kernel )?(driver|gpu|card|device)s? (is |are |was |were )?not (loaded|running|installed|found|detected)'
          - '(<unfound>) (any |a |an )(available |usable |suitable )?gpus?\b|\bno (cuda|nvidia) drivers? <present>'
          - 'CUDA-compatible platform found|\b0 active driver|Failed to get compute cap|libcuda\.so[\d.]*: file too short'
          - 'Failed to initialize NVML: Driver/library version mismatch'
        weight: symptom
      - match:
          - 'failed call to cuInit.*\((303|34|-1)\)'
          - 'nvidia-smi: (command )?not found'
          - 'kernel driver does not appear to be running'
          - 'NVIDIA Driver was not detected'
          - 'No GPU/TPU found|Setting the available devices to be zero'
        weight: warning

  - id: header-missing
    when: any other header is missing
    advice: If the header is another project's, it needs a package in `packages` and its folder among the compiler's. If it is this project's own, check the submodules and what gets installed.
    rules:
      - match: ['fatal error: (thrust|cub|cuda/std)/\S+ ?: ?(<no-file>)']
        advice: From CUDA 13 on, Thrust, CUB and libcu++ are in $CUDA_HOME/include/cccl. nvcc looks there by itself; give the host compiler that folder too.
      - match:
          - '(fatal error|致命错误|erreur fatale|error fatal|schwerwiegender Fehler)\W{1,6}\S+ ?(:|：) ?(<no-file>)'
          - '\.(h|hh|hpp|hxx|cuh|inc|inl)(:|：) ?(<no-file>)'
          - '(error: | {4})"\S+" file not found'
          - 'fatal error: \S+\.(h|hh|hpp|hxx|cuh)<cut-short>'
          - 'cannot open include file|(cannot|could not) open source file "'
        unless: 'error: ?\S+\.(c|cc|cpp|cxx|cu|o|ii|d|s): No such|\b(cat|cp|rm|ls|grep|sed|mv|ln|head): |source file "\S*tmpxft_'
      - match:
          - '(<unfound>) (any |the |required )*(header (file )?)?"?[\w/.-]+\.(h|hpp|cuh)\b'
          - '[\w/.-]+\.(h|hpp|cuh)"? (header )?(file )?(was |is )?not (found|usable)'
        weight: symptom
        near: '<failing>'
        within: 2
        unless: 'Looking for'
      - match: ['Could NOT find \w+ \(missing: \w+_INCLUDE_DIRS?\)']
        weight: symptom

  - id: link-library-missing
    when: the linker or CMake cannot find a library
    advice: The library needs a package in `packages`, or a step that builds it first, and its folder among the linker's -L flags.
    leads_to: 'undefined reference|ld returned'
    rules:
      - match: ['(<unlinkable>)(cuda|nvidia-ml)\b']
        advice: That is the driver's library, which a build machine need not have. Link against the stub with -L$CUDA_HOME/lib64/stubs.
      - match:
          - '(<unlinkable>)\S'
          - '\bld[\w.]*: (error: )?(cannot (find|open) \S+\.(so|a)\b|library "?\S+ not found)'
          - '\.so[\d.]*, needed by .*, not found'
          - 'nvlink fatal *: Could not (open input file|find) "?\S+\.a\b'
          - 'cannot find (Scrt1|crt1|crti)\.o'
          - 'nvlink error *: Undefined reference to "cuda(GetParameterBuffer|LaunchDevice|CGGet)'
          - '(mold|ld): (fatal: |error: )?library not found: |kann -l\S+ nicht finden|-l\S+ が見つかりません|(shared or static|static|shared) library "\S+" not found'
        unless: '\.(obj|exe|dll)"|-l(aio|cufile)\b'
      # DeepSpeed probes for these whenever it is imported.
      - match: ['(<unlinkable>)(aio|cufile)\b']
        not_near: 'deepspeed|ds_accelerator|async_io|compiler_compat'
        within: 20
      - match:
          - 'No rule to make target "/\S+\.(so[\d.]*|a)"'
          - '"/\S+\.(so[\d.]*|a)", needed by .* missing and no known rule'
          - '(gcc|g\+\+|c\+\+|cc|clang)[\d.-]*: error: [^\s;]+\.(so[\d.]*|a): No such file'
          - '_LIB(RARY|_PATH|S|RARIES)?-NOTFOUND|Could not find \w+_LIB\w* using the following names'
          - 'Could NOT find \w+ \(missing:.* \w+_LIBRAR(Y|IES)\b'
        weight: symptom
      - match: ['configure: error: .*librar']
        near: 'checking for \w+ in -l\S+ no'
        within: 2
      - match: ['set to NOTFOUND']
        near: '\w_LIB(RARY|RARIES|_PATH)?( \(ADVANCED\))?\s*$'
        weight: symptom

  - id: shared-library-missing
    when: the loader cannot find a library
    advice: The library needs a package in `packages`, or an rpath to its folder. Some test runners clear LD_LIBRARY_PATH.
    leads_to: 'Cannot assign a device'
    rules:
      - match: ['lib(cuda|nvidia-ml)\.so[\d.]*: cannot open shared object']
        weight: symptom
        advice: That is the driver's library, which is there only with a GPU. Move this command to a `test` that has a GPU, or load the driver lazily.
      # A file asked for by its path is usually one that failed to compile.
      - match: ['Error: /\S+\.so: cannot open shared object file']
        weight: symptom
      - match:
          - 'cannot open shared object file|无法打开共享对象文件'
          - 'error while loading shared libraries|Error loading shared library'
          - 'Library not loaded: '
          - '\.so[\d.]* (is not found or cannot be loaded|=> not found)'
          - 'DLL load failed.*module could not be found'
          - 'Unable to dynamically load the "\w+" shared library|Unable to load cu\w+\. Is it installed|no \S+ in java\.library\.path'
          - 'lib\S+\.so\S* not found in the system path'
          - 'DllNotFoundException|Can.t find dependent libraries|Could not find module ".*\.dll"|failed to open (lib)?nvrtc-builtins|NVRTC_ERROR_BUILTIN_OPERATION|NVRTC Error\(7\)'
          - 'ne peut ouvrir le fichier d.objet partagé|Shared-Object-Datei nicht öffnen|共有オブジェクトファイルを開けません|no se puede abrir el (fichero|archivo) del objeto compartido'
      - match: ['(<unloadable>) ((the|dynamic|shared|library|CUDA|module):? )*"?\S*(lib\S+\.so|\.dll)']
        weight: symptom
        unless: 'undefined symbol'
      - match:
          - '\blib[\w+-]+\.so[\d.]*"? (was |is |could )?not (be )?(found|located)'
          - '\b(cuda (runtime|driver)|cu(blas|fft|rand|solver|sparse|pti)|nvrtc|nccl|shared|dynamic) library (was |could )?not (be )?(found|loaded)'
          - '(<unfound>) (the )?(shared |dynamic )(library|object)'
        weight: symptom
        near: 'Error|Exception|panicked'
        within: 0

  - id: command-not-found
    when: any other program that a command runs is not installed
    advice: Add the conda-forge package that holds this program to `packages`.
    rules:
      - match:
          - '\] Error 127\b'
          - '[\w.+-]{2}: command not found|\bsh: \d+: [\w.+-]+: not found|command not found: \w'
          - 'env: "?[\w.+-]+"?: No such file'
          - '(No such file or directory:|unable to execute|error: command) "(cmake|ninja|make|git|swig|protoc|cargo|bazel|patchelf|ldconfig|which|pkg-config)"( failed: No such|: No such|: "|\s*$)'
          - 'Ninja is required to load|CMake must be installed|unable to find a build program corresponding|Program "?\S+ not found|Cannot find CMake executable'
          - 'Could NOT find (Git|PkgConfig|SWIG|BISON|FLEX|Doxygen|Perl)\b|is "\w+" not installed\?|can.t find Rust compiler'
        unless: 'nvidia-smi'
        weight: symptom
      # Within $(shell), make goes on.
      - match: ['\bg?make(\[\d+\])?: [\w.+-]+: No such file']
        near: 'Error 127'
        within: 2
        weight: symptom

  - id: gpu-unused
    when: a test launched no kernel, or the tests launched none of this build's
    advice: 'Check that the tests are not all skipped, and that the build has its GPU code turned on. Give a test that needs no GPU `gpus: 0`.'

  - id: gpu-unproven
    when: launches could not be counted, so the tests prove nothing about the GPU
    advice: 'Let the tests find libcuda.so.1 by its name, and run them in a container if they clear their variables. `gpu_proof: off` takes their use of the GPU on trust.'

  - id: tests-skipped
    when: every case in a test's `results` was skipped
    advice: The test's log says why its cases were skipped. They often look for a GPU or a feature that the build turned off.

  - id: sanitizer
    when: compute-sanitizer found a fault
    advice: The test's log has the whole finding. Compile with -lineinfo to get its source line.

  - id: no-gpu-code
    when: no artifact holds a GPU kernel
    advice: The build succeeded without compiling a kernel. Turn on the project's CUDA option, and check that `artifacts` names the right files.

  - id: arch-missing
    when: the files of a pattern in `artifacts` lack an arch in `archs`
    advice: Make the build take its archs from $CUDAARCHS or $TORCH_CUDA_ARCH_LIST instead of its own list.

  - id: artifact-missing
    when: an entry of `artifacts` matches no file
    advice: Check that the build makes or installs this file, and that the entry is relative to the project's folder.

  - id: artifact-damaged
    when: a file that `artifacts` names is cut off or damaged
    advice: Look for a step that failed while writing it, or for two that write it at once. If it is meant to be so, list it in `external_libs`.

  - id: wrong-toolchain
    when: an artifact came from other compilers than the cell's
    advice: Make the build use $CC, $CXX, $CUDAHOSTCXX and the nvcc in $CUDA_HOME, and keep files from earlier builds out of the project.
