# The kernel crate, from each major release of CUDA.
project: ../../kernels
build: ./build.sh
test: ./test.sh
artifacts: dist/*
archs: [75, 80, 90]
matrix: {cuda: [11.8, 12.4, 13.0], gcc: 11, os: debian11}
