//! Refuses a fetch that cannot fit, before it starts.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use anyhow::{Result, bail};
use indicatif::HumanBytes;

use crate::base::{exit::DiskFull, machine::exceeds_quota};

/// An archive and what it unpacks to are on disk together. Few need less than this.
const UNPACKING_FACTOR: u64 = 2;
const LARGE: u64 = 100 << 20;

/// The bytes promised to the fetches that are under way.
#[derive(Default)]
pub(crate) struct DiskSpace(AtomicU64);

pub(crate) struct Room<'a>(&'a DiskSpace, u64);

impl DiskSpace {
    pub(crate) fn reserve(&self, folder: &Path, download: u64) -> Result<Room<'_>> {
        let needed = download.saturating_mul(UNPACKING_FACTOR);
        let disk = rustix::fs::statvfs(folder)?;
        // The others have written some of theirs already, so half of what they were promised
        // counts.
        let free = (disk.f_bavail * disk.f_frsize)
            .saturating_sub(self.0.load(Ordering::Relaxed) / UNPACKING_FACTOR);
        let lack = match needed > free {
            true => Some(format!("has {} free", HumanBytes(free))),
            false => (needed > LARGE && exceeds_quota(folder, needed))
                .then(|| "would go over your quota".to_owned()),
        };
        if let Some(lack) = lack {
            bail!(DiskFull(format!(
                "it needs about {}, and {} {lack}. Run `matrix clean`, or set MATRIX_CACHE_DIR to \
                 a larger disk",
                HumanBytes(needed),
                folder.display()
            )));
        }
        self.0.fetch_add(needed, Ordering::Relaxed);
        Ok(Room(self, needed))
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}
