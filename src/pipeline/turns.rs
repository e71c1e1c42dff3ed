//! Taking turns at something of this machine's, among all the runs that share the store.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::Result;

use crate::{
    base::{file_lock::FileLock, files, text},
    parts::store::Store,
};

const POLL_EVERY: Duration = Duration::from_millis(25);

/// First come, first served, so a task that wants much is not passed for ever.
pub(super) struct WaitingLine {
    of_this_run: tokio::sync::Mutex<()>,
    of_all_runs: PathBuf,
}

impl WaitingLine {
    pub(super) fn new(lock: PathBuf) -> Self {
        Self { of_this_run: tokio::sync::Mutex::default(), of_all_runs: lock }
    }

    pub(super) async fn wait_for<T>(&self, attempt: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let _first_of_this_run = self.of_this_run.lock().await;
        let lock = self.of_all_runs.clone();
        let _first_of_all = files::blocking(move || FileLock::wait(&lock)).await?;
        loop {
            if let Some(taken) = attempt()? {
                return Ok(taken);
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }
}

/// Hosts can share a store, and each has its own GPUs and ports.
pub(super) fn lock_of(store: &Store, thing: &str, within: Option<String>) -> PathBuf {
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    store.lock_path(&format!("{thing}-{}", text::digest(&(machine, within))), "use")
}

/// Tests share the machine's network, so two can want the same port.
pub(super) struct Ports {
    lock: PathBuf,
    line: WaitingLine,
}

pub(super) struct PortShare {
    lock: FileLock,
    was_first: bool,
    joined: Option<SystemTime>,
}

fn last_joined(lock: &FileLock) -> Option<SystemTime> {
    lock.share().ok()?.metadata().ok()?.modified().ok()
}

impl PortShare {
    /// Gives whether another test ran at any time beside this one.
    pub(super) fn leave(self) -> bool {
        !self.was_first || last_joined(&self.lock) != self.joined
    }
}

impl Ports {
    pub(super) fn new(store: &Store) -> Self {
        let lock = lock_of(store, "ports", None);
        Self { line: WaitingLine::new(lock.with_extension("queue")), lock }
    }

    pub(super) async fn share(&self) -> Result<PortShare> {
        let attempt = || {
            let was_first = FileLock::attempt(&self.lock)?.is_some();
            let Some(lock) = FileLock::attempt_shared(&self.lock)? else { return Ok(None) };
            lock.touch();
            Ok(Some(PortShare { joined: last_joined(&lock), was_first, lock }))
        };
        self.line.wait_for(attempt).await
    }

    pub(super) async fn take_all(&self) -> Result<FileLock> {
        self.line.wait_for(|| FileLock::attempt(&self.lock)).await
    }
}
