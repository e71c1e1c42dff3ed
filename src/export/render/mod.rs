//! A cell's locked parts as files that build the same toolchain without `matrix`.

pub mod nix;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::{
    base::{exit::bad_input, templates},
    cell::{
        environment,
        needs::{self, Need},
        script,
    },
    config::Matrix,
    engine,
    model::{
        paths,
        pins::Source,
        request::{Request, Role},
    },
    parts::{
        part::{MERGED_USR, Part},
        provider::Provider,
    },
    plan::Cell,
};

/// Its archive is a .tar.bz2, which plain `tar` can unpack.
const MICROMAMBA: &str = "2";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Target {
    Dockerfile,
    Nix,
    Apptainer,
}

/// Paths below the output folder, with their text.
pub type Files = Vec<(PathBuf, String)>;

/// Outside `matrix`, this installs what rattler does inside.
pub fn micromamba() -> Need {
    Need { request: Request::tool("micromamba", MICROMAMBA), own: None }
}

pub async fn render(
    matrix: &Matrix,
    provider: &Provider,
    cells: &[Cell],
    target: Target,
    out: &Path,
) -> Result<Files> {
    let (name, template) = match target {
        Target::Nix => return nix::render(matrix, provider, cells, out).await,
        Target::Dockerfile => ("Dockerfile", "Dockerfile.j2"),
        Target::Apptainer => ("apptainer.def", "apptainer.def.j2"),
    };
    let mut environment = templates::environment(Some(&matrix.folder));
    environment.add_filter("dockerfile", dockerfile_word);
    let contexts =
        futures::future::join_all(cells.iter().map(|cell| context(matrix, provider, cell))).await;
    let mut files = Vec::new();
    for (cell, context) in cells.iter().zip(contexts) {
        let (folder, context) = (Path::new(&cell.id), context?);
        files.push((folder.join(name), templates::render(&environment, template, &context)?));
        for part in context["parts"].as_array().into_iter().flatten().chain([&context["os"]]) {
            let [name, script] =
                ["name", "script"].map(|key| part[key].as_str().unwrap_or_default());
            files.push((folder.join(format!("parts/{name}.sh")), script.to_owned()));
        }
    }
    Ok(files)
}

/// A cell, as the templates see it.
pub async fn context(matrix: &Matrix, provider: &Provider, cell: &Cell) -> Result<Value> {
    let settings = cell.settings();
    let parts = provider.parts(&needs::needs(matrix, cell, &settings)?).await?;
    if let Some(part) = parts.iter().find(|part| part.folder.is_some()) {
        return Err(bad_input!(
            "{} cannot be rendered: {} is a folder on this machine. Give that part a `url` and a `sha256`",
            cell.id,
            part.request.title()
        ));
    }
    let micromamba = provider.part(&micromamba()).await?;
    let described: Vec<_> = parts.iter().map(|part| describe(provider, part)).try_collect()?;
    Ok(json!({
        "id": cell.id,
        "axes": cell.axes(),
        "os": described[0],
        "parts": described[1..],
        "micromamba": describe(provider, &micromamba)?,
        "env": environment::of_the_cell(cell, &settings, &parts),
        "run_folder": paths::RUN,
        "run_files": script::toolchain_files(cell.verdict.gcc_is_too_new, &script::own_library_folders(&parts)).into_iter().collect::<indexmap::IndexMap<_, _>>(),
    }))
}

/// A part, as the templates see it.
pub fn describe(provider: &Provider, part: &Arc<Part>) -> Result<Value> {
    let archive = |archive| {
        let url = provider.sources.web.locate(part.pin.source, archive)?;
        anyhow::Ok(json!({"url": url, "name": archive.file_name(), "sha256": archive.sha256}))
    };
    let name = match part.role() {
        Role::Own(axis) => format!("own-{axis}"),
        role => role.name().to_owned(),
    };
    let mut described = json!({
        "name": name,
        "title": part.request.title(),
        "version": part.pin.version,
        "source": part.pin.source,
        "prefix": part.role().prefix(),
        "image": part.pin.image,
        "archives": part.pin.archives.iter().map(archive).collect::<Result<Vec<_>>>()?,
        "is_debian_root": *part.role() == Role::Os && part.pin.source == Source::Debian,
        "os_packages": part.installs_itself().then(|| engine::os_packages_script(part)).transpose()?,
        "layout": part.layout(),
    });
    let context = json!({"part": described, "merged_usr": MERGED_USR});
    described["script"] =
        templates::render(&templates::environment(None), "install-part.sh.j2", context)?.into();
    Ok(described)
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
