//! The GPU stage, with a stand-in for the driver.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{BUILD_LAUNCHER, LAUNCH, Project, SMALL, conda_tool, log_of, run, verdict};

/// `tests` is the YAML that follows `test:`.
fn with_tests(tests: &str, more: &str) -> Project {
    let build = format!("nvcc $FLAGS main.cu -o app; {BUILD_LAUNCHER}");
    Project::new(&format!("build: {build}\ntest: {tests}\n{more}\n{SMALL}")).with_launcher()
}

fn on_a_gpu(tests: &str) -> Project {
    with_tests(tests, "").with_stand_in_gpu("Stand-in H100", 90, 12040)
}

/// Each test as `name: status cause launches`.
fn tests_of(cell: &Value) -> Vec<String> {
    let line = |test: &Value| {
        format!("{}: {} {}", test["name"].as_str().unwrap(), verdict(test), test["launches"])
    };
    cell["tests"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn tests_always_run_again_and_changing_them_rebuilds_nothing() {
    let project = on_a_gpu(&format!("test -x app; test ! -e ran; touch ran; {LAUNCH}"));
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
    let cell = project.edit("matrix.yaml", LAUNCH, "ldd app\ntimeout: 5m").cell("test", 1);
    assert_eq!(
        (verdict(&cell).as_str(), &cell["cached"]),
        ("failed test gpu-unused", &true.into())
    );
}

#[test]
fn each_launch_of_a_tests_own_processes_counts_and_nothing_else_does() {
    let project = on_a_gpu(
        "
  direct: env - ./launch direct _Z5twicePf
  cudart: sh -c './launch cudart _Z5twicePf & ./launch cudart _Z5twicePf; wait'
  short-name: DRIVER=libcuda.so ./launch direct _Z5twicePf
  graph: ./launch graph _Z5twicePf
  capture: ./launch capture _Z5twicePf
  refused: ./launch refused _Z5twicePf
  none: ./launch none _Z5twicePf
  by-path: DRIVER=/usr/local/lib/libcuda.so.1 ./launch direct _Z5twicePf
  trusted: {run: 'true', gpu_proof: off}
  wrong: ./launch direct _Z5twicePf; false | tee log",
    );
    let expected = [
        "direct: passed 1",
        "cudart: passed 2",
        "short-name: passed 1",
        "graph: passed 1",
        "capture: failed gpu-unused 0",
        "refused: failed gpu-unused 0",
        "none: failed gpu-unused 0",
        "by-path: built gpu-unproven 0",
        "trusted: passed null",
        "wrong: failed 1",
    ];
    assert_eq!(tests_of(&project.cell("test", 1)), expected);
    project
        .run("test --test direct --test trusted")
        .success()
        .says("taken on trust")
        .says("picked only");
    project.run("test --test dierct").exits(2).says("did you mean `direct`");
}

#[test]
fn a_graph_counts_as_it_is_when_launched() {
    let project = on_a_gpu(
        "
  disabled: ./launch graph _Z5twicePf enable 0
  enabled: ./launch graph _Z5twicePf enable 0 enable 1
  swapped-in: ./launch graph gemm kernel _Z5twicePf
  swapped-out: ./launch graph _Z5twicePf node gemm
  updated: ./launch graph gemm update _Z5twicePf
  still-disabled: ./launch graph gemm enable 0 update _Z5twicePf
  first-node: ./launch graph gemm update other node _Z5twicePf
  conditional: ./launch graph if",
    );
    let cell = project.cell("test", 1);
    let own = cell["tests"].as_array().unwrap().iter().map(|test| &test["kernels"]["launched"]);
    let found = tests_of(&cell).into_iter().zip(own).map(|(test, own)| format!("{test}, {own}"));
    let expected = [
        "disabled: failed gpu-unused 0, 0",
        "enabled: passed 1, 1",
        "swapped-in: passed 1, 1",
        "swapped-out: passed 1, 0",
        "updated: passed 1, 1",
        "still-disabled: failed gpu-unused 0, 0",
        "first-node: passed 1, 1",
        "conditional: built gpu-unproven 0, 0",
    ];
    assert_eq!(found.collect_vec(), expected);
    let beside_a_library = on_a_gpu("./launch graph if; ./launch direct gemm");
    assert_eq!(verdict(&beside_a_library.cell("test", 3)), "built gpu-unproven");
}

#[test]
fn the_tests_must_launch_a_kernel_of_this_build_and_the_rest_are_named() {
    let project = on_a_gpu("./launch direct gemm");
    project.edit(
        "main.cu",
        "int main",
        "template <int> __global__ void idle() {}\ntemplate __global__ void idle<3>();\nint main",
    );
    assert_eq!(verdict(&project.cell("test", 1)), "failed test gpu-unused");
    let past = "gemm; DRIVER=/usr/local/lib/libcuda.so.1 ./launch direct _Z5twicePf";
    assert_eq!(
        verdict(&project.edit("matrix.yaml", "gemm", past).cell("test", 3)),
        "built gpu-unproven"
    );
    let cell = project.edit("matrix.yaml", past, "_Z5twicePf").cell("test", 0);
    assert_eq!(
        cell["kernels"],
        json!({"launched": 1, "built": 2, "not_launched": ["void idle<3>()"]})
    );
    assert_eq!(cell["tests"][0]["kernels"], json!({"launched": 1, "built": 2}));
    project.run("report").success().says("launched 1 of the build's 2 kernels").says("idle<3>");

    let late =
        "echo 'extern \"C\" __global__ void late() {}' >l.cu; nvcc -ptx l.cu; ./launch direct late";
    assert_eq!(
        verdict(&project.edit("matrix.yaml", "./launch direct _Z5twicePf", late).cell("test", 0)),
        "passed"
    );
}

#[test]
fn a_named_test_has_its_own_copy_log_and_time_limit() {
    let project = on_a_gpu(&format!(
        "
  first: [echo from first, touch mark, {LAUNCH}]
  second: [test ! -e mark, {LAUNCH}]
  hangs: {{run: echo waiting; sleep 600, timeout: 2s}}
  cpu: {{run: '! ./launch direct _Z5twicePf', gpus: 0}}
  greedy: {{run: exit 1, gpus: 2}}"
    ));
    let cell = project.cell("test", 1);
    let expected = [
        "first: passed 1",
        "second: passed 1",
        "hangs: failed 0",
        "cpu: passed null",
        "greedy: not-run null",
    ];
    assert_eq!(tests_of(&cell), expected);
    assert!(log_of(&cell["tests"][0]).contains("from first") && !log_of(&cell).contains("first"));
    assert!(cell["log_tail"].as_str().unwrap().contains("waiting"));
    project.run("test --test greedy").exits(3).says("needs 2 GPUs, and this machine has 1");
    project.run("test --test cpu").exits(3).says("only tests for the CPU ran");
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
        let project = with_tests(LAUNCH, &format!("env: {{FLAGS: '{flags}'}}"));
        project.edit("matrix.yaml", "12.4", cuda);
        let cell = project
            .with_stand_in_gpu("Stand-in", capability, driver)
            .cell("test", if expected == "passed" { 0 } else { 3 });
        assert_eq!(verdict(&cell), expected, "{}", cell["reason"]);
    }
}

/// Prints the GPUs that it has, and when it had them.
const HOLDS_ITS_GPUS: &str = "from=$(date +%s%N); sleep 3; ./launch direct _Z5twicePf; echo held \
                              ${CUDA_VISIBLE_DEVICES-all} $from $(date +%s%N)";

fn holding(test: &Value) -> (String, std::ops::Range<u128>) {
    let log = log_of(test);
    let line = log.lines().find_map(|line| line.strip_prefix("held ")).unwrap();
    let (gpus, from, to) = line.split(' ').collect_tuple().unwrap();
    (gpus.to_owned(), from.parse().unwrap()..to.parse().unwrap())
}

#[test]
fn eight_tests_on_four_gpus_run_four_at_a_time_and_share_none() {
    let tests =
        (0..8).map(|name| format!("\n  t{name}: {{run: '{HOLDS_ITS_GPUS}', gpus: 1}}")).join("");
    let project = with_tests(&format!("{tests}\n  whole: {HOLDS_ITS_GPUS}"), "")
        .with_stand_in_gpus(4, "Stand-in", 90, 12040)
        // A job of its own, so that the other tests here do not take turns with it.
        .with("SLURM_JOB_ID", std::process::id());
    let cell = project.cell("test -j 1", 0);
    assert_eq!(cell["gpu"]["count"], 4);
    let held = cell["tests"].as_array().unwrap().iter().map(holding).collect_vec();
    let at =
        |moment| held.iter().filter(move |(_, time)| time.contains(moment)).map(|(gpus, _)| gpus);
    assert_eq!(held.iter().map(|(_, time)| at(&time.start).count()).max(), Some(4), "{held:?}");
    for (_, time) in &held {
        let together = at(&time.start).collect_vec();
        let is_shared = together.len() > 1 && together.iter().any(|gpus| *gpus == "all");
        assert!(together.iter().all_unique() && !is_shared, "{held:?}");
    }
    assert_eq!(held.iter().map(|(gpus, _)| gpus).sorted().dedup().join(" "), "0 1 2 3 all");
}

#[test]
fn by_default_one_cell_has_the_gpus_at_a_time() {
    let project = on_a_gpu(&HOLDS_ITS_GPUS.replace("sleep 3", "sleep 1"));
    let cells = project.edit("matrix.yaml", "gcc: 11", "gcc: 11, n: [1, 2]").cells("test -j 2", 0);
    let ((_, first), (_, second)) = (holding(&cells[0]), holding(&cells[1]));
    assert!(first.end < second.start || second.end < first.start, "{first:?} overlaps {second:?}");
}

#[test]
fn a_cell_gets_only_the_gpus_that_it_names_and_shares_none_with_another_choice() {
    let test = |name| format!("\n  {name}: {{run: '{HOLDS_ITS_GPUS}', gpus: 1}}");
    let overrides = "overrides: [{when: {n: 1}, env: {CUDA_VISIBLE_DEVICES: '3,0'}}]";
    let project = with_tests(&["a", "b"].map(test).concat(), overrides)
        .with_stand_in_gpus(4, "Stand-in", 90, 12040)
        .with("SLURM_JOB_ID", format!("{}-choice", std::process::id()));
    let cells = project.edit("matrix.yaml", "gcc: 11", "gcc: 11, n: [1, 2]").cells("test -j 2", 0);
    assert_eq!([&cells[0]["gpu"]["count"], &cells[1]["gpu"]["count"]], [2, 4]);
    let tests = cells.iter().flat_map(|cell| cell["tests"].as_array().unwrap());
    let held = tests.map(holding).collect_vec();
    assert!(held[..2].iter().all(|(gpu, _)| gpu == "3" || gpu == "0"), "{held:?}");
    for [(one, first), (other, second)] in held.iter().array_combinations() {
        assert!(one != other || first.end < second.start || second.end < first.start, "{held:?}");
    }
}

#[test]
fn tests_that_want_one_port_take_turns() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let listen = format!(
        "import socket, time\nheld = socket.create_server(('127.0.0.1', {port}))\ntime.sleep(4)"
    );
    let test = |name| format!("\n  {name}: {{run: [python listen.py, {LAUNCH}], gpus: 1}}");
    let project = with_tests(&["a", "b"].map(test).concat(), "")
        .with_stand_in_gpus(2, "Stand-in", 90, 12040)
        .with("SLURM_JOB_ID", format!("{}-ports", std::process::id()));
    project.write("listen.py", &listen).edit("matrix.yaml", "gcc: 11", "gcc: 11, python: 3.12");
    assert_eq!(verdict(&project.cell("test --test a", 1)), "failed test port-in-use");
    drop(listener);
    let cell = project.cell("test", 0);
    assert_eq!(tests_of(&cell), ["a: passed 1", "b: passed 1"]);
    assert!(cell["notes"].to_string().contains("a port was in use"), "{}", cell["notes"]);
}

#[test]
fn results_are_found_through_links_and_among_other_files() {
    let writes = "mkdir ~/out; ln -s ~/out logs; cp r.xml logs; echo text >logs/log.txt";
    let test = |results| json!({"run": [LAUNCH, writes], "results": results});
    let tests =
        json!({"file": test("logs/r.xml"), "folder": test("logs"), "any": test("l*/**/*.xml")});
    let project = on_a_gpu(&tests.to_string());
    let cell =
        project.write("r.xml", "<testsuite><testcase name='a'/></testsuite>").cell("test", 0);
    let cases = cell["tests"].as_array().unwrap().iter().map(|test| &test["case_results"]);
    assert_eq!(cases.collect_vec(), [&json!({"a": "passed"}); 3]);
}

#[test]
fn a_sanitizer_that_cannot_work_with_the_driver_gives_no_verdict() {
    let project = on_a_gpu("{checked: {run: ./launch direct _Z5twicePf, sanitize: memcheck}}");
    let cell = project.cell("test", 3);
    assert_eq!(verdict(&cell), "error test");
    assert_eq!(cell["reason"], "memcheck could not check `checked`");
    assert!(log_of(&cell).contains("COMPUTE-SANITIZER"));
    let cell = project.edit("matrix.yaml", ", sanitize: memcheck", "").cell("test", 0);
    assert_eq!(cell["cached"], true);
}

#[test]
fn results_that_cannot_be_read_or_hold_only_skips_fail() {
    let cases = [
        ("stale", "true", "wrote no file that matches `r.xml`"),
        (
            "cut",
            "echo '<testsuite><testcase name=\"a\"/>' >r.xml",
            "r.xml is not JUnit XML: it is cut off",
        ),
        ("other", "echo '<html/>' >r.xml", "it starts with <html>"),
        ("huge", "truncate -s 100G r.xml", "r.xml is larger than the limit of 64 MiB"),
        ("deep", "yes '<testsuite>' | head -99999 >r.xml || true", "more than 32 elements deep"),
        ("skips", "sed -i 's|/>|><skipped/></testcase>|' r.xml", "ran no case, and skipped 1"),
        ("none", "echo '<testsuite/>' >r.xml; exit 5", "ran no case"),
        ("hushed", "sed -i 's|/>|><failure/></testcase>|' r.xml", "exited with 0, and a failed"),
    ];
    let test = |(name, command, _): &(&str, &str, _)| {
        (name.to_string(), json!({"run": [LAUNCH, command], "results": "r.xml"}))
    };
    let project = on_a_gpu(&Value::Object(cases.iter().map(test).collect()).to_string());
    let cell =
        project.write("r.xml", "<testsuite><testcase name='a'/></testsuite>").cell("test", 1);
    for ((_, _, reason), test) in cases.iter().zip(cell["tests"].as_array().unwrap()) {
        assert!(
            test["status"] == "failed" && test["reason"].as_str().unwrap().contains(reason),
            "{test}"
        );
    }
    assert_eq!(cell["tests"][5]["cause"], "tests-skipped");
}

#[test]
fn the_probe_the_counter_and_the_trace_run_on_glibc_2_17() {
    let sysroot =
        conda_tool("sysroot_linux-64", "2.17").join("x86_64-conda-linux-gnu/sysroot/lib64");
    let project =
        Project::empty().with("SYSROOT", sysroot.display()).with("BUILT", env!("OUT_DIR"));
    project.write("driver.c", include_str!("../fixtures/gpu/driver.c"));
    let script = r#"
        mkdir gpu record; cp $BUILT/counter gpu/libcuda.so.1; : >files
        gcc -shared -fPIC -nostdlib -DNAME='"Old"' -DCAPABILITY=90 -DCUDA=12040 -DCOUNT=1 \
            driver.c -o record/libmatrix-driver.so
        LD_BIND_NOW=1 LD_PRELOAD=$BUILT/trace MATRIX_FILE_LOG=files \
            $SYSROOT/ld-2.17.so --library-path $PWD/gpu:$SYSROOT $BUILT/probe
        cat record/kernels; tr '\0' '\n' <files"#;
    run(project.program("sh").args(["-ec", script]))
        .success()
        .says("gpu=Old")
        .says("squares\n")
        .says("record/kernels");
}

#[test]
fn apptainers_silent_loss_of_the_gpu_is_not_a_pass() {
    let said = with_tests("./app", "").run("test --engine apptainer --format json").json();
    let has_gpu = cuda_matrix::internals::has_gpu();
    assert_eq!(verdict(&said["cells"][0]), if has_gpu { "passed" } else { "built no-gpu" });
}
