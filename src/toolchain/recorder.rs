//! The recorder: `matrix` itself, inside a cell, between a build and each compiler.
//!
//! It runs on copies of this machine's loader and libraries, so the cell's glibc does not matter.

use std::{
    ffi::{CStr, OsStr, OsString},
    io::ErrorKind,
    os::unix::{
        ffi::OsStrExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use memmap2::Mmap;

use super::{
    Covered,
    compiles::{self, Compile},
    nvcc::{self, CICC, NVLINK, PTXAS},
    rustc::RUSTC,
};
use crate::{
    base::{file_lock::FileLock, files, text},
    inspect,
    model::paths,
    parts::store::Store,
};

/// The first argument by which `matrix` knows that it is the recorder.
pub(crate) const SUBCOMMAND: &str = "record-compile";
/// Where a compile in a sandbox of its own, such as Bazel's, can still write.
pub(crate) const SANDBOX_RECORD: &str = "/dev/shm/.matrix-compiles";
const FILE_LOG: &str = "MATRIX_FILE_LOG";
/// The build's own `LD_PRELOAD`, which suits the cell's glibc and not the recorder's.
const PRELOAD: &str = "MATRIX_PRELOAD";
const PRELOADED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/file_log"));
const THIS_PROGRAM: &str = "/proc/self/exe";

/// The folder that a cell sees as [`paths::RECORDER`]. `clean` leaves it alone while this is held.
pub(crate) struct Recorder {
    pub folder: PathBuf,
    _in_use: FileLock,
}

impl Recorder {
    pub(crate) async fn install(store: &Store) -> Result<Self> {
        let program = fs_err::metadata(THIS_PROGRAM)?;
        let name = format!("recorder-{}", text::digest(&(program.len(), program.modified()?)));
        let in_use = store.hold(&name).await?;
        let make = async |staging: &Path| {
            let folder = staging.join("recorder");
            files::blocking(move || lay_out(&folder).map(|()| folder)).await
        };
        Ok(Self { folder: store.once("caches", &name, make).await?, _in_use: in_use })
    }

    /// What stands in for a compiler whose real file the cell has at `real`.
    pub(crate) fn cover(compiler: &Covered, real: &Path) -> String {
        let (part, real, calls) = (compiler.role.name(), real.display(), compiler.only_with);
        format!(
            "#!/bin/sh\ncase \"$*\" in {calls}) ;; *) exec {real} \"$@\" ;; esac\nset -- {part} \
             \"$0\" {real} \"$@\"\n. {}/record.sh\n",
            paths::RECORDER
        )
    }
}

fn lay_out(folder: &Path) -> Result<()> {
    const HERE: &str = paths::RECORDER;
    fs_err::create_dir(folder)?;
    fs_err::copy(THIS_PROGRAM, folder.join("matrix"))?;
    fs_err::write(folder.join("file-log.so"), PRELOADED)?;
    // A static program has no loader.
    let mut loader = String::new();
    for (path, is_loader) in loaded_libraries() {
        let name = path.file_name().unwrap_or_default();
        fs_err::copy(&path, folder.join(name))?;
        if is_loader {
            loader = format!("{HERE}/{} --library-path {HERE}", name.display());
        }
    }
    let start = format!(
        "export {PRELOAD}=\"${{LD_PRELOAD-}}\"\nunset LD_PRELOAD\nexec {loader} {HERE}/matrix \
         {SUBCOMMAND} \"$@\"\n"
    );
    Ok(fs_err::write(folder.join("record.sh"), start)?)
}

/// Each with whether it is the loader.
fn loaded_libraries() -> Vec<(PathBuf, bool)> {
    type Found = Vec<(PathBuf, bool)>;
    unsafe extern "C" fn add(
        library: *mut libc::dl_phdr_info,
        _: usize,
        found: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the loader passes a valid entry, and `found` is the vector below.
        unsafe {
            let path = OsStr::from_bytes(CStr::from_ptr((*library).dlpi_name).to_bytes());
            let is_loader = (*library).dlpi_addr == libc::getauxval(libc::AT_BASE);
            (*found.cast::<Found>()).push((path.into(), is_loader));
        }
        0
    }
    let mut found = Found::new();
    // SAFETY: `add` only reads the entries, and `found` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut found).cast()) };
    found.retain(|(path, _)| path.is_absolute() && path != Path::new(THIS_PROGRAM));
    found
}

/// Runs a compiler and ends as it did. The arguments: its part, the name that it was called by,
/// its real path, and its own.
pub(crate) fn main(arguments: &[OsString]) -> ! {
    let status = record(arguments).unwrap_or_else(|error| {
        eprintln!("matrix: error: cannot record this compile: {error:#}");
        std::process::exit(1)
    });
    if let Some(signal) = status.signal() {
        // SAFETY: neither call touches memory.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}

fn record(arguments: &[OsString]) -> Result<ExitStatus> {
    let [part, called_as, real, arguments @ ..] = arguments else { bail!("it names no compiler") };
    let log = tempfile::NamedTempFile::new_in("/dev/shm")
        .or_else(|_| tempfile::NamedTempFile::new_in(paths::RECORD))?;
    let mut preload = std::env::var_os(PRELOAD).unwrap_or_default();
    let is_step = std::env::var_os(FILE_LOG).is_some();
    if !is_step {
        preload.push(format!(" {}/file-log.so", paths::RECORDER));
    }
    let mut command = Command::new(real);
    command.arg0(called_as).args(arguments).env_remove(PRELOAD);
    command.env("LD_PRELOAD", preload).env(FILE_LOG, log.path());
    // SAFETY: this is one system call. It ends the compiler if a build tool ends only the recorder.
    unsafe {
        command.pre_exec(|| {
            Ok(rustix::process::set_parent_process_death_signal(Some(
                rustix::process::Signal::KILL,
            ))?)
        })
    };
    let status = command.status().with_context(|| format!("cannot run {}", real.display()))?;

    let folder = std::env::current_dir().unwrap_or_default();
    let mut compile = Compile {
        tool: Path::new(real).file_name().unwrap_or_default().to_string_lossy().into_owned(),
        part: part.to_string_lossy().into_owned(),
        is_step,
        is_probe: is_probe(&folder, arguments),
        folder: folder.to_string_lossy().into_owned(),
        ..Compile::default()
    };
    let opened = fs_err::read(log.path())?;
    let paths = |mode: u8| {
        let entries = opened.split(|byte| *byte == 0).filter_map(|it| it.strip_prefix(&[mode]));
        entries.unique().map(|path| Path::new(OsStr::from_bytes(path))).collect_vec()
    };
    let (read, written) = (paths(b'r'), paths(b'w'));
    let names = |path: &&Path| path.to_string_lossy().into_owned();
    compile.read = read.iter().filter(|path| !written.contains(path)).map(names).collect();
    for path in written.iter().filter(|path| status.success() && path.is_file()) {
        compile.wrote.push(names(path));
        add_code(&mut compile, path, arguments);
    }
    let asks_for_native = |word: &OsString| {
        ["-march=native", "target-cpu=native"].iter().any(|it| word.to_string_lossy().contains(it))
    };
    compile.is_native = !compile.wrote.is_empty() && arguments.iter().any(asks_for_native);
    match compile.append_to(&Path::new(paths::RECORD).join(compiles::FILE)) {
        Err(error)
            if matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::NotFound) =>
        {
            compile.append_to(Path::new(SANDBOX_RECORD))?
        }
        appended => appended?,
    }
    Ok(status)
}

/// GPU code counts only from the program that translates it. A driver may just pass it on.
fn add_code(compile: &mut Compile, output: &Path, arguments: &[OsString]) {
    // SAFETY: the build does not touch a compile's output before that compile has ended.
    let Ok(bytes) = std::fs::File::open(output).and_then(|file| unsafe { Mmap::map(&file) }) else {
        return;
    };
    match compile.tool.as_str() {
        CICC if output.as_os_str().as_bytes().ends_with(b".stub.c")
            && nvcc::makes_lto(arguments) =>
        {
            compile.lto_kernels = nvcc::kernels_in_stub(&String::from_utf8_lossy(&bytes));
        }
        CICC | PTXAS | NVLINK | RUSTC => compile.kernels.extend(inspect::kernels(&bytes)),
        _ => compile.host_code.extend(inspect::host_code(&bytes)),
    }
}

/// CMake, Meson and Autoconf compile programs of their own, and the project's checks, to learn what
/// works.
fn is_probe(folder: &Path, arguments: &[OsString]) -> bool {
    let is_for_probes = |name: &OsStr| {
        ["CMakeScratch", "CMakeTmp", "meson-private"].iter().any(|known| name == *known)
            || name.as_bytes().starts_with(b"CompilerId")
    };
    let is_conftest = |word: &OsString| {
        let name = word.as_bytes().rsplit(|byte| b"/_".contains(byte)).next();
        name.is_some_and(|name| name.starts_with(b"conftest."))
    };
    folder.iter().any(is_for_probes) || arguments.iter().any(is_conftest)
}
