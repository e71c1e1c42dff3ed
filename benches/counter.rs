//! What the launch counter adds to a launch: `cargo bench --bench counter`.
//!
//! The driver is the stand-in, whose launch does nothing, so the difference is the counter's.

#[path = "../tests/support/mod.rs"]
mod support;

use support::{Project, run};

const LOOP: &str = r#"
#include <stdio.h>
#include <time.h>
int cuModuleGetFunction(), cuLaunchKernel(), cuStreamBeginCapture_v2(), cuStreamEndCapture();
int main() {
    enum { KERNELS = 5000, LAUNCHES = 20000000 };
    void *kernels[KERNELS], *graph;
    for (int i = 0; i < KERNELS; i++) cuModuleGetFunction(&kernels[i], 0L, "kernel");
    // After a capture, each launch also asks whether its stream is being captured.
    cuStreamBeginCapture_v2(&graph, 0), cuStreamEndCapture(&graph, &graph);
    clock_t start = clock();
    for (int i = 0; i < LAUNCHES; i++)
        cuLaunchKernel(kernels[i % KERNELS], 1, 1, 1, 1, 1, 1, 0, &graph, 0L, 0L);
    printf("%f", (clock() - start) * 1e9 / CLOCKS_PER_SEC / LAUNCHES);
}"#;

fn main() {
    let project = Project::empty().with("BUILT", env!("OUT_DIR"));
    support::stand_in_driver(&project.path("driver"), "Stand-in", 90, 12040);
    let sh = |script: &str| run(project.program("sh").args(["-ec", script])).success().stdout;
    project.write("loop.c", LOOP);
    sh("gcc -std=gnu11 -O2 loop.c driver/libcuda.so.1 -o loop; mkdir gpu record");
    sh("cp $BUILT/counter gpu/libcuda.so.1; cp driver/libcuda.so.1 record/libmatrix-driver.so");
    let [plain, counted] = ["driver", "gpu"]
        .map(|folder| sh(&format!("LD_LIBRARY_PATH=$PWD/{folder} ./loop")).parse::<f64>().unwrap());
    println!("a launch: {plain:.0} ns, and {counted:.0} ns counted. The goal is 1000 ns more");
}
