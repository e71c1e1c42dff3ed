//! The folder that `--out` names, whether it gets images or wheels.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{
    base::{exit::bad_input, file_lock::FileLock, files, text},
    pipeline::session::Session,
};

pub(super) fn folder(named: &Path) -> Result<PathBuf> {
    if named.exists() && !named.is_dir() {
        return Err(bad_input!("{} is not a folder", named.display()));
    }
    Ok(files::real_path(named))
}

/// A folder that is already there may hold the user's own files too.
pub(super) fn outputs(folder: &Path, names: impl Iterator<Item: AsRef<Path>>) -> Vec<PathBuf> {
    let whole = (!folder.exists()).then(|| folder.to_owned());
    names.map(|name| folder.join(name)).chain(whole).collect()
}

/// Shards can publish into one folder at once.
pub(super) async fn take_turn(session: &Session, folder: &Path) -> Result<FileLock> {
    let name = format!("published-{}", text::digest(&folder.to_string_lossy()));
    session.runner.provider.store.lock(&name).await
}
