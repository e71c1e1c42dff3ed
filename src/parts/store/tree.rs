//! A folder that archives are unpacked into, and that nothing in them can lead out of.
//!
//! Every link is rewritten to stay inside as it is made. It is then safe to let the kernel follow
//! them, however they chain.

use std::{
    fs::Permissions,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use crate::base::files::{self, within_root};

pub(crate) struct Tree {
    root: PathBuf,
}

/// An archive's name for an entry, as a path below the root.
pub(crate) fn entry_path(name: &Path) -> Result<PathBuf> {
    if name.components().any(|component| component == Component::ParentDir) {
        bail!("it holds `{}`, which leads out of its folder", name.display());
    }
    Ok(within_root(name))
}

impl Tree {
    pub(crate) fn create(root: &Path) -> Result<Self> {
        fs_err::create_dir_all(root)?;
        Ok(Self { root: fs_err::canonicalize(root)? })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn folder(&self, path: &Path) -> Result<()> {
        let target = self.root.join(path);
        if !target.is_dir() {
            files::remove(&target)?;
            fs_err::create_dir_all(target)?;
        }
        Ok(())
    }

    /// Runs `make`, and again with the way cleared if that fails.
    fn place<T>(&self, path: &Path, make: impl Fn(&Path) -> std::io::Result<T>) -> Result<T> {
        anyhow::ensure!(path.file_name().is_some(), "it holds a file with no name");
        let target = self.root.join(path);
        make(&target).or_else(|_| {
            files::create_parent(&target)?;
            files::remove(&target)?;
            make(&target).with_context(|| format!("cannot write {}", target.display()))
        })
    }

    pub(crate) fn file(
        &self,
        path: &Path,
        content: &mut impl Read,
        mode: u32,
        modified: u64,
    ) -> Result<()> {
        let file = self.place(path, |target| std::fs::File::create_new(target))?;
        let mut writer = std::io::BufWriter::with_capacity(256 << 10, &file);
        std::io::copy(content, &mut writer)
            .and_then(|_| std::io::Write::flush(&mut writer))
            .with_context(|| format!("cannot unpack {}", path.display()))?;
        file.set_permissions(Permissions::from_mode(mode & 0o755 | 0o600))?;
        Ok(file.set_modified(
            SystemTime::UNIX_EPOCH + Duration::from_secs(modified.min(u32::MAX.into())),
        )?)
    }

    pub(crate) fn symlink(&self, path: &Path, target: &Path) -> Result<()> {
        let parent = path.parent().unwrap_or(path);
        let mut target = target.to_owned();
        if !target
            .components()
            .all(|component| matches!(component, Component::Normal(_) | Component::CurDir))
        {
            self.folder(parent)?;
            let real_parent = fs_err::canonicalize(self.root.join(parent))?;
            let meant = self.root.join(within_root(&parent.join(&target)));
            target = pathdiff::diff_paths(meant, real_parent).context("both are absolute")?;
            if target.is_empty() {
                target.push(".");
            }
        }
        self.place(path, |link| std::os::unix::fs::symlink(&target, link))
    }

    /// A second name for `original`, which is in this tree or in another.
    pub(crate) fn hard_link(&self, path: &Path, original: &Path) -> Result<()> {
        if original.is_symlink() {
            return self.symlink(path, &fs_err::read_link(original)?);
        }
        // Linux refuses a link to a colleague's file, and some cluster file systems to any.
        self.place(path, |link| std::fs::hard_link(original, link))
            .or_else(|_| files::copy(original, &self.root.join(path)))
    }

    /// Adds another tree's files below `at`, at no cost in disk space.
    pub(crate) fn merge(&self, other: &Path, at: &Path) -> Result<()> {
        for entry in WalkDir::new(other).min_depth(1) {
            let entry = entry?;
            let path = at.join(entry.path().strip_prefix(other)?);
            match entry.file_type().is_dir() {
                true => self.folder(&path)?,
                false => self.hard_link(&path, entry.path())?,
            }
        }
        Ok(())
    }

    /// For files that others will write: fails if `folder` would lie outside.
    pub(crate) fn check_holds(&self, folder: &Path) -> Result<()> {
        let target = self.root.join(folder);
        let existing =
            target.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(&self.root);
        if !existing.canonicalize().is_ok_and(|real| real.starts_with(&self.root)) {
            bail!(
                "it writes to `{}` through a link that leads out of its folder",
                folder.display()
            );
        }
        Ok(())
    }
}
