//! The GPU stage, with a stand-in for the driver.

use crate::support::{Project, SMALL, USES_DRIVER, log_of, verdict};

fn with_test(test: &str, more: &str) -> Project {
    Project::new(&format!("build: nvcc $FLAGS main.cu -o app\ntest: {test:?}\n{more}\n{SMALL}"))
}

#[test]
fn tests_pass_only_if_they_use_the_gpu_and_always_run_again() {
    let project = with_test(&format!("test -x app; test ! -e ran; touch ran; {USES_DRIVER}"), "")
        .with_stand_in_gpu("Stand-in H100", 90, 12040);
    for cached in [false, true] {
        let cell = project.cell("test", 0);
        assert_eq!((verdict(&cell).as_str(), &cell["cached"]), ("passed", &cached.into()));
        assert_eq!(
            (&cell["gpu"]["name"], &cell["gpu"]["capability"], &cell["gpu"]["driver_cuda"]),
            (&"Stand-in H100".into(), &90.into(), &"12.4".into())
        );
        assert!(log_of(&cell).contains("--- test"));
    }
    assert_eq!(verdict(&project.cell("build", 0)), "built");
    for (test, expected) in [
        ("echo 12 skipped", "failed test gpu-unused"),
        (&format!("{USES_DRIVER}; false | tee log"), "failed test"),
        (
            "echo 'RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB'; exit 1",
            "error test gpu-out-of-memory",
        ),
    ] {
        let project = with_test(test, "").with_stand_in_gpu("Stand-in H100", 90, 12040);
        assert_eq!(
            verdict(&project.cell("test", if expected.starts_with("error") { 3 } else { 1 })),
            expected
        );
    }
}

#[test]
fn a_cell_that_this_gpu_or_driver_cannot_run_stays_built() {
    for (cuda, flags, capability, driver, expected) in [
        ("13.2", "", 70, 13000, "built no-kernel-image"),
        ("13.2", "", 90, 12040, "built driver-too-old"),
        ("12.4", "-arch=sm_90", 80, 12040, "built no-kernel-image"),
        ("12.4", "-arch=sm_70", 90, 12000, "built ptx-too-new"),
        ("12.4", "-arch=sm_90", 90, 12000, "passed"),
    ] {
        let project = with_test(USES_DRIVER, &format!("env: {{FLAGS: '{flags}'}}"));
        project.edit("matrix.yaml", "12.4", cuda);
        let cell = project
            .with_stand_in_gpu("Stand-in", capability, driver)
            .cell("test", if expected == "passed" { 0 } else { 3 });
        assert_eq!(verdict(&cell), expected, "{}", cell["reason"]);
    }
}

#[test]
fn one_gpu_test_runs_at_a_time() {
    let project = with_test(
        &format!("echo from $(date +%s%N); sleep 1; {USES_DRIVER}; echo to $(date +%s%N)"),
        "",
    );
    project.edit("matrix.yaml", "gcc: 11", "gcc: 11, n: [1, 2]");
    let project = project.with_stand_in_gpu("Stand-in", 90, 12040);
    let times = |cell| -> Vec<u128> {
        log_of(cell)
            .lines()
            .filter_map(|line| {
                line.strip_prefix("from ").or(line.strip_prefix("to "))?.parse().ok()
            })
            .collect()
    };
    let cells = project.cells("test -j 2", 0);
    let (first, second) = (times(&cells[0]), times(&cells[1]));
    assert!(first[1] < second[0] || second[1] < first[0], "{first:?} overlaps {second:?}");
}

#[test]
fn apptainers_silent_loss_of_the_gpu_is_not_a_pass() {
    let cell =
        with_test(USES_DRIVER, "").run("test --engine apptainer --format json").json()["cells"][0]
            .clone();
    assert_eq!(
        verdict(&cell),
        if cuda_matrix::base::machine::has_gpu() { "passed" } else { "built no-gpu" }
    );
}
