//! What this machine has.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

/// The cores that this process may use, by its affinity, its cgroup and its Slurm job.
pub fn cores() -> usize {
    let allotted = std::env::var("SLURM_CPUS_ON_NODE").ok().and_then(|count| count.parse().ok());
    std::thread::available_parallelism().into_iter().chain(allotted).min().map_or(1, usize::from)
}

/// Nothing, if it is unset or blank.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The machine's CA bundle.
pub fn ca_bundle() -> Option<&'static Path> {
    static FOUND: std::sync::LazyLock<Option<PathBuf>> =
        std::sync::LazyLock::new(|| openssl_probe::probe().cert_file?.canonicalize().ok());
    FOUND.as_deref()
}

/// Whether the kernel here offers an NVIDIA GPU, natively or under WSL.
pub fn has_gpu() -> bool {
    ["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists())
}

/// To the millisecond, as the results give times.
pub(crate) fn seconds_since(start: Instant) -> f64 {
    (start.elapsed().as_secs_f64() * 1000.0).round() / 1000.0
}
