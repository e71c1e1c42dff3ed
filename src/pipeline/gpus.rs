//! Hands out the machine's GPUs, among all the runs that share the store.

use std::{path::PathBuf, sync::OnceLock, time::Duration};

use anyhow::Result;
use itertools::Itertools;

use crate::{
    base::{file_lock::FileLock, files, machine, text},
    parts::store::Store,
};

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
const POLL_EVERY: Duration = Duration::from_millis(25);

pub(crate) struct GpuPool {
    /// The start of each lock file's path.
    locks: PathBuf,
    /// As `CUDA_VISIBLE_DEVICES` names them. The first probe finds how many there are.
    devices: OnceLock<Vec<String>>,
    queue: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum GpuShare {
    All,
    Some(u32),
}

/// GPUs that no other task has until this is dropped.
pub(crate) struct Lease {
    /// Nothing, for all of them.
    devices: Option<String>,
    _locks: Vec<FileLock>,
}

impl GpuPool {
    pub(crate) fn new(store: &Store) -> Self {
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let share = [VISIBLE, "SLURM_JOB_ID"].map(|name| std::env::var(name).ok());
        let locks = store.lock_path(&format!("gpu-{}", text::digest(&(machine, share))), "use");
        Self { locks, devices: OnceLock::new(), queue: tokio::sync::Mutex::default() }
    }

    /// Takes what a probe saw, and gives the machine's count. The first probe has all the GPUs.
    pub(crate) fn learn(&self, count: u32) -> u32 {
        let devices = self.devices.get_or_init(|| {
            let chosen = machine::variable(VISIBLE).unwrap_or_else(|| (0..count).join(","));
            chosen.split(',').take(count as usize).map(|name| name.trim().to_owned()).collect()
        });
        devices.len() as u32
    }

    /// First come, first served, so a task that wants them all is not passed for ever.
    pub(crate) async fn take(&self, share: GpuShare) -> Result<Lease> {
        let _first_of_this_run = self.queue.lock().await;
        let queue = self.locks.with_extension("queue");
        let _first_of_all = files::blocking(move || FileLock::wait(&queue)).await?;
        loop {
            if let Some(lease) = self.attempt(share)? {
                return Ok(lease);
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }

    fn attempt(&self, share: GpuShare) -> Result<Option<Lease>> {
        let (wanted, devices) = match (share, self.devices.get()) {
            (GpuShare::Some(count), Some(all)) if (count as usize) < all.len() => (count, all),
            _ => {
                let whole = FileLock::attempt(&self.locks)?;
                return Ok(whole.map(|lock| Lease { devices: None, _locks: vec![lock] }));
            }
        };
        let Some(some_of_them) = FileLock::attempt_shared(&self.locks)? else { return Ok(None) };
        let (mut taken, mut locks) = (Vec::new(), vec![some_of_them]);
        for (number, device) in devices.iter().enumerate() {
            if let Some(lock) = FileLock::attempt(&self.locks.with_extension(number.to_string()))? {
                taken.push(device.as_str());
                locks.push(lock);
            }
            if taken.len() == wanted as usize {
                return Ok(Some(Lease { devices: Some(taken.join(",")), _locks: locks }));
            }
        }
        Ok(None)
    }
}

impl Lease {
    /// The variable that hides every GPU.
    pub(crate) fn none() -> (String, String) {
        (VISIBLE.to_owned(), String::new())
    }

    pub(crate) fn variable(&self) -> Option<(String, String)> {
        self.devices.clone().map(|devices| (VISIBLE.to_owned(), devices))
    }
}
