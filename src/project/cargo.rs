//! What a Rust project needs beyond its own folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_toml::Dependency;
use toml::Table;

use crate::{
    base::{exit::bad_input, version::Version},
    model::platform::Platform,
};

/// A manifest that cannot be read is cargo's to complain of, in the cell.
pub(crate) fn manifest(folder: &Path) -> Option<cargo_toml::Manifest> {
    cargo_toml::Manifest::from_slice(&fs_err::read(folder.join("Cargo.toml")).ok()?).ok()
}

/// The root of the workspace that the crate in `folder` belongs to, found as cargo finds it.
pub(crate) fn workspace_root(folder: &Path) -> Option<PathBuf> {
    if let Some(root) = manifest(folder)?.package.and_then(|package| package.workspace) {
        return folder.join(root).canonicalize().ok();
    }
    let holds_it = |root: &&Path| {
        manifest(root).and_then(|manifest| manifest.workspace).is_some_and(|workspace| {
            let mut excluded = workspace.exclude.iter();
            *root == folder || !excluded.any(|path| folder.starts_with(root.join(path)))
        })
    };
    folder.ancestors().find(holds_it).map(Path::to_owned)
}

/// `folder`, its workspace, and the path dependencies of those, however far they lead.
pub(crate) fn folders_needed(folder: &Path) -> Vec<PathBuf> {
    let mut folders = vec![folder.to_owned()];
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned() {
        next += 1;
        let Some(manifest) = manifest(&folder) else { continue };
        let paths = dependencies(&manifest).filter_map(|it| it.detail()?.path.as_ref());
        let dependencies = paths.filter_map(|path| folder.join(path).canonicalize().ok());
        for needed in dependencies.chain(members(&folder, &manifest)).chain(workspace_root(&folder))
        {
            if needed.join("Cargo.toml").is_file() && !folders.contains(&needed) {
                folders.push(needed);
            }
        }
    }
    folders
}

/// Of every kind, for every target, and with those that replace others.
#[expect(deprecated, reason = "projects still have `replace`")]
pub(crate) fn dependencies(manifest: &cargo_toml::Manifest) -> impl Iterator<Item = &Dependency> {
    let own = [&manifest.dependencies, &manifest.build_dependencies, &manifest.dev_dependencies];
    let by_target = manifest.target.values().flat_map(|target| {
        [&target.dependencies, &target.build_dependencies, &target.dev_dependencies]
    });
    let shared = manifest.workspace.iter().map(|workspace| &workspace.dependencies);
    itertools::chain!(own, by_target, shared, manifest.patch.values(), [&manifest.replace])
        .flat_map(|set| set.values())
}

fn members(root: &Path, manifest: &cargo_toml::Manifest) -> Vec<PathBuf> {
    let patterns = manifest.workspace.iter().flat_map(|workspace| &workspace.members);
    let root = glob::Pattern::escape(&root.to_string_lossy());
    let found = patterns.filter_map(|pattern| glob::glob(&format!("{root}/{pattern}")).ok());
    found.flatten().filter_map(|member| member.ok()?.canonicalize().ok()).collect()
}

/// The Rust that the nearest rust-toolchain file names. Nothing stands for the newest.
pub(crate) fn toolchain(folder: &Path) -> Result<Option<Version>> {
    let candidates = folder
        .ancestors()
        .flat_map(|folder| ["rust-toolchain", "rust-toolchain.toml"].map(|name| folder.join(name)));
    let Some((path, text)) = candidates
        .filter_map(|path| Some((path.clone(), fs_err::read_to_string(path).ok()?)))
        .next()
    else {
        return Ok(None);
    };
    let channel = match text.parse::<Table>() {
        Ok(file) => file
            .get("toolchain")
            .and_then(|toolchain| toolchain.get("channel")?.as_str())
            .unwrap_or("stable")
            .to_owned(),
        Err(_) => text.trim().to_owned(),
    };
    let host = format!("-{}-unknown-linux-gnu", Platform::HOST.names().cpu);
    match channel.trim_end_matches(&host) {
        "stable" => Ok(None),
        version => version.parse().map(Some).map_err(|_| {
            bad_input!(
                "{} asks for Rust `{channel}`, and conda-forge has only stable releases. Add a \
                 `rust` axis, with a folder under `parts` if it must be that one",
                path.display()
            )
        }),
    }
}
