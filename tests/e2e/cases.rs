//! Single cases, from the JUnit files of real test runners.

use serde_json::json;

use crate::support::{Project, verdict};

const MATRIX: &str = "
build: nvcc -c main.cu && cmake -B build && cmake --build build
packages: [cmake, gtest]
pip: pytest
test:
  pytest: {run: pytest --junitxml=out/py.xml, results: out/*.xml, gpus: 0}
  ctest: {run: ctest --test-dir build --output-junit c.xml, results: build/c.xml, gpus: 0}
  gtest: {run: build/suite --gtest_output=xml, results: test_detail.xml, gpus: 0}
matrix: {cuda: 12.4, gcc: 11, python: 3.12, mode: [fast, safe]}";

const PYTEST: &str = r#"
import os, pytest
@pytest.mark.parametrize("text", ["<a>", "é"])
def test_text(text): print("\x1b[31m <&>")
def test_mode(): assert os.environ["MATRIX_MODE"] == "safe"
def test_later(): pass
@pytest.mark.skip
def test_skipped(): pass
"#;

const CMAKE: &str = "
cmake_minimum_required(VERSION 3.20)
project(cases CXX)
find_package(GTest REQUIRED)
add_executable(suite suite.cpp)
target_link_libraries(suite GTest::gtest_main)
enable_testing()
add_test(fine true)
add_test(wrong false)
add_test(off true)
add_test(skips false)
set_tests_properties(off PROPERTIES DISABLED ON)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)";

const GTEST: &str = "#include <gtest/gtest.h>
TEST(Sum, Fine) {}
TEST(Sum, Wrong) { EXPECT_EQ(1, 2); EXPECT_EQ(1, 3); }
TEST(Sum, Skips) { GTEST_SKIP(); }
TEST(Sum, DISABLED_Off) {}";

#[test]
fn pytest_ctest_and_googletest_are_read_shown_blamed_and_remembered() {
    let project = Project::new(MATRIX).with("MATRIX_ENGINE", "apptainer");
    project.write("test_it.py", PYTEST).write("CMakeLists.txt", CMAKE).write("suite.cpp", GTEST);
    let fast = &project.cells("test", 1)[0];
    assert_eq!(verdict(fast), "failed test");
    assert_eq!(fast["reason"], "`pytest` exited with 1, and test_it.test_mode failed");
    assert_eq!(fast["tests"][0]["cases"], json!({"passed": 3, "failed": 1, "skipped": 1}));
    assert_eq!(
        fast["tests"][1]["case_results"],
        json!({"fine": "passed", "off": "skipped", "skips": "skipped", "wrong": "failed"})
    );
    assert_eq!(
        fast["tests"][2]["case_results"],
        json!({
            "Sum.DISABLED_Off": "skipped",
            "Sum.Fine": "passed",
            "Sum.Skips": "skipped",
            "Sum.Wrong": "failed",
        })
    );

    let report = |format: &str| project.run(&format!("report --format {format}")).exits(1);
    report("text")
        .says("  ✗  ✓  pytest: test_it.test_mode\n")
        .says("Blame for pytest: test_it.test_mode: the only failure has mode = fast");
    report("markdown").says("| gtest: Sum.Wrong | ❌ | ❌ |");
    report("html").says("pytest: test_it.test_text[&lt;a&gt;]");
    report("junit").says(
        r#"<testcase name="ctest: off" classname="cuda12.4-gcc11-py3.12-debian12-mode_safe">"#,
    );

    project.edit(
        "matrix.yaml",
        "run: pytest",
        "run: sed -i /later/s/pass/1+None/ test_it.py; pytest",
    );
    project.run("test").exits(1).says("case: pytest: test_it.test_later\n");
}
