//! Finished builds, kept in the store. Each cell of each matrix has one place there.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::session::Session;
use crate::{
    base::{
        files::{self, FileLock},
        text,
    },
    cell::workspace::ProjectCopy,
    model::results::{Artifact, StageTime},
};

const RECORD: &str = "record.json";

/// A cell's place, which no other run touches while this is held.
pub struct Shelf {
    pub build: Build,
    _lock: FileLock,
}

#[derive(Clone)]
pub struct Build {
    folder: PathBuf,
}

/// Written last, so a build that has one is whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub key: String,
    pub toolchain: IndexMap<String, String>,
    pub notes: Vec<String>,
    pub artifacts: Vec<Artifact>,
    pub times: Vec<StageTime>,
    /// The project's files that the build removed.
    pub removed: Vec<PathBuf>,
}

impl Shelf {
    pub async fn take(session: &Session, id: &str) -> Result<Self> {
        let name = format!(
            "build-{}",
            text::digest(&(session.matrix.path.to_string_lossy(), id, session.engine.name()))
        );
        let store = &session.provider.store;
        let path = store.lock_path(&name, "use");
        let lock = files::blocking(move || FileLock::wait(&path)).await?;
        lock.touch();
        Ok(Self { build: Build { folder: store.folder.join("builds").join(name) }, _lock: lock })
    }
}

impl Build {
    /// The artifacts, by their paths in the project.
    pub fn artifacts(&self) -> PathBuf {
        self.folder.join("artifacts")
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join("log")
    }

    /// What the build made or changed in the copy of the project. Kept only where there are tests.
    pub fn changes(&self) -> PathBuf {
        self.folder.join("changes")
    }

    /// The cell's home folder after the build, likewise.
    pub fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    /// What `fetch` left, where it was run ahead of the build. The build uses it up.
    pub fn fetched(&self) -> Self {
        Self { folder: self.folder.join("fetched") }
    }

    pub fn record(&self, key: &str) -> Option<Record> {
        let record: Record =
            serde_json::from_slice(&fs_err::read(self.folder.join(RECORD)).ok()?).ok()?;
        (record.key == key).then_some(record)
    }

    pub fn clear(&self) -> Result<()> {
        files::remove(&self.folder.join(RECORD))?;
        files::remove(&self.folder)
    }

    /// Moves all that the tests may need out of the workspace.
    pub fn keep_changes(&self, copy: &mut ProjectCopy) -> Result<Vec<PathBuf>> {
        let changes = copy.changes()?;
        let (source, kept) = (copy.source(), self.changes());
        fs_err::create_dir_all(&kept)?;
        let mut moved = std::collections::HashSet::new();
        for (path, _) in &changes.made {
            // A new folder goes as a whole.
            if !path.ancestors().any(|above| moved.contains(above)) {
                files::create_parent(&kept.join(path))?;
                relocate(&source.join(path), &kept.join(path))?;
                moved.insert(path.as_path());
            }
        }

        relocate(&copy.home(), &self.home())?;
        Ok(changes.removed.clone())
    }

    pub fn finish(&self, record: &Record, log: &Path) -> Result<()> {
        files::copy(log, &self.log())?;
        files::write_whole(&self.folder.join(RECORD), serde_json::to_vec(record)?)
    }

    /// Makes a fresh copy of the project what it was after the build. Tests get copies, and so cannot change the build.
    pub fn restore(&self, record: &Record, copy: &ProjectCopy) -> Result<()> {
        record.removed.iter().try_for_each(|path| files::remove(&copy.source().join(path)))?;
        files::copy_tree(&self.changes(), &copy.source())?;
        files::copy_tree(&self.home(), &copy.home())
    }
}

/// The work folder may be on another disk than the store.
fn relocate(from: &Path, to: &Path) -> Result<()> {
    std::fs::rename(from, to).or_else(|_| files::copy_tree(from, to))
}
