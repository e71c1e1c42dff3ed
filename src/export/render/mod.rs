//! A cell's locked parts as files that build the same toolchain without `matrix`.

mod nix;

use std::path::Path;

use anyhow::Result;

use crate::{
    config::Matrix,
    parts::{provider::Provider, recipe::Files},
    plan::Cell,
    spec::image,
};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Target {
    Dockerfile,
    Nix,
    Apptainer,
}

/// `out` is where the files will be.
pub(crate) async fn render(
    matrix: &Matrix,
    provider: &Provider,
    cells: &[Cell],
    target: Target,
    out: &Path,
) -> Result<Files> {
    let template = match target {
        Target::Nix => return nix::render(matrix, provider, cells, out).await,
        Target::Dockerfile => image::DOCKERFILE,
        Target::Apptainer => image::APPTAINER,
    };
    let rendered = cells.iter().map(|cell| template.render(matrix, provider, cell));
    let mut files = Vec::new();
    for (cell, own) in cells.iter().zip(futures::future::join_all(rendered).await) {
        files.extend(own?.into_iter().map(|(path, text)| (Path::new(&cell.id).join(path), text)));
    }
    Ok(files)
}
