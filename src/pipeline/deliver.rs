//! `build --out`: copies artifacts to the user's folder, and takes back only what it put there.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::kept::KeptFile;
use crate::{
    base::{file_lock::FileLock, files, stored_path::StoredPath},
    parts::store::tree::Tree,
};

const LEDGER: &str = "delivered.json";

/// For each cell's folder, the files that were copied there.
#[derive(Default)]
pub(crate) struct Deliveries(BTreeMap<PathBuf, Vec<PathBuf>>);

impl Deliveries {
    pub(crate) fn load(state: &Path) -> Self {
        let ledger = fs_err::read(state.join(LEDGER))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self(ledger.unwrap_or_default())
    }

    /// Keeps a command's own output from being taken for part of the project, now and later.
    pub(crate) fn remember(state: &Path, outputs: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let _turn = FileLock::wait(&state.join("delivered.lock"))?;
        let mut ledger = Self::load(state).0;
        for output in outputs {
            ledger.entry(output).or_default();
        }
        files::write_whole(&state.join(LEDGER), serde_json::to_vec(&ledger)?)
    }

    pub(crate) fn paths(self) -> impl Iterator<Item = PathBuf> {
        self.0.into_keys()
    }
}

/// `kept` is where the artifacts lie. With none, it only removes the earlier ones, which must not
/// pass for those of a cell that failed.
pub(crate) fn deliver(
    state: &Path,
    kept: &Path,
    artifacts: &[KeptFile],
    folder: &Path,
) -> Result<()> {
    let _turn = FileLock::wait(&state.join("delivered.lock"))?;
    let mut ledger = Deliveries::load(state).0;
    for earlier in ledger.remove(folder).into_iter().flatten() {
        let path = folder.join(earlier);
        if path
            .parent()
            .is_some_and(|parent| files::real_path(parent).starts_with(files::real_path(folder)))
            && (path.is_symlink() || path.is_file())
        {
            files::remove(&path)?;
            // Fails at the first folder that is not empty.
            path.ancestors()
                .skip(1)
                .take_while(|above| above.starts_with(folder))
                .try_for_each(std::fs::remove_dir)
                .ok();
        }
    }
    if !artifacts.is_empty() {
        let names = artifacts.iter().map(|file| file.name.0.clone());
        ledger.insert(folder.to_owned(), names.filter(|name| name.to_str().is_some()).collect());
    }
    files::write_whole(&state.join(LEDGER), serde_json::to_vec(&ledger)?)?;
    if artifacts.is_empty() { Ok(()) } else { copy_out(kept, artifacts, &Tree::create(folder)?) }
}

/// A link to another artifact stays a link. Any other becomes the file that it leads to.
fn copy_out(kept: &Path, artifacts: &[KeptFile], tree: &Tree) -> Result<()> {
    let originals = artifacts.iter().filter(|file| file.path == file.real);
    let originals: BTreeMap<_, _> = originals.map(|file| (&file.real, &file.name.0)).collect();
    for KeptFile { name: StoredPath(name), real, .. } in artifacts {
        match originals.get(real).filter(|original| **original != name) {
            Some(original) => tree.symlink(name, &Path::new("/").join(original))?,
            None => {
                tree.folder(name.parent().unwrap_or(name))?;
                files::copy_tree(&kept.join(&real.0), &tree.root().join(name))?;
            }
        }
    }
    Ok(())
}
