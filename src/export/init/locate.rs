//! Which project a folder holds, and what builds it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use walkdir::WalkDir;

use super::{autotools, make, python, regex, sources, survey};
use crate::base::{exit::bad_input, text::printable};

/// How far below the folder a project is looked for.
const DEEPEST: usize = 2;
/// Build systems that `init` cannot read, by the names of their files.
const OTHERS: [(&str, &str); 14] = [
    (r"(WORKSPACE|BUILD)(\.bazel)?|MODULE\.bazel", "Bazel"),
    (r"S[Cc]onstruct", "SCons"),
    (r"xmake\.lua", "xmake"),
    (r"premake\d?\.lua", "Premake"),
    (r"wscript", "Waf"),
    (r"fpm\.toml", "fpm"),
    (r"build\.zig", "Zig"),
    (r"go\.mod", "Go"),
    (r"build\.ninja", "Ninja"),
    (r"BUCK|BUILD\.gn", "Buck or GN"),
    (r"Jam(root|file).*", "B2"),
    (r"build\.gradle(\.kts)?|pom\.xml", "Gradle or Maven"),
    (r".*\.pro", "qmake"),
    (r"(?i)justfile|Taskfile\.ya?ml|Rakefile", "a task runner"),
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum BuildSystem {
    Autotools,
    Cargo,
    CMake,
    Make,
    Meson,
    Python,
    /// Source files and nothing else.
    Sources,
    /// With what is known of it.
    Unknown(String),
}

/// Where there are several build files, the one that usually drives the others wins.
fn kind_of(folder: &Path) -> Option<BuildSystem> {
    let has = |name: &str| folder.join(name).is_file();
    [
        (python::compiles_something(folder), BuildSystem::Python),
        (has("Cargo.toml"), BuildSystem::Cargo),
        (
            fs_err::read(folder.join("CMakeLists.txt")).is_ok_and(|it| it.contains(&b'(')),
            BuildSystem::CMake,
        ),
        (has("meson.build"), BuildSystem::Meson),
        (autotools::NAMES.into_iter().any(has), BuildSystem::Autotools),
        (make::NAMES.into_iter().any(has), BuildSystem::Make),
        (python::is_package(folder), BuildSystem::Python),
    ]
    .into_iter()
    .find_map(|(is_so, kind)| is_so.then_some(kind))
    .or_else(|| other_kind_of(folder))
}

fn other_kind_of(folder: &Path) -> Option<BuildSystem> {
    static NAMES: std::sync::LazyLock<regex::RegexSet> = std::sync::LazyLock::new(|| {
        regex::RegexSet::new(OTHERS.map(|(names, _)| format!("^(?:{names})$")))
            .expect("valid patterns")
    });
    let files = folder.read_dir().ok()?.flatten().filter(|entry| entry.path().is_file());
    files.map(|entry| entry.file_name().to_string_lossy().into_owned()).sorted().find_map(|name| {
        let (_, system) = OTHERS[NAMES.matches(&name).iter().next()?];
        Some(BuildSystem::Unknown(format!("{system} ({})", printable(&name))))
    })
}

/// The top of the git repository that `folder` is in.
pub(crate) fn repository(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").exists())
}

fn holds_cuda(folder: &Path) -> bool {
    let mut files = WalkDir::new(folder).into_iter().flatten();
    files.any(|entry| {
        entry.path().extension().is_some_and(|ending| ending == "cu" || ending == "cuf")
    })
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
    let own = entries.iter().filter(|it| it.path().strip_prefix(folder).is_ok_and(survey::is_own));
    let below = own
        .clone()
        .filter(|entry| !regex!("^docs?$").is_match(&entry.file_name().to_string_lossy()));
    let mut below = below.filter_map(|entry| Some((entry, kind_of(entry.path())?))).collect_vec();
    if below.iter().any(|(entry, _)| holds_cuda(entry.path())) {
        below.retain(|(entry, _)| holds_cuda(entry.path()));
    }
    match below.into_iter().min_set_by_key(|(entry, _)| entry.depth()).as_slice() {
        [(entry, kind)] => Ok(Some((kind.clone(), entry.path().to_owned()))),
        [] if entries.iter().all(|entry| entry.file_type().is_dir() && entry.depth() < DEEPEST) => {
            Ok(None)
        }
        [] if holds_cuda(folder) => {
            // Any other file may be what builds them.
            let is_inert = |path: &Path| {
                let endings = regex!(r"(?i)\.(md|rst|txt|pdf|png|jpe?g|gif|svg|csv|dat)$");
                path.is_dir()
                    || sources::is_header(path)
                    || endings.is_match(&path.to_string_lossy())
                    || sources::is_compiled(path) && !sources::is_fortran(path)
            };
            let others = own.map(|entry| entry.path()).filter(|path| !is_inert(path));
            let other =
                others.filter_map(|path| path.strip_prefix(folder).ok()).min_by_key(|path| {
                    let is_likely =
                        regex!("(?i)build|make|compile").is_match(&path.to_string_lossy());
                    (!is_likely, path.iter().count())
                });
            let kind = other.map_or(BuildSystem::Sources, |path| {
                BuildSystem::Unknown(format!("perhaps {}", printable(&path.to_string_lossy())))
            });
            Ok(Some((kind, folder.to_owned())))
        }
        [] => Err(bad_input!(
            "there is no build file that `init` knows, and no .cu file here. Run `matrix init` in \
             a project's folder, or in an empty one for a sample"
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
