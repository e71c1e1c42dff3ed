//! The repository's own matrix and its kernel crate.

use crate::support::{Project, log_of, verdict};

fn builds_cuda11_gcc9(project: &Project, engine: &str) {
    let cell = project.cell(&format!("build cuda11-gcc9 --engine {engine}"), 0);
    assert_eq!((verdict(&cell).as_str(), &cell["engine"]), ("built", &engine.into()));
    assert_eq!(cell["id"], "cuda11.8-cudnn9-gcc9-py3.10-debian11");
    for (part, version) in [
        ("cuda", "11.8.89"),
        ("gcc", "9.5.0"),
        ("glibc", "2.31"),
        ("cudnn", "9."),
        ("python", "3.10."),
        ("rust", "1."),
    ] {
        assert!(
            cell["toolchain"][part].as_str().unwrap().starts_with(version),
            "{}",
            cell["toolchain"]
        );
    }
    assert_eq!(cell["artifacts"][0]["sass"], serde_json::json!(["sm_70", "sm_80", "sm_90"]));
    // `check` has compared what the compiled program prints with the cell's name.
    assert!(log_of(&cell).contains("ok      glibc 2.31"));
}

#[test]
fn cuda11_gcc9_builds_with_docker_and_is_left_untested_without_a_gpu() {
    let project = Project::copy_of(&["matrix.yaml", "kernels"]);
    builds_cuda11_gcc9(&project, "docker");
    assert_eq!(project.cell("report", 0)["status"], "built");

    let tools = "for tool in nvcc gcc g++ cc as ld python; do env - $tool --version 2>&1; done";
    let versions = project.inside("cuda11-gcc9", tools);
    let count = |text: &str| versions.matches(text).count();
    assert_eq!(
        [
            count("V11.8.89"),
            count(") 9.5.0"),
            count("GNU assembler"),
            count("GNU ld"),
            count("Python 3.10.")
        ],
        [1, 3, 1, 1, 1],
        "{versions}"
    );

    let libraries = r#"
        cat >use.cu <<'END'
#include <cstdio>
#include <cudnn.h>
int main() {
    int cuda;
    cudaRuntimeGetVersion(&cuda);
    std::printf("%zu\n", cudnnGetVersion() / 10000);
}
END
        env - nvcc -cudart shared use.cu -lcudnn -o use && env - ./use
        echo 'int cuInit(int); int main() { return cuInit(0); }' | env - gcc -xc - -lcuda -o driver
        env - ./driver 2>&1 || true"#;
    let printed = project.inside("cuda11-gcc9", libraries);
    assert!(printed.starts_with("9\n"), "{printed}");
    if !cuda_matrix::internals::has_gpu() {
        assert!(
            printed.contains("libcuda.so.1: cannot open shared object file"),
            "the stub was loaded: {printed}"
        );
        assert_eq!(verdict(&project.cell("test cuda11-gcc9", 3)), "built no-gpu");
        project.run("test cuda11-gcc9 --allow-untested").success().says("this machine has no GPU");
    } else {
        assert_eq!(verdict(&project.cell("test cuda11-gcc9", 0)), "passed");
    }
}

#[test]
fn cuda11_gcc9_builds_with_apptainer_as_an_ordinary_user() {
    let project = Project::copy_of(&["matrix.yaml", "kernels"]).as_ordinary_user();
    builds_cuda11_gcc9(&project, "apptainer");
    assert_eq!(
        project.cell("build cuda11-gcc9", 0)["cached"],
        true,
        "without Docker, `auto` is Apptainer"
    );
}
