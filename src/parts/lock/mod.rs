//! matrix.lock: every archive, by address and SHA-256.

mod format_1;

use std::{collections::BTreeMap, fmt, io::ErrorKind, path::Path};

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    base::{exit::bad_input, files, text},
    model::{
        pins::{Archive, Pin},
        request::Request,
    },
};

const VERSION: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    pub parts: BTreeMap<Request, Pin>,
    /// The pins whose archives are not those that were locked, with the checksums that they had.
    pub damaged: BTreeMap<Request, String>,
}

#[derive(Serialize, Deserialize)]
struct LockFile<Parts> {
    version: u32,
    parts: Parts,
}

#[derive(Serialize, Deserialize)]
struct LockedPart {
    request: Request,
    /// Of the archives' names. Each one's own hash shows any other change.
    #[serde(default)]
    checksum: Option<String>,
    #[serde(flatten)]
    pin: Pin,
}

impl Lock {
    /// Empty, if there is no file yet.
    pub fn load(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes = match fs_err::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            bytes => bytes?,
        };
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
        let damaged = |why: &dyn fmt::Display| {
            bad_input!("{name} is damaged: {why}. Restore it, or delete it and run `matrix lock`")
        };
        let file: LockFile<&serde_json::value::RawValue> =
            serde_json::from_str(&text).map_err(|error| damaged(&error))?;
        let lock = match file.version {
            1 => format_1::read(file.parts.get()).map(|parts| Self { parts, ..Self::default() }),
            VERSION => Self::read(file.parts.get()),
            other => {
                return Err(bad_input!(
                    "{name} is in format {other}, which needs a newer `matrix`"
                ));
            }
        };
        let lock = lock.map_err(|error| damaged(&error))?;
        match lock.parts.iter().find(|(_, pin)| !pin.is_sound()) {
            Some((part, _)) => Err(damaged(&format!("`{part}` is not pinned by SHA-256"))),
            None => Ok(lock),
        }
    }

    fn read(parts: &str) -> Result<Self> {
        let mut lock = Self::default();
        for LockedPart { request, checksum, pin } in serde_json::from_str::<Vec<_>>(parts)? {
            if let Some(stated) = checksum.filter(|stated| *stated != checksum_of(&pin)) {
                lock.damaged.insert(request.clone(), stated);
            }
            lock.parts.insert(request, pin);
        }
        Ok(lock)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let parts = self.parts.clone().into_iter();
        let parts = parts.map(|(request, pin)| {
            let checksum = self.damaged.get(&request).cloned().or(Some(checksum_of(&pin)));
            LockedPart { request, checksum, pin }
        });
        let parts = parts.collect_vec();
        let file = LockFile { version: VERSION, parts };
        files::write_whole(path, serde_json::to_string_pretty(&file)? + "\n")
    }
}

fn checksum_of(pin: &Pin) -> String {
    text::digest(&pin.archives.iter().map(Archive::file_name).sorted().collect_vec())[..12]
        .to_owned()
}
