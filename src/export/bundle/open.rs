//! Unpacks a bundle, which may come from anyone, into a work folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use globset::GlobSet;
use itertools::Itertools;

use super::{FORMAT, MANIFEST, Manifest, format_1, root_of};
use crate::{
    base::{
        exit::{self, bad_input},
        files::{self, within_root},
        text,
    },
    config::test_list::is_test_name,
    engine::launch::Root,
    model::{mount::Mount, paths},
    parts::store::{Store, tree::Tree, unpack::Unpacker},
    pipeline::{
        built::{BuiltCell, BuiltTree},
        container::Assembly,
        usage::{self, Gate},
        workspace::Workspace,
    },
    spec::{loader, mounts::Covers},
};

/// They are mounted, as in any cell, so an engine that imports a root has only the OS to import.
const PARTS: [&str; 2] = ["/opt/matrix", "/usr/local/cuda"];

pub(crate) struct Bundle {
    pub manifest: Manifest,
    workspace: Workspace,
    unpacked: PathBuf,
}

impl Bundle {
    pub(crate) async fn open(path: &Path, store: &Store) -> Result<Self> {
        let file = fs_err::File::open(path).map_err(|error| bad_input!("{error}"))?;
        let workspace = Workspace::create(&store.work)?;
        let tree = Tree::create(&workspace.folder.join("bundle"))?;
        let unpacked = tree.root().to_owned();
        let manifest = files::blocking(move || unpack(file, &tree)).await.map_err(|error| {
            match exit::is_disk_full(&error) {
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

    /// A cell as the test stage takes it. Each can be taken once.
    pub(super) fn take(&self, place: usize) -> Result<(BuiltCell, Assembly)> {
        let (packed, root) = (&self.manifest.cells[place], self.unpacked.join(root_of(place)));
        let inside = |path: &str| root.join(within_root(Path::new(path)));
        let loader = files::read_plain(&inside(paths::RUN).join(loader::SETTINGS));
        let loader = loader.map(|text| (loader::SETTINGS, String::from_utf8_lossy(&text).into()));
        let moved = self.workspace.folder.join(root_of(place));
        let move_out = |path: &str| {
            let to = moved.join(path.replace('/', "-"));
            files::create_parent(&to)?;
            fs_err::rename(inside(path), &to)?;
            fs_err::create_dir(inside(path))?;
            anyhow::Ok(to)
        };
        let tree = BuiltTree {
            layers: vec![move_out(paths::SOURCE)?],
            home: Some(move_out(paths::HOME)?),
            ..BuiltTree::default()
        };
        // What the bundle does not hold, no test can use.
        let absent = usage::OPTIONAL.into_iter().map(|(role, ..)| role);
        let absent = absent.filter(|role| !inside(&role.prefix().to_string_lossy()).exists());
        let gates = absent.map(|role| Gate { role, files: Vec::new() }).collect();
        let parts = PARTS.into_iter().filter(|path| is_real_folder(&inside(path)));
        let mounts = parts.map(|path| Ok(Mount::read_only(move_out(path)?, path)));
        let assembly = Assembly {
            mounts: mounts.collect::<Result<_>>()?,
            // Docker keeps images by this id, so a bundle has no say in it.
            root: Root {
                id: format!("bundle-{:016x}", fastrand::u64(..)),
                folder: root.clone(),
                image: None,
            },
            covers: Covers::default(),
            gates,
            project: None,
        };
        let cell = BuiltCell {
            id: self.manifest.results.cells[place].id.clone(),
            interior: packed.interior(loader.into_iter().collect()),
            tests: packed.tests.clone(),
            code: packed.code.clone(),
            tree,
        };
        Ok((cell, assembly))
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
    let manifest = match format {
        1 => format_1::read(written)?,
        _ => serde_json::from_value(written)?,
    };
    let cells = &manifest.results.cells;
    ensure!(
        format > 0 && !cells.is_empty() && cells.len() == manifest.cells.len(),
        "{MANIFEST} is incomplete"
    );
    ensure!(cells.iter().map(|cell| &cell.id).all_unique(), "it holds a cell twice");
    for (index, cell) in cells.iter().enumerate() {
        // An id names a log file.
        let is_id = cell.id.starts_with("cuda")
            && cell.id.chars().all(|letter| letter.is_alphanumeric() || "._+-".contains(letter));
        ensure!(is_id, "`{}` is not the id of a cell", cell.id);
        let names = manifest.cells[index].tests.iter().map(|test| &test.name);
        ensure!(
            names.clone().all(|it| is_test_name(it)) && names.clone().all_unique(),
            "{} has a test with a bad name",
            cell.id
        );
        // Links stay inside only where they were made, and these folders get moved and mounted.
        for folder in [paths::SOURCE, paths::HOME, paths::RUN] {
            let path = tree.root().join(root_of(index)).join(within_root(Path::new(folder)));
            ensure!(is_real_folder(&path), "{} has no folder {folder}", cell.id);
        }
    }
    Ok(manifest)
}

/// With no link on the way to it.
fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}
