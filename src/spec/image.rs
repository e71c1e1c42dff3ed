//! A cell's toolchain as the files that build an image of it.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{interior::Interior, needs};
use crate::{
    base::{exit::bad_input, templates},
    config::Matrix,
    model::paths,
    parts::{
        provider::Provider,
        recipe::{self, Files},
    },
    plan::Cell,
};

pub(crate) const DOCKERFILE: ImageTemplate =
    ImageTemplate { file: "Dockerfile", source: "Dockerfile.j2" };
pub(crate) const APPTAINER: ImageTemplate =
    ImageTemplate { file: "apptainer.def", source: "apptainer.def.j2" };

#[derive(Clone, Copy)]
pub(crate) struct ImageTemplate {
    file: &'static str,
    source: &'static str,
}

impl ImageTemplate {
    /// Its file, and a script for each part.
    pub(crate) async fn render(
        self,
        matrix: &Matrix,
        provider: &Provider,
        cell: &Cell,
    ) -> Result<Files> {
        let context = context(matrix, provider, cell).await?;
        let mut environment = templates::environment(Some(&matrix.folder));
        environment.add_filter("dockerfile", dockerfile_word);
        let text = templates::render(&environment, self.source, &context)?;
        let mut files = vec![(self.file.into(), text)];
        for part in context["parts"].as_array().into_iter().flatten().chain([&context["os"]]) {
            let [name, script] =
                ["name", "script"].map(|key| part[key].as_str().unwrap_or_default());
            files.push((format!("parts/{name}.sh").into(), script.to_owned()));
        }
        Ok(files)
    }
}

/// A cell, as the templates see it.
pub(crate) async fn context(matrix: &Matrix, provider: &Provider, cell: &Cell) -> Result<Value> {
    let settings = cell.settings();
    let parts = provider.parts(&needs::of_the_build(matrix, cell, &settings)?).await?;
    if let Some(part) = parts.iter().find(|part| part.folder.is_some()) {
        return Err(bad_input!(
            "{} cannot be rendered: {} is a folder on this machine. Give that part a `url` and a \
             `sha256`",
            cell.id,
            part.request.title()
        ));
    }
    let micromamba = provider.part(&recipe::micromamba()).await?;
    let described: Vec<_> =
        parts.iter().map(|part| recipe::describe(provider, part)).try_collect()?;
    let interior = Interior::of(cell, &settings, &parts, Path::new(""))?;
    Ok(json!({
        "id": cell.id,
        "axes": cell.axes(),
        "os": described[0],
        "parts": described[1..],
        "micromamba": recipe::describe(provider, &micromamba)?,
        "env": interior.public_variables(),
        "run_folder": paths::RUN,
        "run_files": interior.run_files.into_iter().collect::<IndexMap<_, _>>(),
    }))
}

/// A value for ENV or LABEL, in which Docker expands nothing.
fn dockerfile_word(text: &str) -> Result<String, minijinja::Error> {
    if text.contains(['\n', '\r']) {
        return Err(minijinja::Error::new(
            minijinja::ErrorKind::InvalidOperation,
            "a Dockerfile cannot hold a value with a line break",
        ));
    }
    Ok(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$")))
}
