//! `matrix init`, and then `matrix build` on what it wrote.

mod ci;
mod drafts;

use serde_json::{Value, json};

use crate::support::{KERNEL, Project, repository, run, verdict};

const FIRST: &str = "build cuda12.4-gcc11";

/// Gives the archs of the kernels that came out.
#[track_caller]
fn init_and_build(project: &Project) -> Value {
    project.run("init").success();
    let cell = project.cell(FIRST, 0);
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
fn a_makefile_that_knows_no_archs_builds_as_it_would_by_hand() {
    let project = Project::empty().sharing_pins();
    project
        .write("main.cu", KERNEL)
        .write("Makefile", "APP = app\nall: $(APP)\n$(APP): main.cu\n\tnvcc $< -o $@\n");
    assert_eq!(init_and_build(&project), json!(["sm_52"]));
}

#[test]
fn a_build_for_the_native_gpu_gets_a_modern_one() {
    let project = Project::empty().sharing_pins();
    project.write("main.cu", KERNEL).write("Makefile", "app:\n\tnvcc -arch=native main.cu -o $@\n");
    assert_eq!(init_and_build(&project), json!(["sm_80"]));
}

#[test]
fn an_error_in_a_makefiles_loop_is_not_lost() {
    let project = Project::empty().sharing_pins();
    project.write("a.cu", "broken").write("b.cu", KERNEL);
    project
        .write("Makefile", "all:\n\tfor f in a b; do nvcc -c $$f.cu; done\n")
        .run("init")
        .success();
    assert_eq!(verdict(&project.cell(FIRST, 1)), "failed build");
    let cell = project.edit("matrix.yaml", " .SHELLFLAGS=-ec", "").cell(FIRST, 0);
    assert_eq!(cell["notes"], json!(["a.cu did not compile, and the build went on"]));
}

#[test]
fn a_makefile_may_write_bare_ptx() {
    let project = Project::empty().sharing_pins();
    project.write("main.cu", KERNEL).write("Makefile", "main.ptx: main.cu\n\tnvcc -ptx $< -o $@\n");
    project.run("init").success();
    assert_eq!(project.cell(FIRST, 0)["artifacts"][0]["ptx"], json!(["compute_52"]));
}

#[test]
fn loose_sources_are_all_compiled() {
    let project = Project::empty().sharing_pins();
    project
        .write("s c/a b.cu", KERNEL)
        .write("include/lib/a.h", "")
        .write("host.cpp", "#include <lib/a.h>");
    assert_eq!(init_and_build(&project), json!(["sm_52"]));
    project.write("host.cpp", "#error broken");
    assert_eq!(verdict(&project.cell(FIRST, 1)), "failed build");
}

#[test]
fn an_unknown_build_system_gets_no_command_and_no_verdict() {
    for (file, said) in
        [("SConstruct", "SCons"), ("BUILD.bazel", "Bazel"), ("make.py", "perhaps make.py")]
    {
        let project = Project::empty();
        project.write(file, "").write("main.cu", KERNEL).write("docs/Makefile", "html:");
        project.run("init").success().says("unknown").says(said);
        project.run("build").exits(2).says("has no `build` command");
    }
}

#[test]
fn a_cmake_project_builds_the_archs_of_the_branch_that_it_takes() {
    let project = without_its_matrix("cmake");
    let branches = "if(WIN32)\n set(CMAKE_CUDA_ARCHITECTURES 86)\nelse()\n \
                    set(CMAKE_CUDA_ARCHITECTURES 70)\nendif()";
    project.edit("CMakeLists.txt", "project(", &format!("{branches}\nproject("));
    assert_eq!(init_and_build(&project), json!(["sm_70"]));
    assert!(
        project.read("matrix.yaml").contains("artifacts: [build/libscale.so, build/scale-test]")
    );
}

#[test]
fn a_header_only_library_builds_and_runs_its_tests() {
    let project = Project::empty().sharing_pins();
    let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(twice CXX)\n\
                 option(TWICE_TESTS \"\" OFF)\n\
                 if(TWICE_TESTS)\nenable_language(CUDA)\nenable_testing()\nadd_executable(t t.cu)\n\
                 add_test(NAME wrong COMMAND false)\nendif()";
    project.write("CMakeLists.txt", cmake).write("t.cu", KERNEL);
    assert_eq!(init_and_build(&project), json!(["sm_75", "sm_80", "sm_90"]));
    let cell = project.with_stand_in_gpu("H100", 90, 12040).cell("test cuda12.4-gcc11", 1);
    assert!(cell["line"].as_str().unwrap().contains("wrong"), "{cell:#}");
}

#[test]
fn meson_builds_a_meson_project() {
    let project = Project::empty().sharing_pins();
    let build = "project('a', 'cpp')\nif get_option('cuda')\n  add_languages('cuda')\n  \
                 executable('a', 'k.cu',\n    'host.cpp')\nendif";
    project.write("meson.build", build).write("k.cu", KERNEL).write("host.cpp", "");
    project.write("meson_options.txt", "option('cuda', type: 'boolean', value: false)");
    init_and_build(&project);
    project.write("host.cpp", "#error broken");
    assert_eq!(verdict(&project.cell(FIRST, 1)), "failed build");
}

#[test]
fn an_autotools_project_is_configured_with_cuda() {
    let project = Project::empty().sharing_pins();
    let configure = "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\n\
                     AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR], [the toolkit])])\n\
                     AC_SUBST([NVCC], [$with_cuda/bin/nvcc])\nAC_CONFIG_FILES([Makefile])\n\
                     AC_OUTPUT";
    project.write("configure.ac", configure).write("main.cu", KERNEL);
    project.write("Makefile.am", "all-local:\n\t$(NVCC) main.cu -o app\n");
    init_and_build(&project);
}

#[test]
fn a_project_with_fortran_gets_gfortran() {
    let project = without_its_matrix("fortran");
    init_and_build(&project);
    assert!(project.read("matrix.yaml").contains("packages: [gfortran, openmpi]"));
    assert!(project.read("matrix.yaml").contains("build: make\n"));
}

#[test]
fn a_python_extension_builds() {
    let project = without_its_matrix("python");
    project.run("init").success();
    let cell = project.cell("build cuda12.4", 0);
    assert_eq!(cell["artifacts"][0]["sass"], json!(["sm_75", "sm_80", "sm_90"]));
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
    let cell = project.cell("-f crates/gpu/matrix.yaml build cuda12.4-gcc11", 0);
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
    assert_eq!(project.cells("plan", 0).len(), 4);
}

#[test]
fn a_folder_without_one_clear_project_is_refused() {
    let project = Project::empty();
    project.write("notes.txt", "").run("init").exits(2).says("in an empty one for a sample");
    project.write("a/Makefile", "").write("b/CMakeLists.txt", "project(b)");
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
    assert_eq!(init_and_build(&project), json!(["sm_52"]));
}

#[test]
fn a_project_that_reaches_above_its_folder_gets_the_repository() {
    let project = Project::empty().sharing_pins();
    project
        .write("common/main.cu", KERNEL)
        .write("gpu/Makefile", "app:\n\tnvcc ../common/main.cu -o $@\n");
    project.git("init");
    assert_eq!(init_and_build(&project), json!(["sm_52"]));
    assert!(project.read("matrix.yaml").contains("artifacts: [gpu/app]"));
}
