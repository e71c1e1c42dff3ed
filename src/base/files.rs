//! Writing, removing and locking files so that a crash or a second process does no harm.

use std::{
    fs::Permissions,
    io::{ErrorKind, Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result};
use memmap2::Mmap;
use walkdir::WalkDir;

use super::hash;

/// Starts the name of a file that is still being written.
pub(crate) const UNFINISHED: &str = ".matrix-unfinished-";

/// Readers see the old file or the new one, never a part.
pub(crate) fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let path = std::path::absolute(path)?;
        let folder = path.parent().context("it is in no folder")?;
        fs_err::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(bytes.as_ref())?;
        file.persist(&path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// For what a cell wrote: nothing, if it is a link, a pipe or not there.
pub(crate) fn read_plain(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(|file| file.is_file()).and_then(|_| fs_err::read(path).ok())
}

/// # Safety
/// Nothing may write to the file meanwhile.
pub(crate) unsafe fn map(path: &Path) -> std::io::Result<Mmap> {
    // SAFETY: the caller sees to that.
    unsafe { Mmap::map(fs_err::File::open(path)?.file()) }
}

pub(crate) fn write_program(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    create_parent(path)?;
    fs_err::write(path, bytes)?;
    Ok(fs_err::set_permissions(path, Permissions::from_mode(0o755))?)
}

/// Removes a file or a tree if it is there, even where a build has made folders read-only.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        Ok(metadata) if !metadata.is_dir() => Ok(fs_err::remove_file(path)?),
        _ => fs_err::remove_dir_all(path).or_else(|_| {
            open_up(path)?;
            Ok(fs_err::remove_dir_all(path)?)
        }),
    }
}

/// Lets the owner into every folder of a tree, and read every file.
pub(crate) fn open_up(path: &Path) -> Result<()> {
    let entry = fs_err::symlink_metadata(path)?;
    let (mode, needed) = (entry.permissions().mode(), if entry.is_dir() { 0o700 } else { 0o400 });
    if mode & needed != needed {
        fs_err::set_permissions(path, Permissions::from_mode(mode | needed))?;
    }
    if entry.is_dir() {
        fs_err::read_dir(path)?.try_for_each(|entry| open_up(&entry?.path()))?;
    }
    Ok(())
}

/// An empty folder at `path`, whatever was there.
pub(crate) fn fresh_folder(path: &Path) -> Result<()> {
    remove(path)?;
    Ok(fs_err::create_dir_all(path)?)
}

pub(crate) fn create_parent(path: &Path) -> Result<()> {
    Ok(path.parent().map_or(Ok(()), fs_err::create_dir_all)?)
}

/// Copies a file with its permissions and its time, which `make` goes by.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    let metadata = fs_err::metadata(from)?;
    let has_holes = metadata.blocks() * 512 + (1 << 20) < metadata.len();
    let copied = match has_holes {
        true => reflink_copy::reflink(from, to).or_else(|_| copy_around_holes(from, to)),
        false => reflink_copy::reflink_or_copy(from, to).map(drop),
    };
    copied.with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))?;
    let target = fs_err::File::open(to)?;
    target.set_permissions(Permissions::from_mode(metadata.permissions().mode() & 0o777))?;
    Ok(target.set_modified(metadata.modified()?)?)
}

fn copy_around_holes(from: &Path, to: &Path) -> std::io::Result<()> {
    use rustix::fs::{SeekFrom, seek};
    let (source, mut target) = (std::fs::File::open(from)?, std::fs::File::create(to)?);
    target.set_len(source.metadata()?.len())?;
    let mut end = 0;
    loop {
        let start = match seek(&source, SeekFrom::Data(end)) {
            Err(rustix::io::Errno::NXIO) => return Ok(()),
            start => start?,
        };
        end = seek(&source, SeekFrom::Hole(start))?;
        seek(&source, SeekFrom::Start(start)).and(seek(&target, SeekFrom::Start(start)))?;
        std::io::copy(&mut (&source).take(end - start), &mut target)?;
    }
}

/// Lays a tree over `to`, replacing what is in the way. Links are copied and never followed.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    lay_tree(from, to, copy)
}

/// The same with hard links where they can be made, so nothing may write to the files.
pub(crate) fn link_tree(from: &Path, to: &Path) -> Result<()> {
    lay_tree(from, to, link_or_copy)
}

pub(crate) fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    std::fs::hard_link(from, to).or_else(|_| copy(from, to))
}

fn lay_tree(from: &Path, to: &Path, put: fn(&Path, &Path) -> Result<()>) -> Result<()> {
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let target = match entry.depth() {
            0 => to.to_owned(),
            _ => to.join(entry.path().strip_prefix(from)?),
        };
        let kind = entry.file_type();
        if kind.is_dir() && target.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            continue;
        }
        remove(&target)?;
        if kind.is_dir() {
            fs_err::create_dir_all(&target)?;
        } else if kind.is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, &target)?;
        } else if kind.is_file() {
            put(entry.path(), &target)?;
        }
    }
    Ok(())
}

/// Runs file work off the threads that drive downloads and containers.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// `path` with its links resolved, as far as it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let resolved = |above: &Path| {
        Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?).components().collect())
    };
    path.ancestors()
        .find_map(resolved)
        .or_else(|| Some(real_path(&std::path::absolute(path).ok()?)))
        .unwrap_or_default()
}

/// Follows the links in `path` as they would be followed if `root` were mounted at `mounted_at`.
/// Both paths are relative to `root`. Nothing, if the way leads outside or goes round.
pub(crate) fn resolve_within(root: &Path, mounted_at: &Path, path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let (mut resolved, mut rest) = (PathBuf::new(), path.to_owned());
    let mut links = 0..MOST_LINKS;
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else { return Some(resolved) };
        let mut after = components.as_path().to_owned();
        match component {
            Component::ParentDir => resolved.pop().then_some(())?,
            Component::Normal(name) => match root.join(&resolved).join(name).read_link() {
                Ok(target) => after = links.next().map(|_| target.join(after))?,
                Err(_) => resolved.push(name),
            },
            Component::RootDir => {
                (resolved, after) =
                    (Default::default(), rest.strip_prefix(mounted_at).ok()?.to_owned())
            }
            _ => {}
        }
        rest = after;
    }
}

/// Makes `to` equal to `from`. Files that already are stay untouched, and so do not count as made.
pub(crate) fn sync_tree(from: &Path, to: &Path) -> Result<()> {
    open_up(from)?;
    fs_err::create_dir_all(to)?;
    sync_folder(from, to)
}

fn sync_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in fs_err::read_dir(to)? {
        let entry = entry?;
        if from.join(entry.file_name()).symlink_metadata().is_err() {
            remove(&entry.path())?;
        }
    }
    for entry in fs_err::read_dir(from)? {
        let entry = entry?;
        let (source, target, new) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        let old = target.symlink_metadata().ok().filter(|old| old.file_type() == new.file_type());
        let looks = |file: &std::fs::Metadata| (file.len(), file.permissions().mode() & 0o100);
        match old {
            Some(_) if new.is_dir() => sync_folder(&source, &target)?,
            Some(_) if new.is_symlink() && source.read_link()? == target.read_link()? => {}
            Some(old)
                if new.is_file()
                    && looks(&old) == looks(&new)
                    && hash::of_file(&source)? == hash::of_file(&target)? => {}
            _ => copy_tree(&source, &target)?,
        }
    }
    Ok(())
}

/// `path` without `.` and `..`, as seen from a root that nothing is above.
pub(crate) fn within_root(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir => drop(clean.pop()),
            _ => {}
        }
    }
    clean
}

pub(crate) fn local_path(folder: &Path, typed: &str) -> PathBuf {
    let home = typed.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    home.unwrap_or_else(|| folder.join(typed))
}

/// In the order of their indexes.
pub(crate) fn names_in(zip: &mut zip::ZipArchive<fs_err::File>) -> Result<Vec<String>> {
    let indexes = 0..zip.len();
    let name = |at| Ok(String::from_utf8_lossy(zip.by_index_raw(at)?.name_raw()).into_owned());
    indexes.map(name).collect()
}
