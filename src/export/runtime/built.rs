//! A finished build, laid out again as its cell saw it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::{
    base::files,
    cell::workspace::Workspace,
    model::paths,
    parts::store::Ready,
    plan::Cell,
    sweep::{
        builds::Shelf,
        session::{LockedCell, Session},
    },
    verify::libraries::CellView,
};

pub struct Built {
    pub cell: Arc<LockedCell>,
    pub parts: Vec<Arc<Ready>>,
    /// Holds the project as the build left it, and has room for other work.
    pub workspace: Workspace,
    /// By their paths in the cell.
    pub artifacts: Vec<PathBuf>,
}

impl Built {
    /// The sweep must have built `cell` in this session.
    pub async fn open(session: &Session, cell: &Cell) -> Result<Self> {
        let cell = Arc::new(session.lock(cell).await?);
        let parts = session.provision(&cell).await?;
        let shelf = Shelf::take(session, &cell.cell.id).await?;
        let record = shelf
            .build
            .record(&cell.key)
            .context("the project or its build changed meanwhile. Run the command again")?;
        let workspace = Workspace::create(&session.provider.store.work)?;
        let locked = cell.clone();
        let restore = workspace.work(move |copy| {
            copy.reset(&locked.snapshot, &[])?;
            if shelf.build.changes().exists() {
                shelf.build.restore(&record, copy)?;
            }
            put_back(&shelf.build.artifacts(), &copy.source(), &locked.snapshot.project)
        });
        Ok(Self { artifacts: restore.await?, cell, parts, workspace })
    }

    pub fn view(&self) -> CellView {
        CellView::new(&self.cell, &self.parts, &self.workspace.source(), &self.workspace.home())
    }
}

/// Puts the verified artifacts where the build made them, and gives their paths in the cell.
fn put_back(kept: &Path, source: &Path, project: &Path) -> Result<Vec<PathBuf>> {
    let project = files::resolve_within(source, Path::new(paths::SOURCE), project)
        .context("the build replaced the project's folder")?;
    let mut artifacts = Vec::new();
    for top in fs_err::read_dir(kept)? {
        let top = top?;
        let is_in =
            |folder: &Path| source.join(folder).join(top.file_name()).symlink_metadata().is_ok();
        // What was made beside the project goes by its path from the root.
        let folder =
            if !is_in(&project) && is_in(Path::new("")) { Path::new("") } else { &project };
        files::copy_tree(&top.path(), &source.join(folder).join(top.file_name()))?;
        for entry in WalkDir::new(top.path()).follow_root_links(false) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                artifacts.push(
                    Path::new(paths::SOURCE).join(folder).join(entry.path().strip_prefix(kept)?),
                );
            }
        }
    }
    artifacts.sort();
    Ok(artifacts)
}
