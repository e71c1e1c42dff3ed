//! A choice of files, by their paths in the cell, and the two forms that it takes: a tar and a
//! folder.

use std::{
    collections::BTreeMap,
    fs::Permissions,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{base::files::within_root, parts::store::tree::Tree};

/// The time of every file, so that the same files give the same bytes. Zip cannot store an earlier
/// year.
const MODIFIED: u64 = 315_619_200;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Folder,
    Link(PathBuf),
    /// Where it is on this machine.
    File(PathBuf),
    Text(String),
}

/// Paths are absolute and lead through no link, and each has its folders here too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Contents(pub BTreeMap<PathBuf, Node>);

struct Opened<'a> {
    data: Box<dyn Read + 'a>,
    size: u64,
    mode: u32,
}

/// Anyone can read it, whatever the store's umask.
fn plain_mode(mode: u32) -> u32 {
    if mode & 0o100 == 0 { 0o644 } else { 0o755 }
}

fn folder_mode(path: &Path) -> u32 {
    if ["/tmp", "/var/tmp"].map(Path::new).contains(&path) { 0o1777 } else { 0o755 }
}

impl Node {
    fn open(&self) -> Result<Opened<'_>> {
        Ok(match self {
            Self::File(place) => {
                let file = fs_err::File::open(place)?;
                let metadata = file.metadata()?;
                let mode = plain_mode(metadata.permissions().mode());
                Opened { data: Box::new(file), size: metadata.len(), mode }
            }
            Self::Text(text) => Opened {
                data: Box::new(text.as_bytes()),
                size: text.len() as u64,
                mode: if text.starts_with("#!") { 0o755 } else { 0o644 },
            },
            Self::Folder | Self::Link(_) => {
                Opened { data: Box::new(std::io::empty()), size: 0, mode: 0o777 }
            }
        })
    }

    /// The same for files with the same content and mode.
    pub(crate) fn fingerprint(&self) -> Result<blake3::Hash> {
        let Opened { data, mode, .. } = self.open()?;
        Ok(blake3::Hasher::new().update(&mode.to_le_bytes()).update_reader(data)?.finalize())
    }

    /// Adds what stands at `path` in the cell to a tar, below `top`. Links are made relative, so
    /// that they hold wherever it is unpacked.
    pub(crate) fn append(
        &self,
        tar: &mut tar::Builder<impl Write>,
        top: &Path,
        path: &Path,
    ) -> Result<()> {
        let (name, Opened { data, size, mode }) = (top.join(within_root(path)), self.open()?);
        match self {
            Self::Link(target) => {
                let folder = path.parent().context("the root is no link")?;
                let meant = Path::new("/").join(within_root(&folder.join(target)));
                let relative =
                    pathdiff::diff_paths(meant, folder).filter(|relative| !relative.is_empty());
                let target = relative.unwrap_or(".".into());
                tar.append_link(&mut header(tar::EntryType::Symlink, 0, mode), name, target)?;
            }
            Self::Folder => {
                let mut header = header(tar::EntryType::Directory, 0, folder_mode(path));
                tar.append_data(&mut header, name, data)?;
            }
            _ => tar.append_data(&mut header(tar::EntryType::Regular, size, mode), name, data)?,
        }
        Ok(())
    }
}

/// For an entry that belongs to root.
pub(crate) fn header(kind: tar::EntryType, size: u64, mode: u32) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(MODIFIED);
    header
}

impl Contents {
    /// With the folders above it.
    pub(crate) fn insert(&mut self, path: impl Into<PathBuf>, node: Node) {
        let path = path.into();
        for folder in path.ancestors().skip(1).filter(|folder| folder.parent().is_some()) {
            if self.0.contains_key(folder) {
                break;
            }
            self.0.insert(folder.to_owned(), Node::Folder);
        }
        self.0.insert(path, node);
    }

    pub(crate) fn write_tar(&self, out: impl Write) -> Result<()> {
        let mut tar = tar::Builder::new(out);
        self.0.iter().try_for_each(|(path, node)| node.append(&mut tar, Path::new(""), path))?;
        Ok(tar.finish()?)
    }

    /// Files are hard links where they can be, so nothing may write to them.
    pub(crate) fn write_folder(&self, root: &Path) -> Result<()> {
        let tree = Tree::create(root)?;
        fs_err::set_permissions(root, Permissions::from_mode(0o755))?;
        let has_plain_mode = |place: &Path| {
            let mode = place.metadata().map_or(0, |file| file.permissions().mode() & 0o7777);
            mode == plain_mode(mode)
        };
        for (path, node) in &self.0 {
            let name = within_root(path);
            match node {
                Node::Folder => {
                    tree.folder(&name)?;
                    let mode = Permissions::from_mode(folder_mode(path));
                    fs_err::set_permissions(root.join(name), mode)?;
                }
                Node::Link(target) => tree.symlink(&name, target)?,
                Node::File(place)
                    if has_plain_mode(place) && tree.hard_link(&name, place).is_ok() => {}
                _ => {
                    let Opened { mut data, mode, .. } = node.open()?;
                    tree.file(&name, &mut data, mode, MODIFIED)?;
                }
            }
        }
        Ok(())
    }
}
