//! `matrix init`, and then `matrix build` on what it wrote.

mod ci;
mod drafts;

use serde_json::{Value, json};

use crate::support::{KERNEL, Project, repository, run, verdict};

/// Gives the archs of the kernels that came out.
#[track_caller]
fn init_and_build(project: &Project) -> Value {
    project.run("init").success();
    let cell = project.cell("build cuda12.4", 0);
    assert_eq!(verdict(&cell), "built");
    cell["artifacts"][0]["sass"].clone()
}

fn without_its_matrix(example: &str) -> Project {
    let project = Project::empty().sharing_pins();
    project.add(&repository().join("examples").join(example), "");
    std::fs::remove_file(project.path("matrix.yaml")).unwrap();
    project
}

#[test]
fn an_empty_folder_gets_a_sample_that_builds() {
    let project = Project::empty().sharing_pins();
    project.write("README.md", "").git("init");
    assert_eq!(init_and_build(&project), json!(["sm_75", "sm_80", "sm_90"]));
}

#[test]
fn a_makefile_that_knows_no_archs_still_builds_them() {
    let project = Project::empty().sharing_pins();
    project
        .write("main.cu", KERNEL)
        .write("Makefile", "APP = app\nall: $(APP)\n$(APP): main.cu\n\tnvcc $< -o $@\n");
    assert_eq!(init_and_build(&project), json!(["sm_75", "sm_80", "sm_90"]));
}

#[test]
fn a_makefile_that_writes_bare_ptx_gets_one_arch() {
    let project = Project::empty().sharing_pins();
    project.write("main.cu", KERNEL).write("Makefile", "main.ptx: main.cu\n\tnvcc -ptx $< -o $@\n");
    project.run("init").success();
    assert_eq!(project.cell("build cuda12.4", 0)["artifacts"][0]["ptx"], json!(["compute_75"]));
}

#[test]
fn loose_sources_build() {
    let project = Project::empty().sharing_pins();
    project.write("src/a b.cu", KERNEL);
    assert_eq!(init_and_build(&project), json!(["sm_75", "sm_80", "sm_90"]));
}

#[test]
fn a_cmake_project_builds_the_archs_of_all_its_branches() {
    let project = without_its_matrix("cmake");
    let branches = "if(WIN32)\n set(CMAKE_CUDA_ARCHITECTURES 86)\nelse()\n \
                    set(CMAKE_CUDA_ARCHITECTURES 70)\nendif()";
    project.edit("CMakeLists.txt", "project(", &format!("{branches}\nproject("));
    assert_eq!(init_and_build(&project), json!(["sm_70", "sm_86"]));
    assert!(
        project.read("matrix.yaml").contains("artifacts: [build/libscale.so, build/scale-test]")
    );
}

#[test]
fn a_python_extension_builds() {
    let project = without_its_matrix("python");
    project.edit("setup.py", r#""75""#, r#""75;86""#);
    assert_eq!(init_and_build(&project), json!(["sm_75", "sm_86"]));
}

#[test]
fn a_cargo_member_builds_from_its_workspace() {
    let project = Project::empty();
    let script = r#"fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        let mut nvcc = std::process::Command::new("nvcc");
        nvcc.args(["-lib", "-arch=sm_80", "-Xcompiler=-fPIC", "kernel.cu"]);
        nvcc.args(["-o", &format!("{out}/libkernel.a")]);
        assert!(nvcc.status().unwrap().success());
        println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=static=kernel");
    }"#;
    project
        .write("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n")
        .write("crates/gpu/Cargo.toml", "[package]\nname = 'gpu-code'\nedition = '2021'\n")
        .write("crates/gpu/build.rs", script)
        .write("crates/gpu/kernel.cu", "__global__ void twice(float* x) { *x *= 2; }")
        .write("crates/gpu/src/lib.rs", "")
        .write("crates/other/Cargo.toml", "[package]\nname = 'other'\nedition = '2021'\n")
        .write("crates/other/src/main.rs", "compile_error!(\"not asked for\");");
    let member = project.path("crates/gpu");
    run(project.command("init").current_dir(&member)).success();
    assert!(project.read("crates/gpu/matrix.yaml").contains("project: ../..\n"));
    let cell = project.cell("-f crates/gpu/matrix.yaml build cuda12.4", 0);
    assert_eq!(cell["artifacts"][0]["path"], "target/release/libgpu_code.rlib");
    assert_eq!(cell["artifacts"][0]["sass"], json!(["sm_80"]));
}

#[test]
fn nothing_is_replaced_without_force() {
    let project = Project::empty();
    project.write("matrix.yaml", "mine");
    project.run("init").exits(2).says("--force");
    assert_eq!(project.read("matrix.yaml"), "mine");
    assert!(!project.path("Makefile").exists());
    let written = project.run("init --force --format json").success().json();
    assert_eq!(written["files"], json!(["matrix.yaml", "Makefile", "saxpy.cu"]));
    assert_eq!(project.cells("plan", 0).len(), 3);
}

#[test]
fn a_folder_without_one_clear_project_is_refused() {
    let project = Project::empty();
    project.write("notes.txt", "").run("init").exits(2).says("in an empty one for a sample");
    project.write("a/Makefile", "").write("b/CMakeLists.txt", "");
    project.run("init").exits(2).says("several projects, such as a, b");
    assert!(!project.path("matrix.yaml").exists());
}

#[test]
fn a_makefile_may_take_usr_for_the_toolkit() {
    let project = Project::empty().sharing_pins();
    let recipe = "g++ -I$(CUDA)/include -c host.cpp\n\t$(CUDA)/bin/nvcc host.o main.cu -o $@";
    let makefile =
        format!("CUDA = $(if $(wildcard /usr/bin/nvcc),/usr,/usr/local/cuda)\napp:\n\t{recipe}\n");
    project
        .write("main.cu", KERNEL)
        .write("host.cpp", "#include <cuda_runtime.h>\n")
        .write("Makefile", &makefile);
    assert_eq!(init_and_build(&project), json!(["sm_75", "sm_80", "sm_90"]));
}

#[test]
fn a_project_that_reaches_above_its_folder_gets_the_repository() {
    let project = Project::empty().sharing_pins();
    project
        .write("common/main.cu", KERNEL)
        .write("gpu/Makefile", "app:\n\tnvcc ../common/main.cu -o $@\n");
    project.git("init");
    assert_eq!(init_and_build(&project), json!(["sm_75", "sm_80", "sm_90"]));
    assert!(project.read("matrix.yaml").contains("artifacts: [gpu/app]"));
}
