//! The text of a project that says how it is built.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use regex::Regex;

use super::{
    regex,
    sources::{self, SourceFile},
};
use crate::{
    base::{files, text},
    project::{Entry, NotSource, Snapshot},
};

/// Anything larger is generated.
const LARGEST_FILE: u64 = 1 << 20;

pub(crate) struct Survey {
    pub folder: PathBuf,
    /// The project's own, by their paths in `folder`, and without their comments.
    pub build_files: BTreeMap<PathBuf, String>,
    pub sources: BTreeMap<PathBuf, SourceFile>,
    by_stem: HashMap<String, Vec<PathBuf>>,
    /// All that a cell would be given.
    pub paths: BTreeSet<PathBuf>,
}

fn has_folder(path: &Path, names: &Regex) -> bool {
    path.iter().any(|name| names.is_match(&name.to_string_lossy()))
}

/// False for what a build made, and for other people's code.
pub(crate) fn is_own(path: &Path) -> bool {
    let others = regex!(concat!(
        r"(?i)^(\..*|target|_deps|CMakeFiles|venv|site-packages|node_modules",
        r"|(third|3rd)[-_]?party|extern(als?)?|vendor(ed)?)$"
    ));
    !has_folder(path, others)
}

/// What a build leaves alone unless it names it.
pub(crate) fn is_side_work(path: &Path) -> bool {
    has_folder(path, regex!(r"(?i)^(docs?|examples?|samples?|bench(es|marks?)?|tests?)$"))
}

/// Up to the first dot.
pub(crate) fn stem(path: &Path) -> String {
    path.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_build_file(path: &Path) -> bool {
    let names = regex!(concat!(
        r"^((GNUm|M|m)akefile.*|CMakeLists\.txt|.*\.(mk|cmake|m4)|configure\.(ac|in)",
        r"|setup\.py|(Cargo|pyproject)\.toml|meson\.build|build\.rs)$"
    ));
    names.is_match(&path.file_name().unwrap_or_default().to_string_lossy())
}

impl Survey {
    /// Reads only the files that a cell would see.
    pub(crate) fn take(folder: &Path, matrix_file: &Path) -> Result<Self> {
        let not_source = NotSource { matrix_file: matrix_file.to_owned(), ..NotSource::default() };
        let snapshot = Snapshot::take(folder, &not_source, tempfile::tempdir()?.path())?;
        let paths = snapshot.entries.iter().filter_map(|(path, entry)| {
            let path = path.strip_prefix(&snapshot.project).ok()?.to_owned();
            matches!(entry, Entry::File { .. } | Entry::Link(_)).then_some(path)
        });
        let mut survey = Self {
            folder: folder.to_owned(),
            build_files: BTreeMap::new(),
            sources: BTreeMap::new(),
            by_stem: HashMap::new(),
            paths: paths.collect(),
        };
        let code =
            survey.paths.par_iter().filter(|it| sources::is_compiled(it) || sources::is_header(it));
        survey.sources =
            code.map(|it| (it.clone(), SourceFile::read(it, &survey.whole(it)))).collect();
        survey.by_stem = survey.sources.keys().cloned().into_group_map_by(|path| stem(path));
        let own = survey.paths.iter().filter(|path| is_own(path) && is_build_file(path));
        survey.build_files = own.map(|path| (path.clone(), survey.text(path))).collect();
        Ok(survey)
    }

    /// Empty if a cell would have no such file.
    pub(crate) fn whole(&self, path: impl AsRef<Path>) -> String {
        let place = self.paths.get(path.as_ref()).map(|path| self.folder.join(path));
        let is_small =
            |it: &PathBuf| it.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE);
        let bytes = place.filter(is_small).and_then(|place| fs_err::read(place).ok());
        encoding_rs::UTF_8.decode(&bytes.unwrap_or_default()).0.replace('\r', "")
    }

    /// The same without its comments.
    pub(crate) fn text(&self, path: impl AsRef<Path>) -> String {
        let comment = match path.as_ref().extension().is_some_and(|ending| ending == "rs") {
            true => regex!(r"(?m)(^|[ \t])//.*"),
            false => regex!(r"(?m)(^|[ \t])(#|dnl ).*"),
        };
        comment.replace_all(&self.whole(path), "").into_owned()
    }

    pub(crate) fn has(&self, path: impl AsRef<Path>) -> bool {
        self.paths.contains(path.as_ref())
    }

    pub(crate) fn has_folder(&self, folder: &Path) -> bool {
        self.below(folder).next().is_some()
    }

    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.paths.range(folder.to_owned()..).take_while(move |path| path.starts_with(folder))
    }

    /// The files that a shell pattern matches.
    pub(crate) fn matching(&self, pattern: &Path) -> Vec<PathBuf> {
        let pattern = files::within_root(pattern);
        let Ok(glob) = glob::Pattern::new(&pattern.to_string_lossy()) else { return Vec::new() };
        let start = pattern.ancestors().find(|it| !it.to_string_lossy().contains(['*', '?', '[']));
        let options = glob::MatchOptions { require_literal_separator: true, ..Default::default() };
        let candidates = self.below(start.unwrap_or(&pattern));
        candidates.filter(|path| glob.matches_path_with(path, options)).cloned().collect()
    }

    pub(crate) fn sources_with_stem<'a>(
        &'a self,
        stem: &str,
    ) -> impl Iterator<Item = &'a PathBuf> + Clone + use<'a> {
        self.by_stem.get(stem).into_iter().flatten()
    }

    /// Such as `Eigen/Dense`, which has no ending.
    pub(crate) fn holds_plain_header(&self, name: &Path) -> bool {
        name.extension().is_none()
            && name.iter().count() > 1
            && self.paths.iter().any(|path| path.ends_with(name))
    }

    pub(crate) fn has_kernels(&self) -> bool {
        self.sources.iter().any(|(path, file)| file.has_kernels && is_own(path))
    }

    pub(crate) fn mentions(&self, pattern: &Regex) -> bool {
        self.build_files.values().any(|text| pattern.is_match(text))
    }

    /// The first group of each match in the build files.
    pub(crate) fn captures<'a>(&'a self, pattern: &'a Regex) -> impl Iterator<Item = &'a str> {
        let found = self.build_files.values().flat_map(|text| pattern.captures_iter(text));
        found.filter_map(|found| Some(found.get(1)?.as_str()))
    }

    /// The submodules that are not checked out.
    pub(crate) fn empty_submodules(&self) -> Option<String> {
        let listed = self.whole(".gitmodules");
        let paths = regex!(r"(?m)^\s*path\s*=\s*(.*\S)").captures_iter(&listed);
        let paths = paths.map(|found| found[1].to_owned());
        let empty = paths.filter(|path| !self.has_folder(path.as_ref())).collect_vec();
        (!empty.is_empty()).then(|| text::some_of(&empty, 3))
    }
}
