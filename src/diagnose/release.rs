//! Which release a file belongs to, and how two cells differ in it.

use std::cmp::Ordering;

use rattler_conda_types::Version;

use super::{
    contents::{CellFiles, ListedPart, PartFile},
    lead::Lead,
};
use crate::model::{
    axis::Axis, cause::Cause, facts, packaging::package_name, pins::package_key, request::Role,
};

const FRAMEWORKS: [&str; 7] =
    ["torch", "pytorch", "libtorch", "tensorflow", "jax", "jaxlib", "numpy"];

/// The software that a file is part of, such as CUDA 12.9.
#[derive(PartialEq)]
pub(super) struct Release {
    name: String,
    version: String,
}

/// The release that a file of the working cell's is from, and the failing cell's.
pub(super) struct Shift {
    pub old: Release,
    pub new: Option<Release>,
    role: Role,
}

impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(format!("{} {}", self.name, self.version).trim())
    }
}

impl Release {
    pub(super) fn of(file: PartFile) -> Self {
        Self::in_part(file.part, package_of(file, None).as_deref())
    }

    fn in_part(part: &ListedPart, package: Option<&str>) -> Self {
        let (request, pin) = (&part.ready.part.request, &part.ready.part.pin);
        let version = request.version.clone().unwrap_or_default();
        let (name, version) = match (part.role(), package) {
            (Role::Pip | Role::Packages, Some(name)) => {
                (name.to_owned(), pin.versions().remove(name).unwrap_or_default())
            }
            (Role::Pip | Role::Packages, None) => (format!("`{}`", part.role().name()), version),
            (Role::Os, _) => match facts::system(&version).and_then(|it| it.title.rsplit_once(' '))
            {
                Some((name, number)) => (name.to_owned(), number.to_owned()),
                None => (version, String::new()),
            },
            (role, _) => (Axis::named(&role.name().replace('-', "_")).title().to_owned(), version),
        };
        Self { name, version }
    }
}

/// Among `packages` or `pip`: the one whose name is in the file's path, or else the one that was
/// asked for and that `other` has in another version.
fn package_of(file: PartFile, other: Option<&ListedPart>) -> Option<String> {
    let (part, path) = (&file.part.ready.part, package_key(&file.path.to_string_lossy()));
    let words = |text: &str| -> Vec<String> {
        let words = text.split(['/', '-']).map(|it| it.trim_start_matches("lib"));
        let words = words.map(|word| word.trim_end_matches(|it: char| it.is_ascii_digit()));
        words
            .filter(|it| it.len() > 2 && !["python", "packages"].contains(it))
            .map(String::from)
            .collect()
    };
    let (in_path, ours) = (words(&path), part.pin.versions());
    let theirs = other.map_or_default(|it| it.ready.part.pin.versions());
    let fit = |name: &String| {
        let is_asked = part.request.specs.iter().any(|it| package_key(package_name(it)) == *name);
        let differs = other.is_some() && ours.get(name) != theirs.get(name);
        // The outermost folder tells whose a file is.
        let depth = in_path.iter().position(|word| words(name).contains(word));
        let shared = words(name).iter().filter(|word| in_path.contains(word)).count();
        let rank = (depth.map(std::cmp::Reverse), shared, is_asked, differs);
        (depth.is_some() || is_asked && differs)
            .then(|| (rank, std::cmp::Reverse(name.len()), name.clone()))
    };
    ours.keys().filter_map(fit).max().map(|(.., name)| name)
}

impl Shift {
    pub(super) fn of(file: PartFile, failing: &CellFiles) -> Self {
        let other = failing.part(file.part.role());
        let package = package_of(file, other);
        let release = |part| Release::in_part(part, package.as_deref());
        let new = other.map(release).filter(|release| !release.version.is_empty());
        Self { old: release(file.part), new, role: file.part.role().clone() }
    }

    /// Of the failing cell's release against the working cell's.
    pub(super) fn order(&self) -> Ordering {
        let parsed = |release: &Release| release.version.parse::<Version>().ok();
        let both = self.new.as_ref().and_then(parsed).zip(parsed(&self.old));
        both.map_or(Ordering::Equal, |(new, old)| new.cmp(&old))
    }

    pub(super) fn cause(&self) -> Option<Cause> {
        match (self.order(), &self.role) {
            (Ordering::Equal, _) => None,
            _ if FRAMEWORKS.contains(&self.old.name.as_str()) => Some(Cause::FRAMEWORK_MISMATCH),
            (_, Role::Python) => Some(Cause::PYTHON_MISMATCH),
            (Ordering::Greater, _) => Some(Cause::API_REMOVED),
            (Ordering::Less, Role::Gcc | Role::NvccGcc | Role::Clang) => {
                Some(Cause::HOST_COMPILER_TOO_OLD)
            }
            (Ordering::Less, _) => None,
        }
    }

    /// For a thing that only the working cell has, in its file `place` if it is no file itself.
    pub(super) fn absence(&self, thing: &str, place: Option<&str>) -> Lead {
        let old = &self.old;
        let there = format!(
            "`{thing}` is in {old}{}",
            place.map_or(String::new(), |it| format!("'s {it}"))
        );
        let (found, advice) = match (self.order(), &self.new) {
            (Ordering::Greater, Some(new)) => (
                format!("{there}, gone in {}.", new.version),
                Some(format!(
                    "Use what replaces it in {new}, and test the version to keep {old} too."
                )),
            ),
            (Ordering::Less, Some(new)) => (
                format!("{there}, and not yet in {}.", new.version),
                Some(format!("Test the version before using it, or stop supporting {new}.")),
            ),
            _ => (format!("{there}, which this cell lacks."), None),
        };
        Lead { found: Some(found), cause: self.cause(), advice, ..Lead::default() }
    }
}
