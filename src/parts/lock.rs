//! matrix.lock: every archive, by address and SHA-256.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{
    base::{exit::bad_input, files},
    model::pins::Pin,
};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub version: u32,
    /// By the text of each request.
    pub parts: BTreeMap<String, Pin>,
}

impl Default for Lock {
    fn default() -> Self {
        Self { version: VERSION, parts: BTreeMap::new() }
    }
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
        let damaged = |why: String| {
            bad_input!("{name} is damaged: {why}. Restore it, or delete it and run `matrix lock`")
        };
        let lock: Self = serde_json::from_str(&text).map_err(|error| damaged(error.to_string()))?;
        if lock.version != VERSION {
            return Err(bad_input!(
                "{name} is in format {}, which needs a newer `matrix`",
                lock.version
            ));
        }
        match lock.parts.iter().find(|(_, pin)| !pin.is_sound()) {
            Some((part, _)) => Err(damaged(format!("`{part}` is not pinned by SHA-256"))),
            None => Ok(lock),
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::write_whole(path, serde_json::to_string_pretty(self)? + "\n")
    }
}
