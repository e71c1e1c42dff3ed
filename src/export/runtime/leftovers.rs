//! What a build made beside its artifacts. Tests read some of it, such as CTest's lists.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use walkdir::WalkDir;

use super::{Collector, built::LaidOut, file_name};
use crate::{base::secret_search, model::paths, project::hashes::Content};

const LARGEST: u64 = 1 << 20;
const MOST_BYTES: u64 = 16 << 20;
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
    /// The programs that the tests name as `words`, and the small files that are no code.
    pub(super) fn take_leftovers(&mut self, words: &[&str]) -> Result<()> {
        let (mut room, mut skipped) = (MOST_BYTES, Vec::new());
        for (path, entry) in of(self.built) {
            let (name, place) = (file_name(&path), entry.path());
            let is_named = words.iter().any(|word| word.rsplit('/').next() == Some(name));
            if entry.file_type().is_file() && is_named {
                self.gatherer.take_with_needs(&path)?;
            } else if name == "CMakeFiles" || place.join("CACHEDIR.TAG").exists() {
                skipped.push(path);
            } else if !skipped.iter().any(|folder| path.starts_with(folder)) {
                let size = entry.metadata()?.len();
                let is_wanted = !entry.file_type().is_file()
                    || size <= LARGEST.min(room)
                        && !path
                            .extension()
                            .is_some_and(|it| FOR_BUILDING.iter().any(|end| it == *end))
                        && !Content::of(place)?.is_compiled
                        && secret_search::first_in(place, secret_search::Reach::Shipped)?.is_none();
                if is_wanted {
                    room = room.saturating_sub(size);
                    self.gatherer.take_entry(&path);
                }
            }
        }
        Ok(())
    }
}
