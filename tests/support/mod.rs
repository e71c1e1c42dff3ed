//! Runs the real `matrix` on projects in temporary folders.

// Each test program uses a part of this.
#![allow(dead_code, unused_imports)]

pub mod debian;
pub mod dockerd;
mod driver;
pub mod edits;
mod processes;
pub mod registry;
pub mod server;

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cuda_matrix::internals::{FileLock, Lock, Request};
use serde_json::Value;
use tempfile::TempDir;

pub use self::{driver::*, processes::*};

/// The cell for tests that are not about any one toolchain.
pub const SMALL: &str = "matrix: {cuda: 12.4, gcc: 11, os: debian12}";
pub const SMALL_ID: &str = "cuda12.4-gcc11-debian12";
pub const KERNEL: &str = include_str!("../fixtures/kernel/main.cu");
pub const ENGINES: [&str; 2] = ["docker", "apptainer"];
/// Nothing listens here. It keeps a test from ever calling NVIDIA or a public registry.
pub const NOWHERE: &str = "http://127.0.0.1:9/";
const NOBODY: u32 = 65534;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn is_root() -> bool {
    rustix::process::getuid().is_root()
}

/// Outlives a test run, so that toolchains are fetched once.
pub fn shared_folder() -> PathBuf {
    let folder =
        std::env::temp_dir().join(format!("matrix-tests-{}", rustix::process::getuid().as_raw()));
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub struct Project {
    /// Holds the project's folder, and room beside it.
    pub outer: TempDir,
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
    user: Option<u32>,
    shares_pins: bool,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// With no file at all.
    pub fn empty() -> Self {
        Self::named("project")
    }

    pub fn named(name: &str) -> Self {
        let outer = tempfile::Builder::new()
            .prefix("matrix-test-")
            .permissions(Permissions::from_mode(0o755))
            .tempdir()
            .unwrap();
        let folder = outer.path().join(name);
        fs::create_dir(&folder).unwrap();
        let store = shared_folder().join("store").display().to_string();
        let env = [
            ("MATRIX_CACHE_DIR", store.as_str()),
            ("MATRIX_NVIDIA_MIRROR", NOWHERE),
            ("MATRIX_IMAGE_MIRROR", NOWHERE),
            ("MATRIX_DEBIAN_ARCHIVE", "none"),
            ("MATRIX_DEBIAN_SNAPSHOTS", "none"),
            ("RUST_BACKTRACE", "0"),
        ];
        Self {
            outer,
            folder,
            env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            user: None,
            shares_pins: false,
        }
    }

    /// With `main.cu`, and with the pins that other tests have found, which saves locking again.
    pub fn new(yaml: &str) -> Self {
        let project = Self::empty().sharing_pins();
        project.write("matrix.yaml", yaml).write("main.cu", KERNEL);
        project
    }

    /// One small cell that builds `main.cu` into `app`, with `more` added to the file.
    pub fn small(more: &str) -> Self {
        Self::new(&format!("build: nvcc main.cu -o app\nartifacts: app\n{SMALL}\n{more}"))
    }

    /// A Python package with a kernel, for a manylinux cell.
    pub fn wheel() -> Self {
        let project = Self::empty().sharing_pins();
        project.add(&repository().join("tests/fixtures/wheel"), "");
        project
    }

    /// A copy of these files and folders of the repository.
    pub fn copy_of(paths: &[&str]) -> Self {
        let project = Self::empty().sharing_pins();
        for path in paths {
            project.add(&repository().join(path), Path::new(path).file_name().unwrap());
        }
        project
    }

    /// Copies a file or a folder in, without what builds have left in it.
    pub fn add(&self, from: &Path, to: impl AsRef<Path>) {
        let is_source = |entry: &walkdir::DirEntry| {
            !["target", "dist", ".matrix", "matrix.lock"]
                .iter()
                .any(|name| entry.file_name() == *name)
        };
        for entry in walkdir::WalkDir::new(from)
            .into_iter()
            .filter_entry(is_source)
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let target: PathBuf = self
                .folder
                .join(&to)
                .join(entry.path().strip_prefix(from).unwrap())
                .components()
                .collect();
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(entry.path(), target).unwrap();
        }
    }

    pub fn sharing_pins(mut self) -> Self {
        Lock::load(&shared_folder().join("pins.lock"))
            .unwrap()
            .save(&self.path("matrix.lock"))
            .unwrap();
        self.shares_pins = true;
        self
    }

    /// For tests that lock against sources of their own.
    pub fn with_own_pins(mut self) -> Self {
        fs::remove_file(self.path("matrix.lock")).ok();
        self.shares_pins = false;
        self
    }

    /// Keeps the pins that it has, and gives none back.
    pub fn keeping_pins_private(mut self) -> Self {
        self.shares_pins = false;
        self
    }

    pub fn with_empty_store(self) -> Self {
        let store = self.outer.path().join("store");
        self.with("MATRIX_CACHE_DIR", store.display())
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.env.insert(name.to_owned(), value.to_string());
        self
    }

    /// Runs `matrix` without root and without Docker.
    #[expect(clippy::wrong_self_convention, reason = "it reads as English")]
    pub fn as_ordinary_user(mut self) -> Self {
        if is_root() {
            let home = shared_folder().join("ordinary");
            fs::create_dir_all(&home).unwrap();
            std::os::unix::fs::chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
            // The checkout may be in a folder that others cannot enter.
            fs::copy(env!("CARGO_BIN_EXE_matrix"), self.outer.path().join("matrix")).unwrap();
            self.user = Some(NOBODY);
            self = self
                .with("HOME", home.display())
                .with("MATRIX_CACHE_DIR", home.join("store").display());
        }
        self.with("DOCKER_HOST", "unix:///nonexistent/docker.sock")
    }

    /// Adds the source of the program that [`LAUNCH`] runs.
    pub fn with_launcher(self) -> Self {
        self.write("launch.c", include_str!("../fixtures/gpu/launch.c"));
        self
    }

    pub fn with_stand_in_gpu(self, name: &str, capability: u32, cuda: u32) -> Self {
        self.with_stand_in_gpus(1, name, capability, cuda)
    }

    /// Puts the stand-in driver on the loader's path, through `mounts`. For Apptainer, as Docker
    /// refuses the GPU request.
    pub fn with_stand_in_gpus(self, count: u32, name: &str, capability: u32, cuda: u32) -> Self {
        let folder = self.outer.path().join("driver");
        stand_in_driver_of(count, &folder, name, capability, cuda);
        let yaml = self.read("matrix.yaml");
        self.write(
            "matrix.yaml",
            &format!("{yaml}\nmounts: ['{}:/usr/local/lib']\n", folder.display()),
        );
        self.with("MATRIX_ENGINE", "apptainer")
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.join(path)
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs_err::read_to_string(self.path(path)).unwrap()
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(from), "{path} has no `{from}`");
        self.write(path, &text.replace(from, to))
    }

    /// Another program, as the same user and with the same variables.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env_remove("MATRIX_ENGINE")
            .envs(&self.env)
            .stdin(Stdio::null());
        if let Some(user) = self.user {
            run(Command::new("chown")
                .args(["-Rh", &format!("{user}:{user}")])
                .arg(self.outer.path()))
            .success();
            command.uid(user).gid(user);
        }
        command
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(
            self.user
                .map_or(env!("CARGO_BIN_EXE_matrix").into(), |_| self.outer.path().join("matrix")),
        );
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        run(&mut self.command(line))
    }

    /// Runs with `--format json`, checks the exit code, and gives the cells.
    #[track_caller]
    pub fn cells(&self, line: &str, code: i32) -> Vec<Value> {
        self.run(&format!("{line} --format json")).exits(code).json()["cells"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// The same, for a command about one cell.
    #[track_caller]
    pub fn cell(&self, line: &str, code: i32) -> Value {
        let cells = self.cells(line, code);
        assert_eq!(cells.len(), 1, "{cells:#?}");
        cells[0].clone()
    }

    /// Runs a script in a cell, and gives what it printed. `cell` may hold options too.
    #[track_caller]
    pub fn inside(&self, cell: &str, script: &str) -> String {
        run(self.command(&format!("shell {cell} -- bash -ec")).arg(script)).success().stdout
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        let settings = "-c user.name=Test -c user.email=test@example.invalid -c \
                        protocol.file.allow=always -c init.defaultBranch=main";
        run(self.program("git").args(shlex::split(&format!("{settings} {line}")).unwrap()))
            .success()
            .stdout
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if let (true, Ok(own)) = (self.shares_pins, Lock::load(&self.path("matrix.lock"))) {
            let path = shared_folder().join("pins.lock");
            let _turn = FileLock::wait(&path.with_extension("turn"));
            let mut shared = Lock::load(&path).unwrap_or_default();
            for (name, pin) in own.parts {
                shared.parts.entry(name).or_insert(pin);
            }
            shared.save(&path).ok();
        }
    }
}

pub fn run(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| {
        panic!(
            "cannot run {:?}: {error}. .ci/setup installs what the tests need",
            command.get_program()
        )
    });
    Output::from(output)
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let start: String = self.stdout.chars().take(6000).collect();
        assert_eq!(self.code, code, "\n{start}\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}\n{}", self.stdout, self.stderr))
    }
}

/// A cell's status, stage and cause, as in `failed verify no-gpu-code`.
pub fn verdict(cell: &Value) -> String {
    ["status", "stage", "cause"]
        .iter()
        .filter_map(|key| cell[key].as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn log_of(cell: &Value) -> String {
    String::from_utf8_lossy_owned(fs_err::read(cell["log"].as_str().unwrap()).unwrap())
}

/// What the commands of the build printed.
pub fn printed(cell: &Value) -> String {
    let log = log_of(cell);
    log.split_once("[matrix] ready=yes\n").expect(&log).1.to_owned()
}

/// How many compiles ran, and how many were reused.
pub fn compiles(cell: &Value) -> (u64, u64) {
    let count = |name: &str| cell["compiles"][name].as_u64().unwrap_or_else(|| panic!("{cell}"));
    (count("ran"), count("reused"))
}

/// The folder of a conda-forge program, which is fetched into the tests' store.
pub fn conda_tool(name: &str, version: &str) -> PathBuf {
    conda_environment(&Request { glibc: "2.28".parse().ok(), ..Request::tool(name, version) })
}

pub fn conda_environment(request: &Request) -> PathBuf {
    use cuda_matrix::internals::{Policy, Provider, Store};
    let provider = Provider::with_store(
        Store::at(&shared_folder().join("store"), None),
        None,
        Policy::default(),
    )
    .unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(provider.tool(request)).unwrap().root.clone()
}

/// Runs a command in a SIF as its user would. Not every machine lets its users mount one.
#[track_caller]
pub fn in_sif(sif: &Path, command: &[&str]) -> Output {
    let (user, bin) =
        (Project::empty().as_ordinary_user(), conda_tool("apptainer", "1.4").join("bin"));
    let mut apptainer = user.program(bin.join("apptainer"));
    apptainer.env("PATH", format!("{}:/usr/bin", bin.display()));
    run(apptainer.args(["--silent", "exec", "--userns", "--unsquash"]).arg(sif).args(command))
        .success()
}

/// A command for `build`, and one for `test` that launches the kernel of `main.cu` with no variable
/// to help it.
pub const BUILD_LAUNCHER: &str = "gcc -w launch.c -ldl -o launch";
pub const LAUNCH: &str = "env - ./launch direct _Z5twicePf";

/// Writes a .tar.gz with these files into `folder`, and gives its SHA-256.
pub fn archive(folder: &Path, name: &str, files: &[(&str, &[u8])]) -> String {
    let mut tar =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        tar.append_data(&mut header, path, *content).unwrap();
    }
    fs::write(folder.join(name), tar.into_inner().unwrap().finish().unwrap()).unwrap();
    sha256(&folder.join(name))
}

pub fn sha256(path: &Path) -> String {
    use sha2::Digest;
    hex::encode(sha2::Sha256::digest(fs::read(path).unwrap()))
}
