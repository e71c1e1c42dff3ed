//! Which project a folder holds, and what builds it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use walkdir::WalkDir;

use super::{make, python, regex, survey};
use crate::base::{exit::bad_input, text::printable};

/// How far below the folder a project is looked for.
const DEEPEST: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BuildSystem {
    Cargo,
    CMake,
    Make,
    Python,
    /// .cu files with no build file.
    Sources,
}

/// Where there are several build files, the one that usually drives the others wins.
fn kind_of(folder: &Path) -> Option<BuildSystem> {
    let has = |name: &str| folder.join(name).is_file();
    [
        (python::compiles_something(folder), BuildSystem::Python),
        (has("Cargo.toml"), BuildSystem::Cargo),
        (has("CMakeLists.txt"), BuildSystem::CMake),
        (make::NAMES.into_iter().any(has), BuildSystem::Make),
        (python::is_package(folder), BuildSystem::Python),
    ]
    .into_iter()
    .find_map(|(is_so, kind)| is_so.then_some(kind))
}

/// The top of the git repository that `folder` is in.
pub(crate) fn repository(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").exists())
}

/// Nothing for a folder that is as good as empty. `file` is the matrix file.
pub(crate) fn project(folder: &Path, file: &Path) -> Result<Option<(BuildSystem, PathBuf)>> {
    if let Some(kind) = kind_of(folder) {
        return Ok(Some((kind, folder.to_owned())));
    }
    let is_paperwork = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path.with_extension("") == file.with_extension("")
            || regex!(r"(?i)^(\.|readme|licen[sc]e|copying)").is_match(&name)
    };
    let walk = WalkDir::new(folder).min_depth(1).max_depth(DEEPEST).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| !is_paperwork(entry.path())).flatten().collect_vec();
    let own = || {
        entries.iter().filter(|entry| entry.path().strip_prefix(folder).is_ok_and(survey::is_own))
    };
    let below = own().filter_map(|entry| Some((entry, kind_of(entry.path())?)));
    match below.min_set_by_key(|(entry, _)| entry.depth()).as_slice() {
        [(entry, kind)] => Ok(Some((*kind, entry.path().to_owned()))),
        [] if entries.iter().all(|entry| entry.file_type().is_dir() && entry.depth() < DEEPEST) => {
            Ok(None)
        }
        [] if own().any(|entry| entry.path().extension().is_some_and(|ending| ending == "cu")) => {
            Ok(Some((BuildSystem::Sources, folder.to_owned())))
        }
        [] => Err(bad_input!(
            "there is no Cargo.toml, CMakeLists.txt, Makefile, setup.py, pyproject.toml or .cu \
             file here. Run `matrix init` in a project's folder, or in an empty one for a sample"
        )),
        several => {
            let names = several
                .iter()
                .take(8)
                .filter_map(|(entry, _)| entry.path().strip_prefix(folder).ok());
            Err(bad_input!(
                "this folder holds several projects, such as {}. Run `matrix init` in the one to \
                 build",
                printable(&names.map(Path::display).join(", "))
            ))
        }
    }
}
