//! `--engine host`: runs a bundled cell with no container. The shell, the tools, glibc and the
//! driver are this machine's, and every other library is the cell's.

use std::{
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result};
use itertools::Itertools;
use regex::{Captures, Regex};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::Test;
use crate::{
    base::{
        files::{self, within_root},
        process, templates,
        version::Version,
    },
    cell::{environment::Variables, script::Task},
    engine::{self, Ending, Watch},
    export::runtime::{Built, Node, Runtime, file_name, is_the_systems, links_of},
    model::{
        paths,
        results::{CellResult, Stage, Status},
    },
    parts::store::tree::Tree,
    sweep::outcome::Stop,
};

/// Links to the libraries of the cell's OS, which lie beside a glibc that the loader must not see.
const OS_LIBRARIES: &str = "/opt/matrix/os-libraries";
/// They work only with the loader that they came with.
const GLIBC: [&str; 12] = [
    "ld-linux",
    "libc.",
    "libm.",
    "libmvec.",
    "libdl.",
    "libpthread.",
    "librt.",
    "libutil.",
    "libresolv.",
    "libanl.",
    "libnsl.so.1",
    "libnss_",
];
/// The start of a path that only a cell has.
static CELL_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(^|[^\w./}~)-])(/opt/matrix/|/usr/local/cuda(?:/|$)|/cell/(?:src|home)\b|/usr/bin/python3?(?:\s|$))").expect("a valid pattern")
});

pub struct Host<'a> {
    test: &'a Test,
    /// A link to the cell's root. The store's own path may hold a colon or a space, and `PATH`, the
    /// loader and `#!` lines cannot.
    root: String,
    _holder: TempDir,
    tmp: PathBuf,
}

/// Readies a cell for this engine as it is packed. Gives the loader's folders and the glibc that it needs.
pub fn provide_for(runtime: &mut Runtime, built: &Built) -> (Vec<PathBuf>, Option<Version>) {
    let libraries = runtime
        .libraries
        .iter()
        .filter(|library| !GLIBC.iter().any(|start| file_name(library).starts_with(start)));
    let (of_the_os, own): (Vec<_>, Vec<_>) = libraries.partition(|library| is_the_systems(library));
    let view = built.view();
    let files = runtime.contents.0.iter().filter_map(|(path, node)| match node {
        // What lies unused in the project, such as a download for another system, does not count.
        Node::File(_)
            if path.starts_with(paths::SOURCE) && built.artifacts.binary_search(path).is_err() =>
        {
            None
        }
        Node::File(place) if !is_the_systems(path) => Some(place.clone()),
        _ => None,
    });
    let loaded =
        files.chain(own.iter().chain(&of_the_os).filter_map(|library| view.locate(library)));
    let glibc = loaded.filter_map(|place| links_of(&place)?.glibc?.parse::<Version>().ok()).max();
    for library in of_the_os.into_iter().unique_by(|library| file_name(library)) {
        runtime
            .contents
            .insert(Path::new(OS_LIBRARIES).join(file_name(library)), Node::Link(library.clone()));
    }
    let folders =
        own.into_iter().filter_map(|library| library.parent()).chain([Path::new(OS_LIBRARIES)]);
    (folders.map(|folder| Path::new("/").join(within_root(folder))).unique().collect(), glibc)
}

/// Says in the result that the OS is not the cell's, and stops a cell that this machine's glibc cannot load.
pub fn admit(test: &Test, result: &mut CellResult) -> Result<(), Stop> {
    let ask =
        |script| process::text(std::process::Command::new("/bin/sh").args(["-c", script])).ok();
    let system =
        ask(". /etc/os-release && echo \"$PRETTY_NAME\"").unwrap_or("this machine's".to_owned());
    result
        .notes
        .push(format!("tested with --engine host, so the OS was not the cell's: it was {system}"));
    let glibc = ask("getconf GNU_LIBC_VERSION")
        .and_then(|said| said.strip_prefix("glibc ")?.parse::<Version>().ok());
    let needed = test.glibc.as_ref().and_then(|needed| needed.parse::<Version>().ok());
    match glibc.zip(needed).filter(|(glibc, needed)| glibc < needed) {
        Some((glibc, needed)) => {
            let why = format!(
                "not tested: the cell needs glibc {needed}, and this machine has {glibc}. Docker or Apptainer would use the cell's own"
            );
            Err(Stop::new(Status::Built, Stage::Test, why).because("glibc-too-old"))
        }
        None => Ok(()),
    }
}

impl<'a> Host<'a> {
    pub fn new(test: &'a Test, root: &Path, tmp: PathBuf) -> Result<Self> {
        let holder = tempfile::Builder::new().prefix("matrix-").tempdir()?;
        let link = holder.path().join("root");
        fs_err::os::unix::fs::symlink(root, &link)?;
        files::fresh_folder(&tmp)?;
        let host = Self {
            test,
            root: link.to_str().context("TMPDIR is not text")?.to_owned(),
            _holder: holder,
            tmp,
        };
        host.relocate_files(&Tree::create(root)?)?;
        Ok(host)
    }

    /// With the cell's own paths leading into its root.
    fn relocated(&self, text: &str) -> String {
        let has_python = Path::new(&self.root).join("usr/bin/python").exists();
        let moved = |found: &Captures| {
            let stays = found[2].starts_with("/usr/bin/") && !has_python;
            format!("{}{}{}", &found[1], if stays { "" } else { &self.root }, &found[2])
        };
        CELL_PATH.replace_all(text, moved).into_owned()
    }

    /// Scripts name their interpreter by its path in the cell, and Python's .pth files its packages.
    fn relocate_files(&self, tree: &Tree) -> Result<()> {
        let entries =
            WalkDir::new(tree.root()).into_iter().filter_ok(|entry| entry.file_type().is_file());
        for entry in entries.collect::<Result<Vec<_>, _>>()? {
            let (path, mode) = (entry.path(), fs_err::metadata(entry.path())?.permissions().mode());
            let lists_paths = file_name(path).ends_with(".pth")
                && path.parent().is_some_and(|folder| folder.ends_with("site-packages"));
            let mut start = [0; 2];
            let is_script = mode & 0o100 != 0
                && fs_err::File::open(path)?.read_exact(&mut start).is_ok()
                && start == *b"#!";
            if let Some(Ok(text)) = (lists_paths || is_script).then(|| fs_err::read_to_string(path))
            {
                let moved = self.relocated(&text);
                if moved != text {
                    tree.file(path.strip_prefix(tree.root())?, &mut moved.as_bytes(), mode, 1)?;
                }
            }
        }
        Ok(())
    }

    fn variables(&self) -> Variables {
        let mut own: Variables = self
            .test
            .variables
            .iter()
            .map(|(name, value)| (name.clone(), self.relocated(value)))
            .collect();
        let libraries = self
            .test
            .library_folders
            .iter()
            .map(|folder| format!("{}{}", self.root, folder.display()));
        // The machine's own come last. They may be what leads to its driver.
        for (name, more) in [("LD_LIBRARY_PATH", libraries.collect_vec()), ("PATH", Vec::new())] {
            let lists = own.get(name).cloned().into_iter().chain(more).chain(std::env::var(name));
            own.insert(name.to_owned(), lists.filter(|list| !list.is_empty()).join(":"));
        }
        own.entry("HOME".to_owned()).or_insert(self.relocated(paths::HOME));
        own.entry("TMPDIR".to_owned()).or_insert(self.tmp.to_string_lossy().into_owned());
        let mut variables = self.test.variables_here(own);
        variables.retain(|_, value| value != paths::CA_BUNDLE || Path::new(value).exists());
        variables
    }

    pub async fn run(&self, task: Task, mut watch: Watch<'_>) -> Result<Ending> {
        let variables = self.variables();
        let mut context = serde_json::to_value(self.test.script(task, &variables))?;
        context["host_root"] = self.root.as_str().into();
        context["folder"] = format!("{}{}", self.root, self.test.folder.display()).into();
        let script = PathBuf::from(format!("{}{}", self.root, paths::SCRIPT));
        files::write_whole(
            &script,
            templates::render(&templates::environment(None), "cell/cell.sh.j2", context)?,
        )?;
        files::write_whole(
            &script.with_file_name("command.sh"),
            self.relocated(&self.test.command) + "\n",
        )?;
        let mut shell =
            tokio::process::Command::new(which::which("bash").context("--engine host needs bash")?);
        shell.env_clear().current_dir(&self.tmp).arg(script);
        let ending = engine::run_program(shell, &mut watch).await;
        watch.log.finish()?;
        ending
    }
}
