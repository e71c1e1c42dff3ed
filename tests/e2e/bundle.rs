//! `pack` and `test --bundle`. The driver is a stand-in, so no kernel runs here.

use std::{
    collections::BTreeMap,
    fs,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{self, Output, Project, SMALL_ID, log_of, verdict};

/// Another machine: an empty folder, an empty store, and `b.bundle`.
fn elsewhere(bundle: &Path) -> Project {
    let machine = Project::empty();
    let store = machine.outer.path().join("a store: ä,\"");
    fs::copy(bundle, machine.path("b.bundle")).unwrap();
    machine.with("MATRIX_CACHE_DIR", store.display()).with("MATRIX_ENGINE", "host")
}

fn with_gpu(machine: Project, name: &str) -> Project {
    let driver = machine.outer.path().join("driver");
    support::stand_in_driver(&driver, name, 90, 12080);
    machine.with("LD_LIBRARY_PATH", driver.display())
}

pub fn with_gpu_in_apptainer(machine: Project) -> Project {
    let driver = machine.outer.path().join("driver");
    support::stand_in_driver(&driver, "Stand-in", 90, 12080);
    support::offer_driver_to_apptainer(&driver);
    let apptainer = support::conda_tool("apptainer", "1.4").join("bin");
    let path =
        format!("{}:{}:{}", driver.display(), apptainer.display(), std::env::var("PATH").unwrap());
    machine.with("PATH", path).with("MATRIX_ENGINE", "apptainer")
}

fn files_in(bundle: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut tar = tar::Archive::new(zstd::Decoder::new(fs::File::open(bundle).unwrap()).unwrap());
    let read = |entry: std::io::Result<tar::Entry<_>>| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    tar.entries().unwrap().map(read).collect()
}

#[test]
fn a_bundle_of_the_kernel_crate_is_small_and_runs_elsewhere() {
    let project = Project::copy_of(&["kernels", "matrix.yaml"]);
    project.run(&format!("pack {SMALL_ID} -o out/k.bundle")).success().says("packed 1 cell");
    let bundle = project.path("out/k.bundle");
    assert!(fs::metadata(&bundle).unwrap().len() < 20_000_000);

    let machine = elsewhere(&bundle);
    for engine in ["host", "docker"] {
        let cell = machine.cell(&format!("test --bundle b.bundle --offline --engine {engine}"), 3);
        assert_eq!(verdict(&cell), "built no-gpu", "{cell:#}");
        assert_eq!(cell["engine"], engine);
        assert!(cell["toolchain"]["cuda"].as_str().unwrap().starts_with("12.4."));
    }
    machine
        .run("test --bundle b.bundle --allow-untested")
        .success()
        .says("the OS was not the cell's");
    machine.run("report --format junit").success().says("skipped");

    // The stand-in lacks most of the driver, so gpu-tests starts and then finds that out.
    let machine = with_gpu(machine, "Stand-in");
    let cell = machine.cell("test --bundle b.bundle", 1);
    assert_eq!(cell["stage"], "test");
    assert!(log_of(&cell).contains("cudarc"), "{}", log_of(&cell));
}

#[test]
fn a_bundle_holds_what_the_tests_load_and_no_secret() {
    let project = Project::new(
        r#"
build: |
  echo "$TOKEN"
  mkdir lib plugins
  g++ -shared -fPIC helper.cpp -o lib/libhelper.so
  gcc -shared -fPIC plugin.c -o plugins/libplugin.so
  nvcc -arch=sm_90 -cudart shared main.cu uses.cpp \
      -Llib -lhelper -Xlinker -rpath,$PWD/lib -ldl -o app
  echo junk >junk.o
  gcc -w launch.c -ldl -o launch
test: |
  ./app | tee out | grep -x "helper plugin"
  test "$(sed s/a/b/ data.txt | awk '{print $1}')" = b
  test ! -e *.o -a ! -e .git -a "$TOKEN" = from-the-gpu-machine -a -z "${PRIVATE-}"
  echo changed >data.txt
  python tests.py
  ./launch cudart _Z5twicePf
  test $MATRIX_KIND = good
artifacts: [app, launch]
runtime: [plugins, libgomp]
pass_env: TOKEN
pip: six
matrix: {cuda: 12.4, gcc: 11, python: 3.12, os: debian12, kind: [bad, good, known]}
overrides: [{when: {kind: known}, expect_failure: it is known, expect_failure_at: test}]
"#,
    )
    .with("TOKEN", "a-token-of-the-builder")
    .with_launcher();
    project
        .write("main.cu", "__global__ void twice(float* v) { v[threadIdx.x] *= 2; }")
        .write("helper.cpp", "#include <string>\nstd::string helper() { return \"helper\"; }")
        .write("plugin.c", "char plugin[] = \"plugin\";")
        .write("data.txt", "a\n")
        .write(".netrc", "password a-password-in-the-project")
        .write(
            "tests.py",
            "import ctypes, six, sqlite3, sys\nassert sys.version_info[:2] == (3, \
             12)\nctypes.CDLL('libcudart.so.12')",
        )
        .write(
            "uses.cpp",
            r#"#include <dlfcn.h>
            #include <iostream>
            std::string helper();
            int main() {
                void* plugin = dlopen("plugins/libplugin.so", RTLD_NOW);
                std::cout << helper() << " " << (char*)dlsym(plugin, "plugin") << "\n";
                return !dlopen("libcuda.so.1", RTLD_NOW) || !dlopen("libgomp.so.1", RTLD_NOW);
            }"#,
        );
    project.git("init");
    project.run("pack -o all.bundle").success();
    let bundle = project.path("all.bundle");
    assert!(project.cells("build", 0).iter().all(|cell| cell["cached"] == true));

    let files = files_in(&bundle);
    for (name, bytes) in &files {
        let banned = ["/.git/", "/stubs/", "libcuda.so", "/bin/nvcc", "/cc1", "matrix.yaml"];
        assert!(!banned.iter().any(|word| name.contains(word)), "{name}");
        for secret in ["a-token-of-the-builder", "a-password-in-the-project"] {
            assert!(memchr::memmem::find(bytes, secret.as_bytes()).is_none(), "{name}");
        }
    }
    assert!(
        !files.keys().any(|name| name.ends_with("os-libraries/libselinux.so.1")),
        "`sed` is the machine's own"
    );
    let pythons =
        files.iter().filter(|(name, bytes)| name.ends_with("/bin/python3.12") && !bytes.is_empty());
    assert_eq!(pythons.count(), 1, "three cells share one copy");

    let machine = || elsewhere(&bundle).with("TOKEN", "from-the-gpu-machine").with("PRIVATE", "x");
    let (first, second) = (with_gpu(machine(), "Model A"), with_gpu(machine(), "Model B"));
    let cells = first.cells("test --bundle b.bundle", 1);
    let verdicts: Vec<_> = cells.iter().map(verdict).collect();
    assert_eq!(
        verdicts,
        ["failed test", "passed", "expected-failure test"],
        "{}",
        log_of(&cells[1])
    );
    assert!(cells[0]["log_tail"].as_str().unwrap().contains("helper plugin"));

    let again = cells[1]["reproduce"].as_str().unwrap().strip_prefix("matrix ").unwrap();
    assert_eq!(verdict(&second.cell(again, 0)), "passed");
    second.run("test --bundle b.bundle cuda11").exits(2).says("kind_known");
    let results = second.path(".matrix/results.json");
    let merged =
        first.cells(&format!("report --merge .matrix/results.json {}", results.display()), 1);
    let passed = merged.iter().filter(|cell| cell["status"] == "passed");
    assert_eq!(passed.map(|cell| &cell["axes"]["gpu"]).collect::<Vec<_>>(), ["Model A", "Model B"]);

    let contained = with_gpu_in_apptainer(machine());
    let cell = contained.cell("test --bundle b.bundle kind_good --offline", 0);
    assert_eq!((verdict(&cell).as_str(), &cell["notes"]), ("passed", &json!([])));
}

#[test]
fn pack_refuses_what_is_not_built_and_what_holds_a_secret() {
    let project = Project::new(
        r#"
build: test $MATRIX_KIND != bad && nvcc main.cu -o app && echo "key=$TOKEN" >settings
pass_env: TOKEN
overrides: [{when: {kind: [bad, good]}, test: ./app}]
matrix: {cuda: 12.4, gcc: 11, os: debian12, kind: [bad, good, untested]}
"#,
    )
    .with("TOKEN", "a-token-of-the-builder");
    project.run("pack -o b").exits(2).says("kind_untested has no `test` command");
    project.run("pack kind_bad -o b").exits(1).says("no bundle was written");
    project.run("pack kind_good -o b").exits(2).says("settings holds the value of $TOKEN");
    assert!(!project.path("b").exists());
    let said = project
        .run("pack kind_bad kind_good -o b --allow-env-values --format json")
        .exits(1)
        .json();
    assert_eq!(said["packed"], json!([format!("{SMALL_ID}-kind_good")]));
    assert!(files_in(&project.path("b")).contains_key("cells/0/cell/src/app"));
}

/// A bundle in the first format, written out here so that no change to `pack` can change it.
struct ByHand {
    manifest: Value,
    tar: tar::Builder<Vec<u8>>,
}

impl ByHand {
    fn new(command: &str) -> Self {
        let manifest = json!({
            "format": 1,
            "results": {"version": 1, "cells": [
                {
                    "id": "cuda12.4",
                    "axes": {"cuda": "12.4"},
                    "status": "built",
                    "toolchain": {"cuda": "12.4.131"},
                },
            ]},
            "tests": [{
                "command": command, "folder": "/cell/src",
                "variables": {"PATH": "/usr/bin:/bin"}, "pass_env": [],
                "network": null, "timeout_seconds": 600, "expect_failure": null,
                "library_folders": [], "glibc": "2.17",
            }],
        });
        let folder = tempfile::tempdir().unwrap();
        let (source, launcher) = (
            support::repository().join("tests/fixtures/gpu/launch.c"),
            folder.path().join("launcher"),
        );
        support::run(Command::new("gcc").arg(source).arg("-ldl").arg("-o").arg(&launcher))
            .success();
        Self { manifest, tar: tar::Builder::new(Vec::new()) }
            .file("cells/0/cell/src/launch", &fs::read(launcher).unwrap())
            .file("cells/0/cell/src/data", b"")
            .file("cells/0/cell/home/.matrix-gpu-probe", b"")
            .file("cells/0/opt/matrix/run/own.conf", b"")
    }

    fn file(mut self, name: &str, bytes: &[u8]) -> Self {
        let mut header = tar::Header::new_old();
        // The tar crate would refuse `..`.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        header.set_mode(0o755);
        header.set_cksum();
        self.tar.append(&header, bytes).unwrap();
        self
    }

    fn link(mut self, name: &str, target: &Path) -> Self {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_size(0);
        self.tar.append_link(&mut header, name, target).unwrap();
        self
    }

    fn with(mut self, pointer: &str, value: Value) -> Self {
        *self.manifest.pointer_mut(pointer).unwrap() = value;
        self
    }

    fn on_a_machine(self) -> Project {
        let manifest = self.manifest.to_string();
        let tar = self.file("bundle.json", manifest.as_bytes()).tar.into_inner().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, zstd::encode_all(&tar[..], 1).unwrap()).unwrap();
        with_gpu(elsewhere(file.path()), "Stand-in")
    }
}

const LAUNCHES: &str = "cat data; ./launch direct any";
const TEST: &str = "test --bundle b.bundle";

#[test]
fn the_first_format_still_runs_with_the_usual_verdicts() {
    let outcome = |bundle: ByHand, code| verdict(&bundle.on_a_machine().cell(TEST, code));
    // What a test leaves running must not hold up the verdict.
    assert_eq!(outcome(ByHand::new(&format!("sleep 900 &\n{LAUNCHES}")), 0), "passed");
    assert_eq!(outcome(ByHand::new("true"), 3), "built gpu-unproven");
    assert_eq!(
        outcome(ByHand::new("sleep 900").with("/tests/0/timeout_seconds", json!(3)), 1),
        "failed test"
    );
    let usual = || ByHand::new(LAUNCHES);
    assert_eq!(outcome(usual().with("/tests/0/glibc", json!("9.1")), 3), "built glibc-too-old");
    assert_eq!(
        outcome(usual().with("/results/cells/0/toolchain/cuda", json!("13.0.1")), 3),
        "built driver-too-old"
    );
}

#[test]
fn ctrl_c_ends_the_test_and_leaves_a_report() {
    let machine = ByHand::new("echo waiting; sleep 900").on_a_machine();
    let child =
        machine.command(TEST).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let log = machine.path(".matrix/logs/cuda12.4.log");
    support::wait_until("the test runs", || {
        fs::read_to_string(&log).is_ok_and(|log| log.contains("waiting"))
    });
    support::signal(&child, rustix::process::Signal::INT);
    Output::from(child.wait_with_output().unwrap()).exits(3);
    assert_eq!(verdict(&machine.cell("report", 3)), "not-run");
    let work = PathBuf::from(&machine.env["MATRIX_CACHE_DIR"]).join("store-1/work");
    assert_eq!(fs::read_dir(work).unwrap().count(), 0);
}

#[test]
fn without_an_engine_the_message_names_the_host() {
    let machine = ByHand::new("true").on_a_machine().with("PATH", "/nonexistent");
    let machine = machine.with("DOCKER_HOST", "unix:///nonexistent/docker.sock");
    machine.run(&format!("{TEST} --engine auto --offline")).exits(3).says("--engine host");
    machine.run(&format!("{TEST} --engine nix")).exits(2);
}

#[test]
fn a_bad_bundle_is_refused_and_touches_nothing_outside() {
    let outside = tempfile::tempdir().unwrap();
    let usual = || ByHand::new(LAUNCHES);
    let refused = |bundle: ByHand, why: &str| bundle.on_a_machine().run(TEST).exits(2).says(why);
    refused(usual().with("/format", json!(3)), "needs a newer `matrix`");
    refused(usual().with("/tests", json!([])), "incomplete");
    refused(usual().with("/results/cells/0/id", json!("cuda/../../x")), "not the id of a cell");
    refused(usual().file("../../escaped", b""), "leads out");
    for folder in ["cell/src", "opt/matrix"] {
        let bundle = usual().link(&format!("cells/0/{folder}"), outside.path());
        refused(bundle, "has no folder");
    }
    let through_links = usual()
        .file(&format!("{}/made", outside.path().display()), b"")
        .link("cells/0/way", outside.path())
        .file("cells/0/way/escaped", b"")
        .link("cells/0/opt/matrix/run/cell.sh", &outside.path().join("script"));
    through_links.on_a_machine().run(TEST).success();
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);

    let machine = usual().on_a_machine();
    let whole = fs::read(machine.path("b.bundle")).unwrap();
    for damaged in [&whole[..whole.len() - 3], b"text"] {
        fs::write(machine.path("b.bundle"), damaged).unwrap();
        machine.run(TEST).exits(2).says("cannot use b.bundle as a bundle");
    }
}
