//! Projects that use files above their own folder, which a cell would not be given.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Draft, is_plain, locate, regex, sources::BuiltSources, survey::Survey};
use crate::project::cargo;

/// The folder to give the cells: the project's own, or its whole repository with `build` led back
/// down.
pub(crate) fn folder_to_build(
    survey: &Survey,
    built: &BuiltSources,
    draft: &mut Draft,
) -> Result<PathBuf> {
    let own = &survey.folder;
    let top = locate::repository(own).unwrap_or(own);
    let below = own.strip_prefix(top)?.to_string_lossy();
    if !is_plain(&below) || draft.build.is_empty() || !(built.reach_above || reaches_above(survey))
    {
        return Ok(own.clone());
    }
    draft.build.insert(0, format!("cd {below}"));
    draft.test = draft.test.take().map(|test| format!("cd {below} && {test}"));
    draft.artifacts.iter_mut().for_each(|pattern| *pattern = format!("{below}/{pattern}"));
    // A cell gets Rust unasked only for a Cargo.toml at the top of `project`.
    if survey.paths.contains(Path::new("Cargo.toml")) {
        draft.rust = Some(cargo::toolchain(own)?.map_or("latest".into(), |rust| rust.to_string()));
    }
    Ok(top.to_owned())
}

fn reaches_above(survey: &Survey) -> bool {
    survey.build_files.iter().any(|(path, text)| {
        let depth = path.iter().count() - 1;
        let mut climbs = regex!(r"(\.\./)+").find_iter(text);
        climbs.any(|climb| climb.len() / "../".len() > depth)
    })
}
