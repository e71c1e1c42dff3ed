//! `build --out`: copies artifacts to the user's folder, and takes back only what it put there.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::kept::KeptFile;
use crate::{
    base::{file_lock::FileLock, files, hash, stored_path::StoredPath},
    parts::store::tree::Tree,
};

const LEDGER: &str = "delivered.json";

/// For each cell's folder, the files that were copied there.
#[derive(Default)]
pub(crate) struct Deliveries(BTreeMap<PathBuf, Delivered>);

/// Each with its time of last change, so that one which the user has changed since is left alone.
type Delivered = Vec<(PathBuf, SystemTime)>;

impl Deliveries {
    pub(crate) fn load(state: &Path) -> Self {
        let ledger = fs_err::read(state.join(LEDGER))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self(ledger.unwrap_or_default())
    }

    /// Keeps a command's own output from being taken for part of the project, now and later.
    pub(crate) fn remember(state: &Path, outputs: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        Self::change(state, |ledger| {
            outputs.into_iter().for_each(|output| _ = ledger.entry(output).or_default());
            Ok(())
        })
    }

    fn change(
        state: &Path,
        change: impl FnOnce(&mut BTreeMap<PathBuf, Delivered>) -> Result<()>,
    ) -> Result<()> {
        let _turn = FileLock::wait(&state.join("delivered.lock"))?;
        let before = Self::load(state).0;
        let mut ledger = before.clone();
        change(&mut ledger)?;
        if ledger != before {
            files::write_whole(&state.join(LEDGER), serde_json::to_vec(&ledger)?)?;
        }
        Ok(())
    }

    pub(crate) fn paths(self) -> impl Iterator<Item = PathBuf> {
        self.0.into_keys()
    }
}

/// Removes what earlier runs put in these cells' folders, which must not pass for this run's.
pub(crate) fn withdraw(state: &Path, folders: impl Iterator<Item = PathBuf>) -> Result<()> {
    Deliveries::change(state, |ledger| {
        for folder in folders {
            let Some(names) = ledger.remove(&folder) else { continue };
            let is_as_it_was =
                |(name, time): &&(PathBuf, _)| modified(&folder.join(name)) == Some(*time);
            names.iter().filter(is_as_it_was).try_for_each(|(name, _)| take_back(&folder, name))?;
        }
        Ok(())
    })
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|file| file.modified()).ok()
}

fn take_back(folder: &Path, name: &Path) -> Result<()> {
    let path = folder.join(name);
    let is_inside = |parent: &Path| files::real_path(parent).starts_with(files::real_path(folder));
    if path.parent().is_some_and(is_inside) && (path.is_symlink() || path.is_file()) {
        files::remove(&path)?;
        // Fails at the first folder that is not empty.
        let mut above = path.ancestors().skip(1).take_while(|above| above.starts_with(folder));
        above.try_for_each(std::fs::remove_dir).ok();
    }
    Ok(())
}

/// Puts all of the artifacts that lie in `kept` into `folder`, or none.
pub(crate) fn deliver(
    state: &Path,
    kept: &Path,
    artifacts: &[KeptFile],
    folder: &Path,
) -> Result<()> {
    let out = folder.parent().context("it is in --out")?;
    fs_err::create_dir_all(out)?;
    let staging = tempfile::Builder::new().prefix(files::UNFINISHED).tempdir_in(out)?;
    let whole = staging.path().join("cell");
    copy_out(kept, artifacts, &Tree::create(&whole)?)?;
    let record = |place: &Path| {
        let names = artifacts.iter().map(|file| &file.name.0).filter(|it| it.to_str().is_some());
        let stamped = names.filter_map(|name| Some((name.clone(), modified(&place.join(name))?)));
        Deliveries::change(state, |ledger| {
            ledger.insert(folder.to_owned(), stamped.collect());
            Ok(())
        })
    };
    record(&whole)?;
    if std::fs::rename(&whole, folder).is_ok() {
        return Ok(());
    }
    set_aside(&whole, folder)?;
    // The user has files of their own there. Links are made anew, and so get new times.
    let laid = files::link_tree(&whole, &files::real_path(folder)).and_then(|()| record(folder));
    laid.inspect_err(|_| _ = withdraw(state, [folder.to_owned()].into_iter()))
}

/// Renames whatever `new` would replace in `folder`, as `cp --backup=numbered` does.
fn set_aside(new: &Path, folder: &Path) -> Result<()> {
    for entry in WalkDir::new(new).min_depth(1) {
        let entry = entry?;
        let place = folder.join(entry.path().strip_prefix(new)?);
        let Ok(old) = place.symlink_metadata() else { continue };
        let is_same = match entry.file_type() {
            kind if kind.is_dir() => old.is_dir(),
            kind if kind.is_symlink() => place.read_link().ok() == entry.path().read_link().ok(),
            _ => old.is_file() && hash::of_file(&place)? == hash::of_file(entry.path())?,
        };
        if !is_same {
            let mut names = (1..).map(|number| place.with_added_extension(format!("~{number}~")));
            let free = names.find(|name| name.symlink_metadata().is_err());
            fs_err::rename(&place, free.expect("there are more numbers than files"))?;
        }
    }
    Ok(())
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
