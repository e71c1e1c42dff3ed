//! Finds shared libraries as the cell's loader would, without starting a container.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use itertools::Itertools;

use super::{
    Fault, Subject,
    artifacts::Found,
    fault,
    origin::{Binary, Origin},
};
use crate::{
    base::{
        files::{self, within_root},
        text,
    },
    cell::script::own_library_folders,
    engine::Mount,
    model::{paths, request::Role},
    parts::store::{Ready, libraries_in},
    sweep::session::LockedCell,
};

/// They come with the GPU.
const DRIVER_LIBRARIES: [&str; 4] = ["libcuda.so", "libnvidia-", "libnvcuvid.so", "libnvoptix.so"];
/// In the order of the ld.so.conf that the OS part writes.
const LOADER_FOLDERS: [&str; 11] = [
    "/usr/local/cuda/lib64",
    "/opt/matrix/cudnn/lib",
    "/opt/matrix/cudnn/lib64",
    "/opt/matrix/gcc/lib64",
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/opt/matrix/python/embed",
    "/opt/matrix/packages/lib",
    "/usr/lib",
];

/// A cell's file system, seen from outside.
pub struct CellView {
    /// The deepest first.
    mounts: Vec<Mount>,
    /// Where commands run, and so where a relative run path starts.
    folder: PathBuf,
    pub loader_folders: Vec<PathBuf>,
}

pub fn is_driver_library(name: &str) -> bool {
    DRIVER_LIBRARIES.iter().any(|start| name.starts_with(start))
}

/// Says whether a library is among `patterns`, in which `libfoo` stands for `libfoo.so.1` too.
pub fn listed_in(patterns: &[String]) -> impl Fn(&str) -> bool {
    let globs = text::patterns(patterns).unwrap_or_default();
    move |name| {
        globs.is_match(name)
            || patterns.iter().any(|library| name.starts_with(&format!("{library}.")))
    }
}

impl CellView {
    /// `source` and `home` are the folders that the cell has as its own.
    pub fn new(cell: &LockedCell, parts: &[Arc<Ready>], source: &Path, home: &Path) -> Self {
        let mounted =
            parts.iter().map(|ready| Mount::read_only(&ready.root, ready.part.role().prefix()));
        let own = [Mount::read_only(source, paths::SOURCE), Mount::read_only(home, paths::HOME)];
        let mounts = mounted
            .chain(own)
            .chain(cell.mounts.clone())
            .sorted_by_key(|mount| std::cmp::Reverse(mount.target.iter().count()));
        let from_env = cell
            .settings
            .env
            .get("LD_LIBRARY_PATH")
            .into_iter()
            .flat_map(|folders| folders.split(':'))
            .map(|folder| cell.folder().join(folder));
        let loader_folders = from_env
            .chain(own_library_folders(&cell.parts))
            .chain(LOADER_FOLDERS.map(PathBuf::from))
            .collect();
        Self { mounts: mounts.collect(), folder: cell.folder(), loader_folders }
    }

    /// Where an entry of the cell's is on this machine. No folder in `path` may be a link.
    pub fn place_of(&self, path: &Path) -> Option<PathBuf> {
        let mount = self.mounts.iter().find(|mount| path.starts_with(&mount.target))?;
        Some(mount.source.join(path.strip_prefix(&mount.target).ok()?).components().collect())
    }

    /// Whether something is mounted below `path`, which is then a folder.
    pub fn leads_to_mount(&self, path: &Path) -> bool {
        self.mounts.iter().any(|mount| mount.target != path && mount.target.starts_with(path))
    }

    /// Where a file of the cell's is on this machine, with links followed.
    pub fn locate(&self, path: &Path) -> Option<PathBuf> {
        let path = Path::new("/").join(within_root(path));
        let mount = self.mounts.iter().find(|mount| path.starts_with(&mount.target))?;
        let inside = path.strip_prefix(&mount.target).ok()?;
        let real = match files::resolve_within(&mount.source, &mount.target, inside) {
            Some(real) => mount.source.join(real),
            // A link into another part. One step is enough for those that a build makes.
            None => {
                let folder = files::resolve_within(&mount.source, &mount.target, inside.parent()?)?;
                let target = mount
                    .source
                    .join(folder)
                    .join(inside.file_name()?)
                    .read_link()
                    .ok()
                    .filter(|target| !target.starts_with(&mount.target))?;
                let other = self.mounts.iter().find(|other| target.starts_with(&other.target))?;
                other.source.join(files::resolve_within(
                    &other.source,
                    &other.target,
                    target.strip_prefix(&other.target).ok()?,
                )?)
            }
        };
        real.is_file().then_some(real)
    }

    /// The path in the cell from which the file at `user` would load the library `name`.
    pub fn find_library(&self, name: &str, user: &Path, run_paths: &[String]) -> Option<PathBuf> {
        let origin = user.parent().unwrap_or(user).to_string_lossy();
        let own = run_paths.iter().map(|folder| {
            self.folder.join(folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin))
        });
        let candidates =
            own.chain(self.loader_folders.iter().cloned()).map(|folder| folder.join(name));
        candidates
            .filter(|path| !path.iter().any(|name| name == "stubs"))
            .find(|path| self.locate(path).is_some())
    }
}

pub(super) fn check(subject: &Subject, found: &Found, binaries: &[Binary]) -> Result<(), Fault> {
    let view = CellView::new(subject.cell, subject.parts, &subject.source, &subject.home);
    let is_external = listed_in(&subject.cell.settings.external_libs);
    // Python has loaded these by the time that it imports an extension.
    let in_python = std::cell::LazyCell::new(|| {
        let locked = subject
            .parts
            .iter()
            .filter(|ready| matches!(ready.part.role(), Role::Pip | Role::Packages))
            .flat_map(|ready| ready.libraries().to_vec());
        let installed = libraries_in(&subject.home)
            .into_iter()
            .chain(subject.changes.made.iter().map(|(path, _)| (path.clone(), 0)));
        locked
            .chain(installed)
            .map(|(path, _)| path)
            .filter(|path| path.iter().any(|name| name == "site-packages"))
            .collect_vec()
    });
    for binary in binaries.iter().filter(|binary| binary.origin == Origin::Own) {
        let resolves = |name: &&String| {
            let is_named =
                |path: &PathBuf| path.file_name().is_some_and(|file| file == name.as_str());
            is_driver_library(name)
                || view
                    .find_library(
                        name,
                        &Path::new(paths::SOURCE).join(&binary.file),
                        &binary.report.run_paths,
                    )
                    .is_some()
                || name.contains('/') && view.locate(&subject.cell.folder().join(name)).is_some()
                || is_external(name)
                || binary.wheel.iter().flatten().any(|member| member == *name)
                || found.keys().any(is_named)
                || in_python.iter().any(is_named)
        };
        if let Some(name) = binary.report.needed.iter().find(|name| !resolves(name)) {
            let cause = if name.starts_with("libcudnn") {
                "cudnn-not-found"
            } else {
                "shared-library-missing"
            };
            return fault(
                cause,
                format!(
                    "{} needs {name}, which the cell's loader cannot find. If its users supply it, list it in `external_libs`",
                    binary.report.path
                ),
            );
        }
    }
    Ok(())
}
