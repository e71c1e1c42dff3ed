//! `build --out`: copies artifacts to the user's folder, and takes back only what it put there.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use walkdir::WalkDir;

use crate::{
    base::files::{self, FileLock},
    parts::store::tree::Tree,
};

const LEDGER: &str = "delivered.json";

/// For each cell's folder, the files that were copied there.
#[derive(Default)]
pub struct Deliveries(BTreeMap<PathBuf, Vec<PathBuf>>);

impl Deliveries {
    pub fn load(state: &Path) -> Self {
        let ledger = fs_err::read(state.join(LEDGER))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self(ledger.unwrap_or_default())
    }

    /// Keeps a command's own output from being taken for part of the project, now and later.
    pub fn remember(state: &Path, outputs: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let _turn = FileLock::wait(&state.join("delivered.lock"))?;
        let mut ledger = Self::load(state).0;
        for output in outputs {
            ledger.entry(output).or_default();
        }
        files::write_whole(&state.join(LEDGER), serde_json::to_vec(&ledger)?)
    }

    pub fn paths(self) -> impl Iterator<Item = PathBuf> {
        self.0.into_keys()
    }
}

/// With no `artifacts`, only removes the earlier ones, which must not pass for those of a cell that failed.
pub fn deliver(state: &Path, artifacts: Option<&Path>, folder: &Path) -> Result<()> {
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
    if let Some(artifacts) = artifacts {
        let found = WalkDir::new(artifacts)
            .into_iter()
            .flatten()
            .filter(|entry| !entry.file_type().is_dir());
        let delivered =
            found.filter_map(|entry| Some(entry.path().strip_prefix(artifacts).ok()?.to_owned()));
        ledger
            .insert(folder.to_owned(), delivered.filter(|path| path.to_str().is_some()).collect());
    }
    files::write_whole(&state.join(LEDGER), serde_json::to_vec(&ledger)?)?;
    artifacts.map_or(Ok(()), |artifacts| files::copy_tree(artifacts, Tree::create(folder)?.root()))
}
