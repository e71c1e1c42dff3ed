//! Every library that this build's own binaries need must resolve in the cell.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::{
    Subject,
    artifacts::Found,
    flaw,
    origin::{Binary, Origin},
};
use crate::{
    model::{cause::Cause, paths, request::Role},
    parts::store::libraries_in,
    pipeline::judge::Flaw,
    spec::loader::{is_driver_library, listed_in},
};

pub(super) fn check(subject: &Subject, found: &Found, binaries: &[Binary]) -> Result<(), Flaw> {
    let view = &subject.view;
    let is_external = listed_in(&subject.spec.settings.external_libs);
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
                || name.contains('/')
                    && view.locate(&subject.spec.interior.folder.join(name)).is_some()
                || is_external(name)
                || binary.wheel.iter().flatten().any(|member| member == *name)
                || found.keys().any(is_named)
                || in_python.iter().any(is_named)
        };
        if let Some(name) = binary.report.needed.iter().find(|name| !resolves(name)) {
            let cause = if name.starts_with("libcudnn") {
                Cause::CUDNN_NOT_FOUND
            } else {
                Cause::SHARED_LIBRARY_MISSING
            };
            return flaw(
                cause,
                format!(
                    "{} needs {name}, which the cell's loader cannot find. If its users supply \
                     it, list it in `external_libs`",
                    binary.report.path
                ),
            );
        }
    }
    Ok(())
}
