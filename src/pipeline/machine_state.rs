//! The state of the machine while a task ran: the only evidence that can make a failure its fault.

use std::{
    collections::HashMap,
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::base::{files, machine};

const SAMPLE_EVERY: Duration = Duration::from_millis(100);
/// A tool that runs out of room often removes its output, and one sample may not catch it.
const LITTLE_ROOM: u64 = 256 << 20;
const NO_ROOM: u64 = 1 << 20;
const FEW_INODES: u64 = 64;
/// Below this share, programs such as earlyoom start to kill.
const LITTLE_MEMORY_PERCENT: u64 = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MachineState {
    pub is_disk_full: bool,
    pub was_disk_low: bool,
    /// The kernel killed a process for lack of memory.
    pub has_killed: bool,
    pub was_memory_low: bool,
    /// Its cgroup was refused a new process.
    pub has_refused_processes: bool,
    /// The limits that the task began with, by their letters in `ulimit`.
    pub limits: HashMap<char, u64>,
}

pub(super) struct MachineWatch {
    /// Where the task writes.
    folder: PathBuf,
    counts: [Option<u64>; 2],
    seen: MachineState,
}

/// The number after `name` in one of the kernel's tables.
fn number_in(table: impl AsRef<Path>, name: &str) -> Option<u64> {
    let text = std::fs::read_to_string(table).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// Of kills for lack of memory, and of processes refused.
fn counts() -> [Option<u64>; 2] {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let refusals = Path::new(own).ancestors().filter_map(|group| {
        number_in(Path::new("/sys/fs/cgroup").join(group).join("pids.events"), "max ")
    });
    [number_in("/proc/vmstat", "oom_kill "), Some(refusals.sum())]
}

impl MachineWatch {
    pub(super) fn start(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), counts: counts(), seen: MachineState::default() }
    }

    pub(super) async fn keep_sampling(&mut self) -> Infallible {
        loop {
            tokio::time::sleep(SAMPLE_EVERY).await;
            self.sample();
        }
    }

    fn sample(&mut self) {
        // A file system that states no size has no known limit.
        if let Some(disk) = rustix::fs::statvfs(&self.folder).ok().filter(|it| it.f_blocks > 0) {
            let has_inodes = disk.f_files == 0 || disk.f_favail > FEW_INODES;
            let room = if has_inodes { disk.f_bavail * disk.f_frsize } else { 0 };
            self.seen.is_disk_full = room < NO_ROOM;
            self.seen.was_disk_low |= room < LITTLE_ROOM;
        }
        let [free, all] = ["MemAvailable:", "MemTotal:"].map(|it| number_in("/proc/meminfo", it));
        self.seen.was_memory_low |=
            free.zip(all).is_some_and(|(free, all)| free * 100 < all * LITTLE_MEMORY_PERCENT);
    }

    /// Once the task has failed. Its script left the limits in `record`.
    pub(super) fn finish(mut self, record: &Path) -> MachineState {
        self.sample();
        let now = counts();
        let listing = files::read_plain(&record.join("limits")).unwrap_or_default();
        let limit = |line: &str| {
            let (name, value) = line.rsplit_once(") ")?;
            Some((name.chars().last()?, value.parse().ok()?))
        };
        MachineState {
            was_disk_low: self.seen.was_disk_low
                || machine::exceeds_quota(&self.folder, LITTLE_ROOM),
            has_killed: now[0] > self.counts[0],
            has_refused_processes: now[1] > self.counts[1],
            limits: String::from_utf8_lossy(&listing).lines().filter_map(limit).collect(),
            ..self.seen
        }
    }
}
