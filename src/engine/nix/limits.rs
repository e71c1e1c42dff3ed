//! What Nix cannot build.

use anyhow::Result;

use super::crates;
use crate::{
    base::exit::bad_input,
    cell::needs,
    config::Matrix,
    model::{
        axis::Axis,
        facts::{self, SYSTEMS},
    },
    parts::part::Part,
    plan::Cell,
};

/// Needs neither the lock nor the network.
pub fn check(matrix: &Matrix, cell: &Cell) -> Result<()> {
    let settings = cell.settings();
    let os = cell.text(&Axis::Os).unwrap_or_default();
    let is_from_archive = facts::system(os).is_some_and(|system| system.suite.is_some())
        && settings.image.is_none()
        && !matrix.own_parts.contains_key(&(Axis::Os, os.to_owned()));
    let why = if !is_from_archive {
        let others = SYSTEMS.iter().filter(|system| system.suite.is_some());
        Some(format!(
            "its OS is an image, whose package manager cannot run in Nix's sandbox. Choose from {}, with no `image`",
            itertools::join(others.map(|system| &system.id), ", ")
        ))
    } else if settings.network == Some(true) {
        Some("it has `network: true`, and Nix's sandbox has no network. Remove that, and download in `fetch`".to_owned())
    } else if settings.fetch.is_none() {
        crates::fault(needs::project_folder(matrix, &settings))
    } else {
        None
    };
    why.map_or(Ok(()), |why| {
        Err(bad_input!("Nix cannot build {}: {why}, or use Docker or Apptainer", cell.id))
    })
}

/// Debian too is locked as an image, by a machine that cannot read its archive.
pub fn check_root(part: &Part) -> Result<()> {
    if part.installs_itself() {
        return Err(bad_input!(
            "Nix cannot build {}: matrix.lock pins it as an image. Run `matrix lock --update` on a machine that has apt and a Debian mirror, or use Docker or Apptainer",
            part.request.title()
        ));
    }
    Ok(())
}
