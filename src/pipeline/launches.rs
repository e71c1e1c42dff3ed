//! What the launch counter, `guest/counter.c`, leaves in a task's record.

use std::{collections::BTreeSet, path::Path};

use crate::{base::files, spec::script::DRIVER_LINK};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Launches {
    pub count: u64,
    /// Mangled.
    pub kernels: BTreeSet<String>,
    /// The name of some kernel could not be told.
    pub has_unnamed: bool,
    /// A graph had a conditional node, whose kernels cannot be seen.
    pub has_conditional: bool,
    /// Some process reached the driver past the counter.
    pub was_bypassed: bool,
}

impl Launches {
    /// Nothing, if the counter was never put in place.
    pub(crate) fn read(record: &Path) -> Option<Self> {
        record.join(DRIVER_LINK).symlink_metadata().ok()?;
        let read = |name| files::read_plain(&record.join(name)).unwrap_or_default();
        let names = String::from_utf8_lossy_owned(read("kernels"));
        let mut kernels: BTreeSet<_> = names.lines().map(str::to_owned).collect();
        Some(Self {
            count: read("launches").first_chunk().map_or(0, |bytes| u64::from_ne_bytes(*bytes)),
            has_unnamed: kernels.remove(""),
            has_conditional: kernels.remove("?"),
            was_bypassed: record.join("uncounted").symlink_metadata().is_ok(),
            kernels,
        })
    }
}
