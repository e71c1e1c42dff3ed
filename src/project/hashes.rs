//! The hashes of a project's files, remembered between runs.

use std::{
    collections::HashMap,
    fs::Metadata,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::files;

/// A file that changed this recently could change again without its times showing it.
const SETTLING_SECONDS: i64 = 2;

/// Differs once a file has been written to or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp(u64, u64, [i64; 4]);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Content {
    pub hash: String,
    /// An object, a program or a library.
    pub is_compiled: bool,
}

pub(crate) struct Hashes {
    path: PathBuf,
    known: HashMap<Stamp, Content>,
}

impl Stamp {
    pub(crate) fn of(file: &Metadata) -> Self {
        Self(
            file.ino(),
            file.size(),
            [file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec()],
        )
    }

    /// In seconds.
    pub(crate) fn changed(&self) -> i64 {
        self.2[0]
    }

    pub(crate) fn size(&self) -> u64 {
        self.1
    }
}

impl Content {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let mut file = fs_err::File::open(path)?;
        let mut start = Vec::with_capacity(8);
        (&mut file).take(8).read_to_end(&mut start)?;
        let hash = blake3::Hasher::new().update(&start).update_reader(file)?.finalize();
        let magics: [&[u8]; 3] =
            [&object::elf::ELFMAG, &object::archive::MAGIC, &[0x50, 0xed, 0x55, 0xba]];
        Ok(Self {
            hash: hash.to_hex()[..32].to_owned(),
            is_compiled: magics.iter().any(|magic| start.starts_with(magic)),
        })
    }
}

impl Hashes {
    /// A file that cannot be read only means hashing everything again.
    pub(crate) fn load(path: PathBuf) -> Self {
        let known: Option<Vec<_>> =
            fs_err::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { path, known: known.into_iter().flatten().collect() }
    }

    pub(crate) fn content(&self, path: &Path, stamp: Stamp) -> Result<Content> {
        self.known.get(&stamp).cloned().map_or_else(|| Content::of(path), Ok)
    }

    pub(crate) fn save<'a>(
        self,
        files: impl Iterator<Item = (&'a Stamp, &'a Content)>,
        listed_at: i64,
    ) -> Result<()> {
        let settled: Vec<_> =
            files.filter(|(stamp, _)| stamp.changed() + SETTLING_SECONDS < listed_at).collect();
        if settled.iter().all(|(stamp, _)| self.known.contains_key(stamp)) {
            return Ok(());
        }
        files::write_whole(&self.path, serde_json::to_vec(&settled)?)
    }
}
