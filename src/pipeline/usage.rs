//! Whether a task used the cell's cuDNN or its Python.
//!
//! A few small files are read by any use of such a part. The task gets copies of its own, mounted
//! over them, and the kernel tells when a copy is read. So nothing is added to the task's programs.

use std::{
    mem::MaybeUninit,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use walkdir::WalkDir;

use crate::{
    base::{files, text},
    model::{mount::Mount, request::Role},
    toolchain::compiles::Compiled,
};

/// cuDNN 7 is one large library, which is not worth a copy.
const LARGEST: u64 = 4 << 20;
/// Each part, with the files by which it is run and those by which it is compiled against.
pub(crate) const OPTIONAL: [(Role, &str, &str); 2] = [
    (Role::Cudnn, "lib{,64}/libcudnn.so*", "include/cudnn.h"),
    (
        Role::Python,
        "lib/python3*/{encodings/{,__pycache__/}aliases.*,site-packages/*.pth}",
        "include/python3*/Python.h",
    ),
];

pub(crate) struct Gate {
    pub role: Role,
    /// Each on this machine, and within its part.
    pub files: Vec<(PathBuf, PathBuf)>,
}

impl Gate {
    /// Nothing, if the use of the part at `root` cannot be told.
    pub(crate) fn of(role: &Role, root: &Path) -> Option<Self> {
        let (_, to_run, to_compile) = OPTIONAL.iter().find(|(known, ..)| known == role)?;
        let (runs, compiles) = (text::patterns([to_run]).ok()?, text::patterns([to_compile]).ok()?);
        let is_on_the_way = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let folders =
                ["lib", "include", "python3", "encodings", "__pycache__", "site-packages"];
            entry.depth() == 0
                || !entry.file_type().is_dir()
                || folders.iter().any(|it| name.starts_with(it))
        };
        let entries = WalkDir::new(root).max_depth(5).into_iter().filter_entry(is_on_the_way);
        let found = entries.flatten().filter(|entry| entry.file_type().is_file());
        let named = found.filter_map(|it| {
            Some((it.path().to_owned(), it.path().strip_prefix(root).ok()?.to_owned()))
        });
        let files = named.filter(|(_, name)| runs.is_match(name) || compiles.is_match(name));
        let files = files.collect_vec();
        let is_small =
            |(path, _): &(PathBuf, _)| path.metadata().is_ok_and(|it| it.len() < LARGEST);
        (files.iter().any(|(_, name)| runs.is_match(name)) && files.iter().all(is_small))
            .then(|| Self { role: role.clone(), files })
    }
}

/// The copies for one task.
pub(super) struct Gates {
    pub mounts: Vec<Mount>,
    watched: Vec<(Role, OwnedFd)>,
}

impl Gates {
    pub(super) fn set(gates: &[Gate], folder: &Path) -> Result<Self> {
        let mut all = Self { mounts: Vec::new(), watched: Vec::new() };
        for gate in gates {
            // The kernel allows each user only so many. Without one, the part counts as used.
            let Ok(events) = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC) else {
                continue;
            };
            let mut is_watched = true;
            for (file, name) in &gate.files {
                let copy = folder.join(all.mounts.len().to_string());
                files::remove(&copy).and(files::create_parent(&copy))?;
                files::copy(file, &copy)?;
                is_watched &= inotify::add_watch(&events, &copy, WatchFlags::ACCESS).is_ok();
                all.mounts.push(Mount::read_only(copy, gate.role.prefix().join(name)));
            }
            all.watched.extend(is_watched.then(|| (gate.role.clone(), events)));
        }
        Ok(all)
    }

    /// The names of the parts that neither the task's compiles nor its other programs read.
    pub(super) fn untouched(self, compiled: &Compiled) -> Vec<String> {
        let is_untouched = |(role, events): &&(Role, OwnedFd)| {
            let mut buffer = [MaybeUninit::uninit(); 512];
            let first = inotify::Reader::new(events, &mut buffer).next().map(drop);
            first == Err(rustix::io::Errno::AGAIN) && !compiled.has_read(&role.prefix())
        };
        let names =
            self.watched.iter().filter(is_untouched).map(|(role, _)| role.name().to_owned());
        let names = names.collect();
        // Closing one waits for the kernel for several milliseconds.
        if !self.watched.is_empty() {
            std::thread::spawn(move || drop(self.watched));
        }
        names
    }
}
