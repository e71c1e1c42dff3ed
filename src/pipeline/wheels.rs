//! The wheels that a build made, and the tasks that repair and install them.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    container::Extras,
    verify::name_in,
    workspace::{Changes, ProjectCopy},
};
use crate::{
    base::{files, stored_path::StoredPath, templates, text},
    inspect,
    model::{file_report::FileReport, paths, request::Role},
    parts::store::Ready,
    spec::{
        CellSpec,
        loader::DRIVER_LIBRARIES,
        script::{Script, Task},
    },
    toolchain::compiles::Compiled,
};

/// NVIDIA's, which come from `packages` and are far too large for a wheel.
const OTHER_CUDA_LIBRARIES: [&str; 4] = ["libnccl", "libcutensor", "libcusparseLt", "libnvshmem"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Wheels {
    /// From the root of the project's copy.
    pub paths: Vec<StoredPath>,
    /// The libraries that their binaries link.
    needed: BTreeSet<String>,
    /// They are in the home folder, and were imported.
    pub are_installed: bool,
    /// The imports that failed for want of the driver.
    pub need_driver: Vec<String>,
}

/// What install.py leaves in its task's record.
#[derive(Default, Deserialize)]
pub(super) struct InstallReport {
    pub need_driver: Vec<String>,
    pub notes: Vec<String>,
}

impl InstallReport {
    pub(super) fn read(record: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(
            &files::read_plain(&record.join("wheels.json")).unwrap_or_default(),
        )?)
    }
}

impl Wheels {
    /// Those among the artifacts that hold this build's code, or only the project's Python.
    /// `pip wheel` leaves the dependencies beside them.
    pub(super) fn find(
        spec: &CellSpec,
        copy: &mut ProjectCopy,
        fetched: &Changes,
        compiled: &Compiled,
    ) -> Result<Self> {
        let named = spec.settings.artifacts.as_ref().map(text::patterns).transpose()?;
        let fetched: HashSet<_> = fetched.made.iter().map(|(path, _)| path).collect();
        let changes = copy.changes()?;
        let made = changes.made.iter().filter(|(path, file)| {
            file.is_file()
                && path.extension().is_some_and(|ending| ending == "whl")
                && !fetched.contains(path)
                && named.iter().all(|it| it.is_match(name_in(&spec.snapshot.project, path)))
        });
        // Verifying tells of one that is damaged.
        let read =
            |path: &Path| inspect::inspect_through(&copy.source().join(path), Some(compiled));
        let made = made.filter_map(|(path, _)| Some((path, read(path).ok()?)));
        let is_own = |member: &FileReport| member.has_own_code || member.has_kernels;
        let own = made.filter(|(path, wheel)| {
            wheel.members.iter().any(is_own)
                || wheel.members.is_empty() && is_of_the_project(&copy.source().join(path), spec)
        });
        let own = own.collect_vec();
        Ok(Self {
            paths: own
                .iter()
                .map(|(path, _)| StoredPath((*path).clone()))
                .sorted_by_key(|it| it.0.clone())
                .collect(),
            needed: own.into_iter().flat_map(|(_, wheel)| wheel.needed).collect(),
            ..Self::default()
        })
    }

    /// Nothing, if the cell neither repairs nor tags them.
    pub(super) fn repair(&self, spec: &CellSpec, parts: &[Arc<Ready>]) -> Option<(Script, Extras)> {
        let tools = spec.parts.iter().find(|part| *part.role() == Role::Auditwheel);
        let python = tools.filter(|_| !self.paths.is_empty())?.role().prefix().join("bin/python");
        let supplied = libraries_of(parts, &[Role::Cuda, Role::Cudnn, Role::Pip]);
        let supplied = supplied.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        // pip packages have hundreds, which only matter where they are linked.
        let supplied = supplied.filter(|it| {
            self.needed.contains(it) || it.starts_with("libcu") || it.starts_with("libn")
        });
        let by_start = DRIVER_LIBRARIES.iter().chain(&OTHER_CUDA_LIBRARIES);
        let excluded =
            itertools::chain!(supplied, by_start.map(|start| format!("{start}*")), external(spec));
        let settings = json!({
            "wheels": self.in_the_cell().collect_vec(),
            "policy": spec.parts[0].policy().map(|system| &system.id),
            "tag": spec.settings.wheel_tag,
            "excluded": excluded.unique().collect_vec(),
        });
        Some(task(Task::Repair, &format!("{} -I", python.display()), &["repair.py"], &settings))
    }

    /// Nothing, if there is no wheel or no Python. With `imports`, they are also tried.
    pub(crate) fn install(
        &self,
        spec: &CellSpec,
        parts: &[Arc<Ready>],
        imports: bool,
        is_offline: bool,
    ) -> Option<(Script, Extras)> {
        spec.parts.iter().find(|it| *it.role() == Role::Python && !self.paths.is_empty())?;
        let framework = |library: &PathBuf| {
            let mut below = library.iter().skip_while(|name| *name != "site-packages").skip(1);
            let package = below.next()?.to_str().filter(|name| !name.contains('.'))?;
            self.needed.contains(library.file_name()?.to_str()?).then(|| package.to_owned())
        };
        let frameworks: BTreeSet<_> =
            libraries_of(parts, &[Role::Pip]).filter_map(framework).collect();
        // A private package's name may be a stranger's on the public index.
        let may_download =
            spec.interior.has_network && !is_offline && spec.has_only_public_indexes();
        // A build that repairs its own wheel leaves two of one name.
        let name = |path: &PathBuf| Some(path.file_name()?.to_str()?.split('-').next()?.to_owned());
        let settings = json!({
            "wheels": self.in_the_cell().rev().unique_by(name).collect_vec(),
            "imports": imports,
            "frameworks": frameworks,
            "external": external(spec).collect_vec(),
            "may_download": may_download,
        });
        Some(task(
            Task::Install,
            "/usr/bin/python",
            &["install.py", "installed_first.py"],
            &settings,
        ))
    }

    fn in_the_cell(&self) -> impl DoubleEndedIterator<Item = PathBuf> {
        self.paths.iter().map(|path| Path::new(paths::SOURCE).join(&path.0))
    }
}

/// Most of its Python files are.
fn is_of_the_project(wheel: &Path, spec: &CellSpec) -> bool {
    let names = || files::names_in(&mut zip::ZipArchive::new(fs_err::File::open(wheel)?)?);
    let sources =
        spec.snapshot.entries.keys().filter(|it| it.extension().is_some_and(|it| it == "py"));
    let tails = sources.flat_map(|path| {
        (0..path.iter().count()).map(|skipped| path.iter().skip(skipped).collect())
    });
    let tails: HashSet<PathBuf> = tails.collect();
    let modules = names().unwrap_or_default().into_iter().filter(|name| name.ends_with(".py"));
    let (known, others): (Vec<_>, Vec<_>) = modules.partition(|it| tails.contains(Path::new(it)));
    !known.is_empty() && known.len() >= others.len()
}

fn libraries_of<'a>(
    parts: &'a [Arc<Ready>],
    roles: &'a [Role],
) -> impl Iterator<Item = &'a PathBuf> {
    let parts = parts.iter().filter(|ready| roles.contains(ready.part.role()));
    parts.flat_map(|ready| ready.libraries()).map(|(path, _)| path)
}

/// As patterns, in which `libfoo` stands for `libfoo.so.1` too.
fn external(spec: &CellSpec) -> impl Iterator<Item = String> {
    spec.settings.external_libs.iter().flat_map(|name| [name.clone(), format!("{name}.*")])
}

/// It runs the first of `scripts`.
fn task(task: Task, python: &str, scripts: &[&'static str], settings: &Value) -> (Script, Extras) {
    let source = |name| templates::built_in(&format!("wheels/{name}")).expect("it is built in");
    let files = scripts.iter().map(|name| (*name, source(name).to_owned()));
    let run_files = files.chain([("wheels.json", settings.to_string())]).collect();
    let command = format!("{python} {0}/{1} {0}/wheels.json", paths::RUN, scripts[0]);
    (Script::new(task, &command), Extras { run_files, ..Extras::default() })
}
