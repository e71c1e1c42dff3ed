//! Locks between processes and between hosts.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use anyhow::{Context, Result};

use super::files::create_parent;

/// Held until dropped or until the process ends. Linux turns `flock` into a lock on the server,
/// so it also holds between NFS hosts.
#[derive(Debug)]
pub struct FileLock(File);

impl FileLock {
    fn open(path: &Path) -> Result<File> {
        create_parent(path)?;
        Ok(fs_err::File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?
            .into())
    }

    pub fn wait(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self(file))
    }

    pub fn wait_shared(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self(file))
    }

    /// Nothing, if someone else holds it.
    pub fn attempt(path: &Path) -> Result<Option<Self>> {
        Self::attempt_with(path, File::try_lock)
    }

    pub fn attempt_shared(path: &Path) -> Result<Option<Self>> {
        Self::attempt_with(path, File::try_lock_shared)
    }

    fn attempt_with(
        path: &Path,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match lock(&file) {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }

    /// The lock is held for as long as either is open.
    pub fn share(&self) -> std::io::Result<File> {
        self.0.try_clone()
    }

    /// Records the time of use, by which the store forgets the least recently used first.
    pub fn touch(&self) {
        // Only the order of eviction depends on it, and a colleague's lock file may refuse.
        self.0.set_modified(std::time::SystemTime::now()).ok();
    }
}
