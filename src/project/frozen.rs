//! Keeps the files of a snapshot as they were, while the user goes on editing.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Result, bail};
use itertools::Itertools;
use rayon::prelude::*;

use super::{
    Entry, Snapshot,
    hashes::{Content, Stamp},
};
use crate::base::files;

/// The files that changed last are held in memory, within these limits. A copy of a large project
/// would cost as much as a job's.
const MOST_FILES: usize = 5000;
const LARGEST_FILE: u64 = 1 << 20;
const MOST_BYTES: u64 = 32 << 20;

/// By their paths from the snapshot's root.
pub(super) type FrozenFiles = HashMap<PathBuf, FrozenFile>;

#[derive(Debug)]
pub(super) struct FrozenFile {
    bytes: Vec<u8>,
    modified: SystemTime,
    mode: u32,
}

impl Snapshot {
    /// Call as soon as it is known that a cell will need the files.
    pub(crate) fn freeze(&self) {
        self.frozen.get_or_init(|| {
            let files = self.entries.iter().filter_map(|(path, entry)| match entry {
                Entry::File { stamp, .. } if stamp.size() <= LARGEST_FILE => Some((path, *stamp)),
                _ => None,
            });
            let newest = files.k_smallest_by_key(MOST_FILES, |(_, it)| Reverse(it.changed()));
            let mut total = 0;
            let chosen = newest.take_while(|(_, stamp)| {
                total += stamp.size();
                total <= MOST_BYTES
            });
            let read = |(path, stamp): (&PathBuf, Stamp)| {
                let place = self.root.join(path);
                let bytes = std::fs::read(&place).ok()?;
                let file = place.symlink_metadata().ok().filter(|it| Stamp::of(it) == stamp)?;
                let (modified, mode) = (file.modified().ok()?, file.permissions().mode() & 0o777);
                Some((path.clone(), FrozenFile { bytes, modified, mode }))
            };
            chosen.collect_vec().into_par_iter().filter_map(read).collect()
        });
    }

    /// Writes the file at `path` to `to`, with the very bytes that were hashed.
    pub(crate) fn copy_file(
        &self,
        path: &Path,
        (stamp, content): (Stamp, &Content),
        to: &Path,
    ) -> Result<()> {
        let from = self.root.join(path);
        let copied = files::copy(&from, to);
        if from.symlink_metadata().is_ok_and(|file| Stamp::of(&file) == stamp) {
            return copied;
        }
        if let Some(file) = self.frozen.get().and_then(|frozen| frozen.get(path)) {
            files::remove(to)?;
            fs_err::write(to, &file.bytes)?;
            fs_err::File::open(to)?.set_modified(file.modified)?;
            return Ok(fs_err::set_permissions(to, Permissions::from_mode(file.mode))?);
        }
        if copied.is_err() || Content::of(to)? != *content {
            bail!("{} changed after this run had begun. Run it again", from.display());
        }
        Ok(())
    }
}
