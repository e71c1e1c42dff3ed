//! The little of a cell's OS that any artifact needs: a shell, common tools, glibc and the mount
//! points.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{contents::Node, gather::Gatherer};
use crate::{
    base::templates,
    model::{paths, platform::Platform},
    parts::part::MERGED_USR,
};

const PROGRAM_FOLDERS: [&str; 4] = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"];
const EMPTY_FOLDERS: [&str; 11] = [
    "/dev",
    "/home",
    "/proc",
    "/root",
    "/run",
    "/sys",
    "/var/tmp",
    paths::TMP,
    paths::RUN,
    paths::SOURCE,
    paths::HOME,
];
/// Engines mount the machine's own over these.
const EMPTY_FILES: [&str; 3] = ["/etc/hosts", "/etc/resolv.conf", "/etc/localtime"];

/// The same files for every cell with this OS.
pub(crate) fn take_basics(gatherer: &mut Gatherer) -> Result<()> {
    let list = templates::built_in("bundle/os-files.txt").expect("it is built in");
    let names = list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    let (programs, libraries) =
        (PROGRAM_FOLDERS.map(PathBuf::from), gatherer.system_library_folders());
    for name in names.chain([Platform::HOST.names().loader]) {
        let folders = if name.contains(".so") { &libraries[..] } else { &programs };
        let mut places = folders.iter().map(|folder| folder.join(name));
        match places.find(|path| gatherer.has_file(path)) {
            Some(path) => gatherer.take_with_needs(&path)?,
            None if name.starts_with('/') => drop(gatherer.take_tree(Path::new(name), &|_| true)),
            None => {}
        }
    }
    // The loader looks for libraries by these names too.
    for name in MERGED_USR {
        gatherer.take(&Path::new("/").join(name));
    }
    // It leads to where the cell's script writes the cache.
    gatherer.take_entry(Path::new("/etc/ld.so.cache"));
    for folder in EMPTY_FOLDERS.map(PathBuf::from) {
        if gatherer.take(&folder).is_none() {
            gatherer.contents.insert(folder, Node::Folder);
        }
    }
    for path in EMPTY_FILES {
        gatherer.contents.insert(path, Node::Text(String::new()));
    }
    Ok(())
}
