//! Unpacks a bundle, which may come from anyone, into a work folder.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use globset::GlobSet;
use itertools::Itertools;

use super::{FORMAT, MANIFEST, Manifest, root_of};
use crate::{
    base::{
        exit::bad_input,
        files::{self, within_root},
        text,
    },
    cell::workspace::Workspace,
    model::paths,
    parts::store::{Store, tree::Tree, unpack::Unpacker},
};

pub struct Bundle {
    pub manifest: Manifest,
    pub(super) workspace: Workspace,
    unpacked: PathBuf,
}

impl Bundle {
    pub async fn open(path: &Path, store: &Store) -> Result<Self> {
        let file = fs_err::File::open(path).map_err(|error| bad_input!("{error}"))?;
        let workspace = Workspace::create(&store.work)?;
        let tree = Tree::create(&workspace.folder.join("bundle"))?;
        let unpacked = tree.root().to_owned();
        let manifest = files::blocking(move || unpack(file, &tree)).await.map_err(|error| {
            let kinds = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
            let is_disk = kinds
                .map(std::io::Error::kind)
                .any(|kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded));
            match is_disk {
                true => error.context(
                    "cannot unpack the bundle. MATRIX_WORK_DIR names another place for it",
                ),
                false => bad_input!(
                    "cannot use {} as a bundle: {}",
                    path.display(),
                    text::printable(&format!("{error:#}"))
                ),
            }
        })?;
        Ok(Self { manifest, workspace, unpacked })
    }

    /// A cell's root, with a project and a home folder that its tests may write to.
    pub(super) async fn take_root(&self, cell: usize) -> Result<PathBuf> {
        let root = self.unpacked.join(root_of(cell));
        let spare = self.workspace.folder.join("shared");
        files::blocking(move || {
            // So far the files are hard links, which other cells share.
            for folder in
                [paths::SOURCE, paths::HOME].map(|folder| root.join(within_root(Path::new(folder))))
            {
                files::remove(&spare)?;
                fs_err::rename(&folder, &spare)?;
                files::copy_tree(&spare, &folder)?;
            }
            Ok(root)
        })
        .await
    }
}

fn unpack(file: fs_err::File, tree: &Tree) -> Result<Manifest> {
    let mut stream = zstd::Decoder::new(file)?;
    Unpacker { tree, unused: &GlobSet::empty(), is_layer: false }
        .compressed_tar("tar", &mut stream)?;
    // The checksum comes after the end of the tar.
    std::io::copy(&mut stream, &mut std::io::sink())?;
    let path = tree.root().join(MANIFEST);
    ensure!(path.is_file(), "it holds no {MANIFEST}");
    let written: serde_json::Value = serde_json::from_slice(&fs_err::read(path)?)?;
    let format = written["format"].as_u64().unwrap_or(0);
    ensure!(format <= FORMAT.into(), "it is in format {format}, which needs a newer `matrix`");
    let manifest: Manifest = serde_json::from_value(written)?;
    let cells = &manifest.results.cells;
    ensure!(
        format > 0 && !cells.is_empty() && cells.len() == manifest.tests.len(),
        "{MANIFEST} is incomplete"
    );
    ensure!(cells.iter().map(|cell| &cell.id).all_unique(), "it holds a cell twice");
    for (index, cell) in cells.iter().enumerate() {
        // An id names a log file.
        let is_id = cell.id.starts_with("cuda")
            && cell.id.chars().all(|letter| letter.is_alphanumeric() || "._+-".contains(letter));
        ensure!(is_id, "`{}` is not the id of a cell", cell.id);
        // Links stay inside only where they were made, and these folders get moved and mounted.
        for folder in [paths::SOURCE, paths::HOME, paths::RUN] {
            let path = tree.root().join(root_of(index)).join(within_root(Path::new(folder)));
            ensure!(is_real_folder(&path), "{} has no folder {folder}", cell.id);
        }
    }
    Ok(manifest)
}

/// With no link on the way to it.
pub(super) fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}
