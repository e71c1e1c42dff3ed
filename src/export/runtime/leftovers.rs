//! What a build made beside its artifacts. Tests run and read some of it, such as CTest's lists.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use walkdir::WalkDir;

use super::{Collector, built::LaidOut, file_name};
use crate::{
    base::{files, secret_search, text},
    model::paths,
};

const MOST_BYTES: u64 = 1 << 30;
/// Only a build reads these.
const FOR_BUILDING: [&str; 9] = ["o", "a", "d", "ii", "gch", "pch", "log", "rlib", "rmeta"];

/// Each by its path in the cell, with where it is on this machine. The shallowest come first.
pub(super) fn of(built: &LaidOut) -> Vec<(PathBuf, walkdir::DirEntry)> {
    let layer = &built.cell.tree.layers[0];
    let entries = WalkDir::new(layer).min_depth(1).sort_by_file_name().into_iter().flatten();
    let named = entries.filter_map(|entry| {
        Some((Path::new(paths::SOURCE).join(entry.path().strip_prefix(layer).ok()?), entry))
    });
    named.sorted_by_key(|(_, entry)| entry.depth()).collect()
}

/// Meson and others tag their folders too, and tests need those.
fn is_cargos(folder: &Path) -> bool {
    let tag = files::read_plain(&folder.join("CACHEDIR.TAG"));
    tag.is_some_and(|tag| String::from_utf8_lossy(&tag).contains("cargo"))
}

impl Collector<'_> {
    /// The files that the tests name as `words`, and all others that a test might look for.
    pub(super) fn take_leftovers(&mut self, words: &[&str], allows_env_values: bool) -> Result<()> {
        let (mut room, mut skipped) = (MOST_BYTES, Vec::new());
        let (mut too_large, mut with_secrets) = (Vec::new(), Vec::new());
        for (path, entry) in of(self.built) {
            let (name, place) = (file_name(&path), entry.path());
            let is_file = entry.file_type().is_file();
            let is_for_building = skipped.iter().any(|folder| path.starts_with(folder))
                || is_file
                    && path.extension().is_some_and(|it| FOR_BUILDING.iter().any(|end| it == *end));
            if is_file && words.iter().any(|word| word.rsplit('/').next() == Some(name)) {
                self.gatherer.take_with_needs(&path)?;
            } else if is_for_building || self.gatherer.contents.0.contains_key(&path) && is_file {
                continue;
            } else if ["CMakeFiles", ".git"].contains(&name) || is_cargos(place) {
                skipped.push(path);
            } else if !is_file {
                self.gatherer.take_entry(&path);
            } else if entry.metadata()?.len() > room {
                too_large.push(name.to_owned());
            } else if !allows_env_values
                && secret_search::first_in(place, secret_search::Reach::Shipped)?.is_some()
            {
                with_secrets.push(name.to_owned());
            } else {
                room -= entry.metadata()?.len();
                self.gatherer.take_with_needs(&path)?;
            }
        }
        for (names, why) in [
            (
                too_large,
                "the build's files pass 1 GiB. List those that the tests need in `runtime`",
            ),
            (with_secrets, "a value of `pass_env` or a proxy's address would be given away"),
        ] {
            if !names.is_empty() {
                self.warn(format!("the bundle lacks {}, as {why}", text::some_of(&names, 5)));
            }
        }
        Ok(())
    }
}
