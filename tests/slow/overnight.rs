//! What an unattended sweep meets: kills, other sweeps, a full disk and too little memory.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use itertools::Itertools;
use rustix::process::Signal;

use crate::support::{
    ENGINES, Output, Project, archive, is_running, run, server::Server, signal, verdict, wait_until,
};

const KILLS: usize = 100;
/// The first ones fall while the toolchain itself is being fetched.
const KILLS_FROM_COLD: usize = 10;

fn store(project: &Project) -> PathBuf {
    Path::new(&project.env["MATRIX_CACHE_DIR"]).join("store-1")
}

fn names(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .sorted()
        .collect()
}

/// Three cells, of which the second fails. All need a part that no store has yet.
fn with_new_part(project: &Project, server: &Server, build: &str) {
    let noise = std::iter::repeat_with(|| fastrand::u8(..)).take(2000).collect_vec();
    let paths = (0..1500).map(|number| format!("tool/share/{number}")).collect_vec();
    let sha256 = archive(
        project.outer.path(),
        "tool.tar.gz",
        &paths.iter().map(|path| (path.as_str(), &noise[..])).collect_vec(),
    );
    let yaml = format!(
        "build: test $(ls /opt/matrix/own/tool/share | wc -l) = 1500; test $MATRIX_N != 2; \
         {build}nvcc -ptx main.cu
parts: {{tool: {{1: {{url: '{}/tool.tar.gz', sha256: '{sha256}'}}}}}}\nmatrix: {{cuda: 12.4, gcc: \
         11, tool: 1, n: [1, 2, 3]}}",
        server.url
    );
    project.write("matrix.yaml", &yaml);
}

#[test]
fn after_a_kill_at_any_moment_the_next_run_gives_the_same_verdicts() {
    let project = Project::new("").with_empty_store();
    let server = Server::serve(project.outer.path());
    let (mut random, mut span) = (fastrand::Rng::with_seed(9), Duration::from_secs(3));
    for kill in 0..KILLS {
        let build = format!("build --engine {}", ENGINES[kill % 2]);
        with_new_part(&project, &server, "");
        fs::remove_file(project.path(".matrix/results.json")).ok();
        let mut child =
            project.command(&build).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let waited = span.mul_f64(random.f64());
        std::thread::sleep(waited);
        signal(&child, Signal::KILL);
        child.wait().unwrap();
        if kill + 1 < KILLS_FROM_COLD {
            continue;
        }
        let report = project.run("report --last --format json");
        let done = if report.stdout.is_empty() {
            let words = if report.code == 2 { "no results yet" } else { "could not be saved" };
            report.says(words);
            Vec::new()
        } else {
            report.json()["cells"].as_array().unwrap().clone()
        };
        let started = std::time::Instant::now();
        let cells = project.cells(&build, 1);
        // The kills are spread over about as long as a run takes on this machine.
        span = (span * 3 + (started.elapsed() + waited / 2).min(span * 2)) / 4;
        assert_eq!(
            cells.iter().map(verdict).join(", "),
            "built, failed build, built",
            "kill {kill}"
        );
        for (before, after) in
            done.iter().zip(&cells).filter(|(before, _)| before["status"] == "built")
        {
            assert_eq!(after["cached"], true, "kill {kill} lost {}", before["id"]);
        }
        assert_eq!(
            [names(&store(&project).join("tmp")), names(&store(&project).join("work"))],
            [[""; 0]; 2],
            "kill {kill}"
        );
    }
    project.cells("build --engine docker", 1);
    let owners =
        run(Command::new("docker").args(["ps", "-a", "--format", "{{.Labels}}"])).success().stdout;
    assert!(!owners.contains(&project.env["MATRIX_CACHE_DIR"]), "{owners}");
    assert_eq!(names(&project.folder), [".matrix", "main.cu", "matrix.lock", "matrix.yaml"]);
}

#[test]
fn four_sweeps_share_one_store_and_clean_spares_what_is_in_use() {
    let first = Project::new("").with_empty_store().with("MATRIX_ENGINE", "apptainer");
    let server = Server::serve(first.outer.path());
    with_new_part(&first, &server, "");
    let others = [(); 2].map(|()| {
        Project::new(&first.read("matrix.yaml"))
            .with("MATRIX_CACHE_DIR", &first.env["MATRIX_CACHE_DIR"])
            .with("MATRIX_ENGINE", "apptainer")
    });
    let start = |project: &Project, line: &str| {
        project.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let sweeps = [&first, &first, &others[0], &others[1]]
        .map(|project| start(project, "build --format json"));
    let outputs = sweeps.map(|sweep| Output::from(sweep.wait_with_output().unwrap()).exits(1));
    for output in &outputs {
        assert_eq!(
            output.json()["cells"].as_array().unwrap().iter().map(verdict).join(", "),
            "built, failed build, built"
        );
    }
    assert_eq!(server.requests_for("tool").len(), 1);
    assert_eq!(
        outputs
            .iter()
            .map(|output| output.stderr.matches("fetching cuda 12.4:").count())
            .sum::<usize>(),
        1
    );

    let foreign = [store(&first).with_file_name("notes"), store(&first).join("parts/notes")];
    foreign.iter().for_each(|path| fs::write(path, "mine").unwrap());
    let seconds = fastrand::u32(10_000..1_000_000).to_string();
    with_new_part(&first, &server, &format!("sleep {seconds}; "));
    let running = start(&first, "build n_1");
    wait_until("a cell is running", || is_running(&seconds));
    let kinds = || {
        names(&store(&first).join("parts"))
            .iter()
            .filter_map(|name| name.split('-').next())
            .join(" ")
    };
    assert_eq!(kinds(), "apptainer binutils cuda gcc notes os tool tool");
    first.run("clean").success().says("that another run is using");
    assert_eq!(kinds(), "apptainer binutils cuda gcc notes os tool");
    signal(&running, Signal::TERM);
    running.wait_with_output().unwrap();

    // The tool is now the least recently used.
    first
        .write("matrix.yaml", "build: nvcc -ptx main.cu\nmatrix: {cuda: 12.4, gcc: 11}")
        .run("build")
        .success();
    let size =
        first.run("clean --keep 1TB --format json").success().json()["left"].as_u64().unwrap();
    run(first.command("build").env("MATRIX_CACHE_LIMIT", (size - 1_000_000).to_string())).success();
    assert_eq!(kinds(), "apptainer binutils cuda gcc notes os");
    first.run("clean --engine docker").success();
    assert!(
        kinds() == "notes"
            && names(&store(&first).join("archives")).is_empty()
            && foreign.iter().all(|path| path.exists())
    );
}

/// The verdicts of two cells, of which the second runs `trouble`. `setup` runs before `matrix`, in
/// a mount namespace of its own.
fn verdicts_with(setup: &str, trouble: &str, code: i32) -> String {
    let project = Project::new(&format!(
        "build: test $MATRIX_N != 1 || {trouble}; nvcc -ptx main.cu\nmatrix: {{cuda: 12.4, gcc: \
         11, n: [1, 2]}}"
    ));
    project.run("shell n_1 --engine apptainer -- true").success();
    let script = format!(
        "{setup}; exec {} build -j 1 --engine apptainer --format json",
        env!("CARGO_BIN_EXE_matrix")
    );
    let cells =
        run(project.program("unshare").args(["--mount", "sh", "-ec", &script])).exits(code).json();
    cells["cells"].as_array().unwrap().iter().map(verdict).join(", ")
}

#[test]
fn a_full_disk_is_the_machines_fault() {
    let small = |variable: &str| {
        format!(
            "mkdir ../small; mount -t tmpfs -o size=30m tmpfs ../small; export \
             {variable}=$PWD/../small"
        )
    };
    assert_eq!(
        verdicts_with(&small("MATRIX_WORK_DIR"), "cat /dev/zero >huge", 3),
        "error build disk-full, built"
    );
    assert_eq!(
        verdicts_with(&small("MATRIX_CACHE_DIR"), "true", 3),
        "error provision disk-full, error provision disk-full"
    );
}

#[test]
fn a_build_killed_for_memory_is_the_machines_fault() {
    let name = format!("matrix-test-{}", fastrand::u32(..));
    let (group, limit) = match Path::new("/sys/fs/cgroup/memory").exists() {
        true => (format!("/sys/fs/cgroup/memory/{name}"), "memory.limit_in_bytes"),
        false => (format!("/sys/fs/cgroup/{name}"), "memory.max"),
    };
    let verdicts = verdicts_with(
        &format!("mkdir {group}; echo 700M >{group}/{limit}; echo $$ >{group}/cgroup.procs"),
        "tail /dev/zero",
        3,
    );
    fs::remove_dir(group).ok();
    assert_eq!(verdicts, "error build build-out-of-memory, built");
}

#[test]
fn a_build_that_prints_without_end_fails() {
    assert_eq!(verdicts_with("true", "yes $(seq 100)", 1), "failed build, built");
}
