# What a build visibly needs. Each value is a regular expression for a whole name, in which a dot
# is a dot and `@` is any text. `header` is included by a file that the build compiles, `library`
# is linked or required by it, and `program` is a word in one of its commands.
# A row gives conda-forge `packages`, or the `axis` that supplies the thing.

# Every cell has these.
- library: CUDA(Toolkit)?|cudart|Threads|OpenMP|Git|Thrust|CUB|CCCL|libcudacxx|UnixCommands|m|dl|rt|pthread|cuda|nvidia-ml|gomp|stdc\+\+(fs)?|atomic

- {packages: [libcublas-dev], header: cublas@.h, library: cublas@, program: cuda_add_cublas_to_target}
- {packages: [libcublas-static], library: cublas@_static}
- {packages: [libcufft-dev], header: cufft@.h, library: cufft@, program: cuda_add_cufft_to_target}
- {packages: [libcufft-static], library: cufft@_static@}
- {packages: [libcurand-dev], header: curand@.h, library: curand@}
- {packages: [libcurand-static], library: curand_static}
- {packages: [libcusparse-dev], header: cusparse@.h, library: cusparse@}
- {packages: [libnpp-dev], header: npp@.h, library: npp(c|s|i@)}
- {packages: [libnvjpeg-dev], header: nvjpeg.h, library: nvjpeg}
- {packages: [libnvjitlink-dev], header: nvJitLink.h, library: nvJitLink}
- {packages: [libcufile-dev], header: cufile.h, library: cufile}
- {packages: [cuda-nvrtc-dev], header: nvrtc.h, library: nvrtc}
- {packages: [cuda-nvtx-dev], header: nvToolsExt@.h|nvtx3/@, library: nvToolsExt|nvtx3}
- {packages: [cuda-cupti-dev], header: cupti@.h, library: cupti}
# cuSOLVER's headers include the other two, and PyTorch's CUDA context includes all three.
- packages: [libcublas-dev, libcusolver-dev, libcusparse-dev]
  header: cusolver@.h|ATen/cuda/(CUDAContext@|Exceptions|CUDABlas).h
  library: cusolver@
- {packages: [nccl], header: nccl.h, library: nccl}
- {packages: [cutensor], header: cutensor.h, library: cutensor}
- {axis: cudnn, header: cudnn@.h, library: cudnn}
- {axis: python, header: Python.h|(pybind11|nanobind)/@, library: Python(3|Libs|Interp)?|pybind11|nanobind, program: pyo3|python3}

- {packages: [pkg-config], library: PkgConfig, program: pkg-config}
- {packages: [vim], program: xxd}
- {packages: [bison], library: bison, program: bison|yacc}
- {packages: [flex], library: flex, program: flex}

- {packages: [openmpi], header: mpi.h, library: mpi, program: mpi(cc|cxx|c\+\+|f90|f77|fort)}
- {packages: [ocl-icd, opencl-headers], header: CL/@, library: OpenCL}
- {packages: [libboost-devel], header: boost/@, library: boost(_@)?}
# Boost 1.89 dropped that library.
- {packages: [libboost-devel<1.89], library: boost_system}
# Eigen 5 refuses a project that asks for 3.
- {packages: [eigen<4], header: (eigen3/)?Eigen/@, library: eigen3}
- {packages: [libblas, libcblas, liblapack], library: blas|cblas|lapack}
- {packages: [openblas], header: cblas.h|lapacke.h, library: openblas}
- {packages: [fftw], header: fftw3.h, library: fftw3?@}
- {packages: [gsl], header: gsl/gsl_@, library: gsl}
- {packages: [gmp], header: gmp(xx)?.h, library: gmp(xx)?}
- {packages: [mpfr], header: mpfr.h, library: mpfr}
- {packages: [tbb-devel], header: (oneapi/)?tbb/@, library: tbb}
- {packages: [libhwloc], header: hwloc.h, library: hwloc}
- {packages: [libnuma], header: numa(if)?.h, library: numa}

- {packages: [gtest], header: gtest/@, library: gtest(_main)?}
- {packages: [gmock], header: gmock/@, library: gmock(_main)?}
- {packages: [catch2], header: catch2/catch_@, library: Catch2}
- {packages: [doctest], header: doctest/@, library: doctest}
- {packages: [benchmark], header: benchmark/benchmark.h}

- {packages: [zlib], header: zlib.h, library: zlib|z}
- {packages: [zstd], header: zstd.h, library: (lib)?zstd}
- {packages: [hdf5], header: hdf5.h|H5Cpp.h, library: hdf5@}
- {packages: [libnetcdf], header: netcdf.h, library: netcdf}
- {packages: [cfitsio], header: fitsio.h, library: cfitsio}
- {packages: [libpng, zlib], header: png.h, library: (lib)?png}
- {packages: [libjpeg-turbo], header: jpeglib.h|turbojpeg.h, library: (turbo)?jpeg}
- {packages: [libtiff], header: tiffio.h, library: tiff}
- {packages: [libopencv], header: opencv2/@, library: opencv@}
- {packages: [openssl], header: openssl/@, library: openssl|crypto|ssl}
- {packages: [libcurl], header: curl/@, library: (lib)?curl}
- {packages: [libprotobuf], header: google/protobuf/@, library: protobuf}
- {packages: [fmt], header: fmt/@, library: fmt}
- {packages: [spdlog], header: spdlog/@, library: spdlog}
- {packages: [gflags], header: gflags/@, library: gflags}
- {packages: [glog], header: glog/@, library: glog}
- {packages: [yaml-cpp], header: yaml-cpp/@, library: yaml-cpp}
- {packages: [nlohmann_json], header: nlohmann/@, library: nlohmann_json}
- {packages: [jansson], header: jansson.h, library: jansson}
- {packages: [cli11], header: CLI/CLI.hpp, library: CLI11}
- {packages: [cxxopts], header: cxxopts.hpp, library: cxxopts}
- {packages: [ncurses], header: n?curses.h, library: n?curses}

- {packages: [libgl-devel], header: GL/gl.h|cuda_gl_interop.h, library: OpenGL|GL}
- {packages: [libgl-devel, libglu], header: GL/glu.h, library: GLU}
- {packages: [libgl-devel, libglu, glew], header: GL/glew.h, library: GLEW}
- {packages: [libgl-devel, libglu, freeglut], header: GL/(free)?glut.h, library: glut}
- {packages: [libgl-devel, glfw], header: GLFW/@, library: glfw3?}
- {packages: [glm], header: glm/@, library: glm}
- {packages: [sdl2], header: SDL2/@, library: SDL2}
- {packages: [xorg-libx11, xorg-xorgproto], header: X11/Xlib.h, library: X11}
