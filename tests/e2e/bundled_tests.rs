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
  echo '{LAUNCH}' >build/listed; echo cat build/large >build/unlisted
artifacts: app
test:
  named: {LAUNCH}
  listed: sh build/listed
  unlisted: {LAUNCH}; sh build/unlisted >/dev/null
  compiled-in: {LAUNCH}; ./reads
  found: {LAUNCH}; find build/suite -type f | xargs -r env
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
    assert_eq!(verdicts(&local), ["passed", "passed", "passed", "passed", "failed", "failed"]);
    let (there, cell) = from_a_bundle(&project, 1);
    assert_eq!(verdicts(&cell), ["passed", "passed", "built", "built", "failed", "failed"]);
    there.run("report").says("the bundle lacks build/large").says("holds the path /cell/src/main");
}

const CMAKE: &str = "
cmake_minimum_required(VERSION 3.20)
project(suite C)
add_executable(launch launch.c)
target_link_libraries(launch dl)
execute_process(COMMAND head -c 2M /dev/zero OUTPUT_FILE ${CMAKE_BINARY_DIR}/large)
enable_testing()
add_test(NAME gpu COMMAND launch direct _Z5twicePf)
add_test(reads wc -c ${CMAKE_BINARY_DIR}/large)
add_test(wrong false)";

#[test]
fn ctest_runs_with_no_container_and_a_missing_file_excuses_only_its_own_case() {
    let ctest = |name: &str, cases: &str| {
        let run =
            format!("ctest --test-dir build -R '{cases}' --output-on-failure --output-junit r.xml");
        format!("  {name}: {}\n", json!({"run": run, "results": "build/r.xml"}))
    };
    let tests = [ctest("fine", "gpu"), ctest("lacks", "gpu|reads"), ctest("both", ".")].concat();
    let project = Project::new(&format!(
        "build: nvcc main.cu -o app; cmake -B build; cmake --build build
packages: cmake\nartifacts: app\ntest:\n{tests}{SMALL}"
    ))
    .with_launcher()
    .with_stand_in_gpu("Stand-in", 90, 12040);
    let (_, cell) = from_a_bundle(project.write("CMakeLists.txt", CMAKE), 1);
    assert_eq!(verdicts(&cell), ["passed", "built", "failed"], "{cell:#}");
    assert_eq!(cell["tests"][1]["case_results"], json!({"gpu": "passed", "reads": "skipped"}));
}
