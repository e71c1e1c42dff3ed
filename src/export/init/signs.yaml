# What a project visibly needs. Each value is a regular expression for a whole name:
# `header` is an #include, `library` is linked or looked for by a build file, and `text` is anywhere in one.
# A row gives conda-forge `packages`, or the `axis` that supplies the thing.

- {packages: [libcublas-dev], header: 'cublas\w*\.h', library: 'cublas\w*'}
- {packages: [libcublas-static], library: 'cublas\w*_static'}
- {packages: [libcufft-dev], header: 'cufft\w*\.h', library: 'cufft\w*'}
- {packages: [libcurand-dev], header: 'curand\w*\.h', library: 'curand\w*'}
- {packages: [libcusparse-dev], header: 'cusparse\w*\.h', library: 'cusparse\w*'}
- {packages: [libnpp-dev], header: 'npp\w*\.h', library: 'npp(c|s|i\w+)'}
- {packages: [libnvjpeg-dev], header: 'nvjpeg\.h', library: nvjpeg}
- {packages: [libnvjitlink-dev], header: 'nvJitLink\.h', library: nvJitLink}
- {packages: [libcufile-dev], header: 'cufile\.h', library: cufile}
- {packages: [cuda-nvrtc-dev], header: 'nvrtc\.h', library: nvrtc}
- {packages: [cuda-nvtx-dev], header: 'nvToolsExt\w*\.h|nvtx3/.*', library: 'nvToolsExt|nvtx3'}
- {packages: [cuda-cupti-dev], header: 'cupti\w*\.h', library: cupti}
# cuSOLVER's headers include the other two, and PyTorch's CUDA context includes all three.
- packages: [libcublas-dev, libcusolver-dev, libcusparse-dev]
  header: 'cusolver\w*\.h|ATen/cuda/(CUDAContext\w*|Exceptions|CUDABlas)\.h'
  library: 'cusolver\w*'
- {axis: cudnn, header: 'cudnn\w*\.h', library: cudnn}
- {axis: python, header: 'Python\.h|(pybind11|nanobind)/.*', library: 'Python(3|Libs|Interp)?|pybind11', text: '\bpyo3\b'}
- {packages: [nccl], header: 'nccl\.h', library: nccl}
- {packages: [openmpi], header: 'mpi\.h', library: mpi}
- {packages: [libboost-devel], header: 'boost/.*', library: 'boost(_\w+)?'}
- {packages: [eigen], header: 'Eigen/.*', library: eigen3}
- {packages: [zlib], header: 'zlib\.h', library: zlib}
- {packages: [pkg-config], library: PkgConfig, text: '\bpkg-config\b'}
