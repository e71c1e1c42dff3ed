//! Limits on decompression, so that a small file cannot use up the memory, disk or day.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;

/// Any input may unpack to this much...
const ALLOWANCE: u64 = 256 << 20;
/// ...and to this many times its own size on top.
const RATIO: u64 = 100;

#[derive(Debug, thiserror::Error)]
#[error("it unpacks to more than the limit of {} MiB", .0 >> 20)]
pub(crate) struct TooLarge(pub u64);

/// What one input, with everything nested in it, may still unpack to.
pub(crate) struct Budget {
    limit: u64,
    left: AtomicU64,
}

impl Budget {
    pub(crate) fn for_input(size: usize) -> Self {
        let limit = ALLOWANCE.saturating_add(RATIO.saturating_mul(size as u64));
        let left = AtomicU64::new(limit);
        Self { limit, left }
    }

    /// To be called before `bytes` are unpacked.
    pub(crate) fn spend(&self, bytes: u64) -> Result<(), TooLarge> {
        self.left
            .try_update(Relaxed, Relaxed, |left| left.checked_sub(bytes))
            .map(drop)
            .map_err(|_| TooLarge(self.limit))
    }
}
