//! What a build made beside its artifacts. Tests run and read some of it, such as CTest's lists.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;
use walkdir::WalkDir;

use super::{Collector, built::LaidOut, file_name};
use crate::{
    base::{secret_search, text},
    model::paths,
    project::hashes::Content,
};

const LARGEST: u64 = 1 << 20;
const MOST_BYTES: u64 = 16 << 20;
const MOST_PROGRAM_BYTES: u64 = 1 << 30;
/// Only a build reads these.
const FOR_BUILDING: [&str; 5] = ["o", "d", "ii", "log", "rmeta"];

/// Each by its path in the cell, with where it is on this machine. The shallowest come first.
pub(super) fn of(built: &LaidOut) -> Vec<(PathBuf, walkdir::DirEntry)> {
    let layer = &built.cell.tree.layers[0];
    let entries = WalkDir::new(layer).min_depth(1).sort_by_file_name().into_iter().flatten();
    let named = entries.filter_map(|entry| {
        Some((Path::new(paths::SOURCE).join(entry.path().strip_prefix(layer).ok()?), entry))
    });
    named.sorted_by_key(|(_, entry)| entry.depth()).collect()
}

impl Collector<'_> {
    /// The files that the tests name as `words`, the programs, and small files of data.
    pub(super) fn take_leftovers(&mut self, words: &[&str]) -> Result<()> {
        let (mut room, mut program_room) = (MOST_BYTES, MOST_PROGRAM_BYTES);
        let (mut skipped, mut too_many) = (Vec::new(), Vec::new());
        for (path, entry) in of(self.built) {
            let (name, place) = (file_name(&path), entry.path());
            let is_named = words.iter().any(|word| word.rsplit('/').next() == Some(name));
            if entry.file_type().is_file() && is_named {
                self.gatherer.take_with_needs(&path)?;
            } else if name == "CMakeFiles" || place.join("CACHEDIR.TAG").exists() {
                skipped.push(path);
            } else if skipped.iter().any(|folder| path.starts_with(folder)) {
            } else if !entry.file_type().is_file() {
                self.gatherer.take_entry(&path);
            } else if !self.gatherer.contents.0.contains_key(&path) {
                let file = fs_err::metadata(place)?;
                let has_ending = |endings: &[&str]| {
                    path.extension().is_some_and(|it| endings.iter().any(|ending| it == *ending))
                };
                // CTest's list of a large suite is not small.
                let is_small =
                    file.len() <= if has_ending(&["cmake"]) { room } else { LARGEST.min(room) };
                let is_executable = file.permissions().mode() & 0o100 != 0;
                if has_ending(&FOR_BUILDING)
                    || !(is_small || is_executable)
                    || secret_search::first_in(place, secret_search::Reach::Shipped)?.is_some()
                {
                    continue;
                }
                match Content::of(place)?.is_compiled {
                    true if is_executable && file.len() <= program_room => {
                        program_room -= file.len();
                        self.gatherer.take_with_needs(&path)?;
                    }
                    true if is_executable => too_many.push(name.to_owned()),
                    false if is_small => {
                        room -= file.len();
                        self.gatherer.take_entry(&path);
                    }
                    _ => {}
                }
            }
        }
        if !too_many.is_empty() {
            self.warn(format!(
                "the build's other programs pass 1 GiB, so the bundle lacks {}. List those that \
                 the tests run in `runtime`",
                text::some_of(&too_many, 5)
            ));
        }
        Ok(())
    }
}
