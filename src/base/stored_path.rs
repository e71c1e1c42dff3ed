//! A path in JSON, which holds only text. A build can name a file with any bytes.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "PathSpelling", into = "PathSpelling")]
pub(crate) struct StoredPath(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum PathSpelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<StoredPath> for PathSpelling {
    fn from(path: StoredPath) -> Self {
        let text = path.0.into_os_string().into_string();
        text.map_or_else(|bytes| Self::Bytes(bytes.into_vec()), Self::Text)
    }
}

impl From<PathSpelling> for StoredPath {
    fn from(spelling: PathSpelling) -> Self {
        Self(match spelling {
            PathSpelling::Text(text) => text.into(),
            PathSpelling::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
