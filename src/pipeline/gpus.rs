//! Hands out the machine's GPUs, among all the runs that share the store.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
};

use anyhow::Result;
use itertools::Itertools;

use super::turns::{self, WaitingLine};
use crate::{
    base::{file_lock::FileLock, machine, text},
    parts::store::Store,
    spec::interior::Interior,
};

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

pub(crate) struct GpuPool {
    /// Of all the GPUs, and the start of each other lock's path.
    lock: PathBuf,
    choices: Mutex<HashMap<Option<String>, Arc<GpuChoice>>>,
}

/// The GPUs that a cell may use.
pub(crate) struct GpuChoice {
    lock: PathBuf,
    /// The value of `CUDA_VISIBLE_DEVICES`.
    visible: Option<String>,
    /// As that variable names them. The first probe finds how many there are.
    devices: OnceLock<Vec<String>>,
    line: WaitingLine,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum GpuShare {
    All,
    Some(u32),
}

/// GPUs that no other task has until this is dropped.
pub(crate) struct Lease {
    /// Nothing, for all that the cell may use.
    devices: Option<String>,
    _locks: Vec<FileLock>,
}

impl GpuPool {
    pub(crate) fn new(store: &Store) -> Self {
        // Each of Slurm's jobs numbers its GPUs from 0.
        let lock = turns::lock_of(store, "gpu", machine::variable("SLURM_JOB_ID"));
        Self { lock, choices: Mutex::default() }
    }

    pub(crate) fn choice_of(&self, cell: &Interior) -> Arc<GpuChoice> {
        let visible = cell.variables.get(VISIBLE).cloned().or_else(|| machine::variable(VISIBLE));
        let mut choices = self.choices.lock().expect("nothing panics under it");
        let choice = choices.entry(visible).or_insert_with_key(|visible| {
            // Runs on other GPUs do not wait behind this one.
            let line = self.lock.with_extension(format!("queue-{}", text::digest(visible)));
            Arc::new(GpuChoice {
                lock: self.lock.clone(),
                visible: visible.clone(),
                devices: OnceLock::new(),
                line: WaitingLine::new(line),
            })
        });
        choice.clone()
    }
}

impl GpuChoice {
    /// Takes what a probe saw, and gives the cell's count. The first probe has all its GPUs.
    pub(crate) fn learn(&self, count: u32) -> u32 {
        let devices = self.devices.get_or_init(|| {
            let all = self.named().unwrap_or_else(|| (0..count).map(|it| it.to_string()).collect());
            all.into_iter().take(count as usize).collect()
        });
        devices.len() as u32
    }

    pub(crate) async fn take(&self, share: GpuShare) -> Result<Lease> {
        self.line.wait_for(|| self.attempt(share)).await
    }

    fn named(&self) -> Option<Vec<String>> {
        Some(self.visible.as_ref()?.split(',').map(|it| it.trim().to_owned()).unique().collect())
    }

    fn attempt(&self, share: GpuShare) -> Result<Option<Lease>> {
        match (share, self.devices.get(), self.named()) {
            (GpuShare::Some(count), Some(all), _) if (count as usize) < all.len() => {
                self.attempt_some(all, count as usize)
            }
            (_, _, Some(named)) => {
                let all = self.attempt_some(&named, named.len())?;
                Ok(all.map(|lease| Lease { devices: None, ..lease }))
            }
            _ => {
                let whole = FileLock::attempt(&self.lock)?;
                Ok(whole.map(|lock| Lease { devices: None, _locks: vec![lock] }))
            }
        }
    }

    fn attempt_some(&self, devices: &[String], wanted: usize) -> Result<Option<Lease>> {
        let Some(some_of_them) = FileLock::attempt_shared(&self.lock)? else { return Ok(None) };
        let (mut taken, mut locks) = (Vec::new(), vec![some_of_them]);
        for device in devices {
            if let Some(lock) = FileLock::attempt(&self.lock.with_extension(text::digest(device)))?
            {
                taken.push(device.as_str());
                locks.push(lock);
            }
            if taken.len() == wanted {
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
