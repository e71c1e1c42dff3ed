//! `init`: reads a project's build files, and drafts a matrix.yaml for it. It runs none of them.

mod autotools;
mod cargo;
pub(crate) mod ci;
mod cmake;
mod locate;
mod loose;
mod make;
mod meson;
pub(crate) mod origin;
mod outlook;
mod python;
mod reading;
mod signs;
mod sources;
mod survey;
mod switches;
mod text;
mod versions;
mod widen;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use self::{locate::BuildSystem, reading::Reading, survey::Survey};
use crate::{
    base::{files, templates, version::Version},
    model::arch::Arch,
};

const SAMPLE: [&str; 2] = ["Makefile", "saxpy.cu"];

/// A pattern that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*PATTERN
    }};
}
use regex;

/// What `init` would write, and what the user should know of it.
#[derive(Debug, Default)]
pub(crate) struct Proposal {
    pub files: Vec<(PathBuf, String)>,
    pub notes: Vec<String>,
    /// The matrix file has `build` only as a comment.
    pub needs_an_edit: bool,
}

/// The variables of the template.
#[derive(Debug, Default, Serialize)]
struct Draft {
    project: Option<String>,
    build: Vec<String>,
    needs_an_edit: bool,
    /// The build compiles for the cell's `archs` by itself.
    follows_archs: bool,
    test: Option<String>,
    artifacts: Vec<String>,
    /// None, where the build chooses its own.
    archs: Vec<Arch>,
    env: IndexMap<String, String>,
    runtime_kernels: bool,
    packages: BTreeSet<String>,
    pip: Vec<String>,
    /// The PyTorch for each major version of CUDA.
    torch: Vec<(u32, String)>,
    /// At first all that would do.
    cuda: Vec<Version>,
    gcc: Vec<String>,
    cudnn: bool,
    python: Option<String>,
    makes_wheels: bool,
    rust: Option<String>,
    #[serde(skip)]
    notes: Vec<String>,
    /// Those that might bring kernels, and were not seen to.
    #[serde(skip)]
    options_left_off: Vec<String>,
}

/// A matrix file at `file` for the project in `folder`, with a sample project if there is none.
pub(crate) fn propose(folder: &Path, file: &Path) -> Result<Proposal> {
    let folder = fs_err::canonicalize(folder)?;
    let mut draft = Draft { cuda: versions::on_offer(), ..Draft::default() };
    let mut files = Vec::new();
    let project = match locate::project(&folder, file)? {
        Some((kind, found)) => {
            if found != folder {
                draft.notes.push(
                    "this folder has no build file, so `project` names the nearest that does"
                        .into(),
                );
            }
            describe(kind, &found, file, &mut draft)?
        }
        None => {
            let text = |name| templates::built_in(&format!("init/sample/{name}"));
            files.extend(
                SAMPLE.map(|name| (folder.join(name), text(name).unwrap_or_default().into())),
            );
            draft.build = vec!["make".into()];
            draft.artifacts = vec!["saxpy".into()];
            draft.test = Some("./saxpy".into());
            draft.follows_archs = true;
            draft.notes.push("this folder held no project, so it now has a sample kernel".into());
            versions::choose(&BTreeSet::new(), 0, &mut draft);
            folder
        }
    };
    let beside = files::real_path(file.parent().unwrap_or(file));
    draft.project = pathdiff::diff_paths(project, beside)
        .map(|path| path.to_string_lossy().into_owned())
        .filter(|path| !path.is_empty());
    draft.torch.retain(|(major, _)| draft.cuda.iter().any(|cuda| cuda.major() == *major));
    files.insert(
        0,
        (file.to_owned(), templates::render(&environment(), "init/matrix.yaml.j2", &draft)?),
    );
    Ok(Proposal { files, needs_an_edit: draft.needs_an_edit, notes: draft.notes })
}

/// Fills in the draft, and gives the folder to build.
fn describe(kind: BuildSystem, found: &Path, file: &Path, draft: &mut Draft) -> Result<PathBuf> {
    let root = crate::project::cargo::workspace_root(found).filter(|_| kind == BuildSystem::Cargo);
    let survey = Survey::take(root.as_deref().unwrap_or(found), file)?;
    let reading = match kind {
        BuildSystem::Autotools => autotools::describe(&survey, draft),
        BuildSystem::Cargo => cargo::describe(&survey, found, draft),
        BuildSystem::CMake => cmake::describe(&survey, draft),
        BuildSystem::Make => make::describe(&survey, draft),
        BuildSystem::Meson => meson::describe(&survey, draft),
        BuildSystem::Python => python::describe(&survey, draft),
        BuildSystem::Sources => loose::describe(&survey, draft),
        BuildSystem::Unknown(clue) => {
            draft.notes.push(format!(
                "the build system is unknown to `init`: {clue}. Write its command in `build`, \
                 and name its program in `packages`"
            ));
            let mut reading = Reading::default();
            reading.add_all_sources(Path::new(""));
            reading
        }
    };
    let built = sources::built(&survey, &reading);
    signs::add_needs(&survey, &reading, &built, draft);
    versions::choose(&versions::archs_in(&reading.certain), built.least_capability, draft);
    versions::replace_native(&reading, built.least_capability, draft);
    outlook::warn(&survey, &reading, &built, draft);
    // Makefiles seldom say which Fortran module needs which, and rely on their order instead.
    if built.has_fortran {
        draft.build.iter_mut().for_each(|line| *line = line.replace(r#" -j"$JOBS""#, ""));
    }
    widen::folder_to_build(&survey, &built, draft)
}

/// A `build` that the project already has may hold a cache from another machine.
fn build_folder(survey: &Survey) -> &'static str {
    if survey.has_folder(Path::new("build")) { "build-matrix" } else { "build" }
}

/// A name that means the same to a shell, to YAML and as a pattern.
fn is_plain(name: &str) -> bool {
    regex!(r"^\w[\w.+/-]*$").is_match(name) && !name.contains("..")
}

fn environment() -> minijinja::Environment<'static> {
    fn scalar(text: String) -> String {
        let is_bare = regex!(r"(?-u)^[\w.][\w./*+=<>-]*$").is_match(&text)
            && !text.eq_ignore_ascii_case("null");
        if is_bare { text } else { serde_json::Value::from(text).to_string() }
    }
    let mut environment = templates::environment(None);
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    environment.add_filter("yaml", scalar);
    environment.add_filter("yaml_command", |command: String| {
        let is_bare = regex!(r"^[\w.][^:#\n]*$").is_match(&command);
        if is_bare { command } else { scalar(command) }
    });
    environment.add_filter("yaml_list", |items: Vec<String>| {
        format!("[{}]", items.into_iter().map(scalar).join(", "))
    });
    environment
}
