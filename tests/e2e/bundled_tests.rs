//! A bundle's tests give the verdicts that they give where they were built, or none.

use serde_json::{Value, json};

use crate::support::{BUILD_LAUNCHER, Project, SMALL, verdict};

/// Without a container, it needs its variables to find the driver.
const LAUNCH: &str = "./launch direct _Z5twicePf";

fn verdicts(cell: &Value) -> Vec<String> {
    cell["tests"].as_array().unwrap().iter().map(verdict).collect()
}

/// Gives another machine, and what came of the project's bundle there.
fn from_a_bundle(project: &Project, code: i32) -> (Project, Value) {
    project.run("pack -o ../bundle").success();
    let there = Project::empty().with("LD_LIBRARY_PATH", project.path("../driver").display());
    let line = format!("test --engine host --bundle {}", project.path("../bundle").display());
    let cell = there.cell(&line, code);
    (there, cell)
}

#[test]
fn a_bundle_gives_the_local_verdict_or_names_what_it_lacks() {
    let project = Project::new(&format!(
        "build: |
  nvcc main.cu -o app; {BUILD_LAUNCHER}; gcc reads.c -o reads
  mkdir -p build/suite; cp /bin/false build/suite/wrong; head -c 2M /dev/zero >build/large
  cp /bin/true build/suite/right; touch build/made.log
  echo '{LAUNCH}' >build/listed; echo cat build/made.log >build/unlisted
artifacts: app
test:
  named: {LAUNCH}
  listed: sh build/listed; cksum build/l*e
  unlisted: {LAUNCH}; sh build/unlisted
  compiled-in: {LAUNCH}; ./reads
  compiles: {LAUNCH}; $CUDA_HOME/bin/nvcc --version
  found: {LAUNCH}; find build/suite -type f | xargs -rn1 env
  wrong: {LAUNCH}; cat never-made
{SMALL}"
    ))
    .with_launcher()
    .with_stand_in_gpu("Stand-in", 90, 12040);
    project.write(
        "reads.c",
        "#include <stdio.h>\nchar* path = \"/cell/src/main.cu.in\";
        int main() { return fopen(path, \"r\") ? 0 : (perror(path), 1); }",
    );
    let local = project.write("main.cu.in", "").cell("test", 1);
    assert_eq!(
        verdicts(&local),
        ["passed", "passed", "passed", "passed", "passed", "failed", "failed"]
    );
    let (there, cell) = from_a_bundle(&project, 1);
    assert_eq!(
        verdicts(&cell),
        ["passed", "passed", "built", "built", "built", "failed", "failed"]
    );
    assert!(cell["tests"][4]["reason"].to_string().contains("It has no compiler"), "{cell}");
    there
        .run("report")
        .says("the bundle lacks build/made.log")
        .says("holds the path /cell/src/main");
}

const CMAKE: &str = "
cmake_minimum_required(VERSION 3.20)
project(suite C)
add_executable(launch launch.c)
target_link_libraries(launch dl)
file(TOUCH ${CMAKE_BINARY_DIR}/made.log)
enable_testing()
add_test(NAME gpu COMMAND launch direct _Z5twicePf)
add_test(reads wc -c ${CMAKE_BINARY_DIR}/made.log)
add_test(warns sh -c \"cat ./made.log; echo expected 42, got 41; false\")
add_test(wrong false)";

#[test]
fn ctest_runs_with_no_container_and_a_missing_file_excuses_only_its_own_case() {
    let ctest = |name: &str, cases: &str| {
        let run =
            format!("ctest --test-dir build -R '{cases}' --output-on-failure --output-junit r.xml");
        format!("  {name}: {}\n", json!({"run": run, "results": "build/r.xml"}))
    };
    let tests = [
        ctest("fine", "gpu"),
        ctest("lacks", "gpu|reads"),
        ctest("both", "gpu|reads|wrong"),
        ctest("own", "gpu|warns"),
    ]
    .concat();
    let project = Project::new(&format!(
        "build: nvcc main.cu -o app; cmake -B build; cmake --build build
packages: cmake\nartifacts: app\ntest:\n{tests}{SMALL}"
    ))
    .with_launcher()
    .with_stand_in_gpu("Stand-in", 90, 12040);
    let (_, cell) = from_a_bundle(project.write("CMakeLists.txt", CMAKE), 1);
    assert_eq!(verdicts(&cell), ["passed", "built", "failed", "failed"], "{cell:#}");
    assert_eq!(cell["tests"][1]["case_results"], json!({"gpu": "passed", "reads": "skipped"}));
}

#[test]
fn mesons_suite_runs_from_a_bundle() {
    let project = Project::new(&format!(
        "build: nvcc main.cu -o app; meson setup build; meson compile -C build
test: meson test -C build --no-rebuild\npackages: [meson, ninja]\nartifacts: app\n{SMALL}"
    ))
    .with_launcher()
    .with_stand_in_gpu("Stand-in", 90, 12040);
    project.write(
        "meson.build",
        "project('suite', 'c')
        launch = executable('launch', 'launch.c', link_args: '-ldl')
        test('gpu', launch, args: ['direct', '_Z5twicePf'])",
    );
    // Its lists are pickles, whose paths cannot be rewritten.
    assert_eq!(verdict(&from_a_bundle(&project, 3).1), "built");
    let there = crate::bundle::with_gpu_in_apptainer(Project::empty());
    let line = format!("test --bundle {}", project.path("../bundle").display());
    assert_eq!(verdict(&there.cell(&line, 0)), "passed");
}
