//! A finished build, laid out again as its cell saw it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::{
    model::{paths, results::CellResult},
    parts::store::Ready,
    pipeline::{
        built::BuiltCell,
        kept::{BuildRecord, Scrutiny, Shelf},
        session::Session,
        workspace::Workspace,
    },
    plan::Cell,
    spec::{CellSpec, loader::CellView},
};

pub(crate) struct LaidOut {
    pub spec: CellSpec,
    pub cell: BuiltCell,
    pub record: BuildRecord,
    pub parts: Vec<Arc<Ready>>,
    /// Holds the project as the build left it, and has room for other work.
    pub workspace: Workspace,
    /// By their paths in the cell.
    pub artifacts: Vec<PathBuf>,
}

impl LaidOut {
    /// `result` is what the sweep made of `cell` in this session.
    pub(crate) async fn open(
        session: &Session,
        cell: &Cell,
        result: &CellResult,
        for_tests: bool,
    ) -> Result<Self> {
        let spec = session.specify(cell).await?;
        let parts = session.provision(&spec, for_tests).await?.parts;
        session.mend(&spec).await?;
        let shelf = Shelf::take(session, &spec).await?;
        let record = shelf.build.find(&spec.build_key(), Scrutiny::Presence).await.ok();
        let record = record
            .filter(|record| Some(record.content()) == result.content)
            .context("the project or its build changed meanwhile. Run the command again")?;
        let cell = shelf.build.open(&spec, &record).await?;
        let workspace = Workspace::create(&session.runner.provider.store.work)?;
        cell.tree.restore(&workspace).await?;
        let artifacts = record.files.iter().map(|file| Path::new(paths::SOURCE).join(&file.path.0));
        let artifacts = artifacts.sorted().dedup().collect();
        Ok(Self { spec, cell, record, parts, workspace, artifacts })
    }

    pub(crate) fn view(&self) -> CellView {
        self.spec.view(&self.parts, &self.workspace.folder, &self.record.loader_folders)
    }
}
