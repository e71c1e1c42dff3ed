//! The list of what each thing in the store holds. Scratch file systems purge old files one by one.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::base::files;

/// Purges go by days, and a cell that fails has its parts checked at once.
const TRUSTED_FOR: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone)]
pub(super) struct Inventory {
    /// Its time is that of the last check.
    pub list: PathBuf,
    pub folder: PathBuf,
}

impl Inventory {
    pub(super) fn was_checked_lately(&self) -> bool {
        let age = self.list.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        age.is_some_and(|age| age < TRUSTED_FOR) && self.folder.exists()
    }

    pub(super) fn check(&self) -> bool {
        let Ok(list) = std::fs::read(&self.list) else { return false };
        let names = list.par_split(|byte| *byte == 0).map(OsStr::from_bytes);
        let is_whole = names.all(|name| self.folder.join(name).symlink_metadata().is_ok());
        if is_whole {
            std::fs::File::open(&self.list).and_then(|it| it.set_modified(SystemTime::now())).ok();
        } else {
            files::remove(&self.list).ok();
        }
        is_whole
    }

    /// Moves `made` into place, or else whatever is missing there. Others may be using the rest.
    pub(super) fn fill_from(&self, made: &Path) -> Result<()> {
        let entries = WalkDir::new(made).min_depth(1).into_iter().flatten();
        let names: Vec<_> =
            entries.filter_map(|it| Some(it.path().strip_prefix(made).ok()?.to_owned())).collect();
        files::create_parent(&self.folder)?;
        if self.folder.exists() {
            for name in names.iter().filter(|it| self.folder.join(it).symlink_metadata().is_err()) {
                fs_err::rename(made.join(name), self.folder.join(name))?;
            }
        } else {
            fs_err::rename(made, &self.folder)?;
        }
        let names: Vec<_> = names.iter().map(|name| name.as_os_str().as_bytes()).collect();
        files::write_whole(&self.list, names.join(&0))
    }
}
