# Tests whose verdicts are known beforehand. run.sh has the verdicts.
build:
  - nvcc -arch=compute_75 -lineinfo -ptx squares.cu
  - gcc -I$CUDA_HOME/include driver-api.c -lcuda -o driver-api
artifacts: [squares.ptx, driver-api]
matrix:
  - {cuda: 11.8, gcc: 11, os: debian11, plant: [pass, skip, idle, wrong, library, clean, overflow, race, profiled]}
  - {cuda: [11.8, 12.4, 13.0], gcc: 11, os: debian11, plant: runtime}
overrides:
  - {when: {plant: pass}, test: ./driver-api squares.ptx squares}
  - {when: {plant: skip}, test: {suite: {run: cp skipped.xml cases.xml, results: cases.xml}}}
  - {when: {plant: idle}, test: ldd ./driver-api}
  - {when: {plant: wrong}, test: ./driver-api squares.ptx cubes}
  - {when: {plant: library}, test: ./driver-api library.txt library_squares}
  - {when: {plant: clean}, test: {checked: {run: ./driver-api squares.ptx squares, sanitize: [memcheck, racecheck]}}}
  - {when: {plant: overflow}, test: {checked: {run: ./driver-api squares.ptx overflow, sanitize: memcheck}}}
  - {when: {plant: race}, test: {checked: {run: ./driver-api squares.ptx race, sanitize: racecheck}}}
  - when: {plant: profiled}
    test: ncu --clock-control none --metrics sm__cycles_elapsed.max ./driver-api squares.ptx squares | grep sm__cycles
  - when: {plant: runtime}
    build: nvcc -arch=all-major runtime.cu -o runtime
    artifacts: runtime
    test: ./runtime
