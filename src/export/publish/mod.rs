//! Images of built cells: a SIF for each, and a copy in a registry.

mod check;
mod destination;
mod folder;
mod image;
pub(crate) mod index;
mod labels;
mod layers;
mod out;
mod push;
mod sif;
pub(crate) mod verdicts;

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use serde::Serialize;

pub(crate) use self::{destination::Destination, folder::Folder};
use self::{image::Image, push::Pusher, sif::Tools};
use super::runtime::LaidOut;
use crate::{
    base::{files, progress},
    model::results::{CellResult, Revision},
    pipeline::session::Session,
    plan::Cell,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Flavor {
    /// The artifacts, and only what they need at run time
    #[default]
    Runtime,
    /// Also the whole toolchain, which NVIDIA's licence does not let you pass on
    Devel,
    /// No image, but the wheels of manylinux cells, in a package index for each CUDA
    Wheels,
}

pub(crate) struct Publisher<'a> {
    session: &'a Session,
    folder: Folder,
    flavor: Flavor,
    allows_env_values: bool,
    pusher: Option<Pusher>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Published {
    pub id: String,
    pub sif: PathBuf,
    pub bytes: u64,
    pub sha256: String,
    pub pushed: Option<push::Pushed>,
}

impl<'a> Publisher<'a> {
    pub(crate) fn new(
        session: &'a Session,
        folder: Folder,
        flavor: Flavor,
        to: Option<Destination>,
        allows_env_values: bool,
    ) -> Self {
        Self { session, folder, flavor, allows_env_values, pusher: to.map(Pusher::new) }
    }

    /// `result` is the cell's, which is `built` or `passed`, and `tested_on` names the GPUs that it
    /// passed on.
    pub(crate) async fn publish(
        &mut self,
        cell: &Cell,
        result: &CellResult,
        source: &Revision,
        tested_on: &[String],
    ) -> Result<Published> {
        let _shown = progress::activity(format!("{}: publish", cell.id));
        let tools = Tools::find(&self.session.runner.provider).await?;
        let built = Arc::new(LaidOut::open(self.session, cell, result, false).await?);
        let labels = labels::of(&built, source, self.flavor, tested_on);
        let (flavor, allows_env_values) = (self.flavor, self.allows_env_values);
        let mut image =
            files::blocking(move || Image::of(built, flavor, labels, allows_env_values)).await?;

        let root = tools.lay_out(&mut image).await?;
        if flavor == Flavor::Runtime {
            check::load_artifacts(&tools, &image, &root).await?;
        }
        let unfinished = self.folder.unfinished()?;
        tools.write_sif(&image, &root, unfinished.path()).await?;
        let mut published = self.folder.add(self.session, &image, unfinished).await?;
        if let Some(pusher) = &mut self.pusher {
            published.pushed = Some(
                pusher.push(&self.session.runner.provider.sources.web, &image, &published).await?,
            );
        }
        Ok(published)
    }
}
