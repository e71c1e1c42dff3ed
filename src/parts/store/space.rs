//! Refuses a fetch that cannot fit, before it starts.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use anyhow::{Result, bail};
use indicatif::HumanBytes;
use rustix::{fs::FallocateFlags, io::Errno};

use crate::base::exit::DiskFull;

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

/// Free space says nothing of quotas, but asking for the blocks does.
fn exceeds_quota(folder: &Path, size: u64) -> bool {
    const TMPFS: i64 = 0x0102_1994;
    let is_memory = rustix::fs::statfs(folder).is_ok_and(|disk| disk.f_type == TMPFS);
    !is_memory
        && tempfile::tempfile_in(folder).is_ok_and(|file| {
            rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, size) == Err(Errno::DQUOT)
        })
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}
