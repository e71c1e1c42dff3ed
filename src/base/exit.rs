//! Exit codes, and the errors that are the user's to mend.

/// A cell failed.
pub(crate) const FAILED: u8 = 1;
/// A bad command or file, or nothing to run.
pub(crate) const BAD_INPUT: u8 = 2;
/// The machine let us down, or something was not run.
pub const INCOMPLETE: u8 = 3;

/// An error that running again cannot cure. Every other error is the machine's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadInput(pub String);

/// There is no room for what `matrix` must write.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct DiskFull(pub String);

macro_rules! bad_input {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::base::exit::BadInput(format!($($message)*)))
    };
}

use std::io::ErrorKind;

pub(crate) use bad_input;

pub fn is_bad_input(error: &anyhow::Error) -> bool {
    error.is::<BadInput>()
}

pub(crate) fn code_for(error: &anyhow::Error) -> u8 {
    if is_bad_input(error) { BAD_INPUT } else { INCOMPLETE }
}

pub(crate) fn is_disk_full(error: &anyhow::Error) -> bool {
    let kinds = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    let is_full = |kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    error.is::<DiskFull>() || kinds.map(std::io::Error::kind).any(is_full)
}

/// With the same words, and of the same kind.
pub(crate) fn copy_of(error: &anyhow::Error) -> anyhow::Error {
    let message = format!("{error:#}");
    match () {
        () if is_bad_input(error) => BadInput(message).into(),
        () if is_disk_full(error) => DiskFull(message).into(),
        () => anyhow::Error::msg(message),
    }
}
