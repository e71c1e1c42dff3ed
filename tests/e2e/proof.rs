//! Green needs proof, and a cell is what its name says.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{BUILD_LAUNCHER, LAUNCH, Project, SMALL, log_of, verdict};

fn verdicts(cells: &[Value]) -> Vec<String> {
    cells.iter().map(verdict).collect()
}

#[test]
fn a_failure_on_the_left_of_an_and_fails_its_list() {
    let build = "['false && true', nvcc -cubin main.cu]";
    let project = Project::new(&format!("build: {build}\n{SMALL}"));
    let cell = project.cell("build", 1);
    assert_eq!(verdict(&cell), "failed build");
    assert!(log_of(&cell).contains("item 1 of the list ended with 1"));
}

#[test]
fn each_pattern_needs_every_arch_and_no_named_file_may_be_damaged() {
    let project = Project::new(
        "build: |
  for arch in 80 90; do
    nvcc -shared -Xcompiler -fPIC -gencode arch=compute_$arch,code=sm_$arch main.cu -o lib$arch.so
    nvcc -cubin -arch=sm_$arch main.cu -o $arch.cubin
  done
  head -c 3000 lib80.so >cut.so; : >empty.whl
archs: [80, 90]
matrix: {cuda: 12.4, gcc: 11, os: debian12, case: [1, 2, 3, 4, 5, 6, 7]}
overrides:
  - {when: {case: 1}, artifacts: ['lib*.so']}
  - {when: {case: 2}, artifacts: [lib80.so, lib90.so]}
  - {when: {case: 3}, artifacts: [80.cubin, 90.cubin]}
  - {when: {case: 4}, artifacts: ['lib*.so', 80.cubin]}
  - {when: {case: 5}, artifacts: ['*.so']}
  - {when: {case: 6}, artifacts: ['lib*.so', '*.whl']}
  - when: {case: 7}
    fetch: nvcc -c -gencode arch=compute_80,code=sm_80 -Dtwice=other main.cu -o old.o
    build: nvcc old.o -o app; for n in 80 90; do nvcc -cubin -arch=sm_$n main.cu -o $n.cubin; done
    artifacts: [app, '*.cubin']",
    );
    let cells = project.cells("build", 1);
    let [missing, damaged] = ["failed verify arch-missing", "failed verify artifact-damaged"];
    assert_eq!(verdicts(&cells), ["built", missing, "built", missing, damaged, damaged, missing]);
    let gaps = json!(["no kernel for 80 in lib90.so", "no kernel for 90 in lib80.so"]);
    assert_eq!((&cells[0]["notes"], &cells[0]["artifacts"][0]["lacks"]), (&gaps, &json!(["90"])));
}

#[test]
fn kernels_in_objects_for_gccs_link_time_optimisation_count() {
    let project = Project::new(
        "build: nvcc -arch=sm_80 -Xcompiler -flto -c main.cu && ar rcs libk.a main.o
artifacts: libk.a\narchs: 80\nmatrix: {cuda: 12.4, gcc: [9, 11], os: debian12}",
    );
    assert_eq!(verdicts(&project.cells("build", 0)), ["built"; 2]);
}

#[test]
fn a_package_does_not_put_cccl_back_in_its_old_place() {
    let project = Project::new(
        "build: echo '#include <thrust/complex.h>' | g++ -I$CUDA_HOME/include -xc++ -c -
packages: cuda-cccl\nmatrix: {cuda: 13.0, gcc: 13, os: debian12}",
    );
    let cell = project.cell("build", 1);
    assert_eq!(verdict(&cell), "failed build header-missing");
    assert!(cell["advice"].as_str().unwrap().contains("include/cccl"), "{cell}");
}

#[test]
fn a_library_from_a_newer_gcc_links_and_where_it_runs_weighs_every_symbol_version() {
    // This needs CXXABI_1.3.15 from GCC 14 on, and no new GLIBCXX_ version.
    let source = "void (*hook)(); void quiet() noexcept { try { hook(); } catch (int) {} }";
    let newer = Project::new(
        "build: nvcc -shared -Xcompiler -fPIC,-march=native main.cu quiet.cpp -o libquiet.so
artifacts: libquiet.so\nmatrix: {cuda: 12.9, gcc: 14, os: debian11}",
    );
    let cell = newer.write("quiet.cpp", source).cell("build --out ../out", 0);
    let runs_on = &cell["artifacts"][0]["runs_on"];
    assert!(cell["notes"].to_string().contains("needs CXXABI_1.3.15"), "{}", cell["notes"]);
    assert!(runs_on["needs_newer_libstdcxx"].to_string().contains("debian12"), "{runs_on}");
    assert!(runs_on["cpu_features"].to_string().contains("sse4_2"), "{runs_on}");

    let library = newer.outer.path().join("out").join(cell["id"].as_str().unwrap());
    let older = Project::new(&format!(
        "build: nvcc main.cu -L/mnt -Xlinker --no-as-needed,-rpath,/mnt -lquiet -o app
mounts: ['{}:/mnt']\nmatrix: {{cuda: 12.4, gcc: 13, os: debian12}}",
        library.display()
    ));
    assert_eq!(verdict(&older.cell("build", 0)), "built");
}

#[test]
fn an_axis_that_nothing_read_linked_loaded_or_ran_is_unused() {
    let project = Project::new(&format!(
        "build: nvcc main.cu -o app; {BUILD_LAUNCHER}
test: {LAUNCH}
matrix: {{cuda: 12.4, cudnn: 9, gcc: 11, python: 3.12, os: debian12, case: [1, 2, 3, 4]}}
overrides:
  - when: {{case: 2}}
    check: echo '#include <cudnn_graph.h>' | gcc -I$CUDA_HOME/include -E - >/dev/null
  - {{when: {{case: 3}}, check: env - python -I -S -c pass}}
  - when: {{case: 4}}
    test: {LAUNCH}; python -c 'import ctypes; ctypes.CDLL(\"libcudnn.so.9\")'"
    ))
    .with_launcher()
    .with_stand_in_gpu("Stand-in H100", 90, 12040);
    let unused = |line| project.cells(line, 0).iter().map(|it| it["unused"].clone()).collect_vec();
    let both = json!(["cudnn", "python"]);
    let mut expected = [both.clone(), json!(["python"]), json!(["cudnn"]), both];
    assert_eq!(unused("build --engine docker"), expected);
    assert_eq!(unused("build"), expected);
    expected[3] = Value::Null;
    assert_eq!(unused("test"), expected);
    for format in ["text", "markdown", "html", "svg", "junit", "json"] {
        project.run(&format!("report --format {format}")).success().says("unused");
    }
}
