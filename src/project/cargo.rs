//! What a Rust project needs beyond its own folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::{Table, Value};

use crate::base::{exit::bad_input, version::Version};

/// A manifest that cannot be read is cargo's to complain of, in the cell.
pub fn manifest(folder: &Path) -> Option<Table> {
    fs_err::read_to_string(folder.join("Cargo.toml")).ok()?.parse().ok()
}

/// The root of the workspace that the crate in `folder` belongs to, found as cargo finds it.
pub fn workspace_root(folder: &Path) -> Option<PathBuf> {
    let own = manifest(folder)?;
    if let Some(root) = own.get("package").and_then(|package| package.get("workspace")?.as_str()) {
        return folder.join(root).canonicalize().ok();
    }
    let holds_it = |root: &&Path| {
        let Some(Value::Table(workspace)) =
            manifest(root).and_then(|mut manifest| manifest.remove("workspace"))
        else {
            return false;
        };
        let mut excluded = workspace
            .get("exclude")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        *root == folder || !excluded.any(|path| folder.starts_with(root.join(path)))
    };
    folder.ancestors().find(holds_it).map(Path::to_owned)
}

/// `folder`, its workspace, and the path dependencies of those, however far they lead.
pub fn folders_needed(folder: &Path) -> Vec<PathBuf> {
    let mut folders = vec![folder.to_owned()];
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned() {
        next += 1;
        let Some(manifest) = manifest(&folder) else { continue };
        let mut paths = Vec::new();
        dependency_paths(&manifest, &mut paths);
        let dependencies = paths.iter().filter_map(|path| folder.join(path).canonicalize().ok());
        for needed in dependencies.chain(members(&folder, &manifest)).chain(workspace_root(&folder))
        {
            if needed.join("Cargo.toml").is_file() && !folders.contains(&needed) {
                folders.push(needed);
            }
        }
    }
    folders
}

/// `path` keys at any depth. Those of targets name files, and are passed over later.
fn dependency_paths<'a>(table: &'a Table, paths: &mut Vec<&'a str>) {
    for (key, value) in table {
        match value {
            Value::String(path) if key == "path" => paths.push(path),
            Value::Table(inner) if key != "metadata" => dependency_paths(inner, paths),
            _ => {}
        }
    }
}

fn members(root: &Path, manifest: &Table) -> Vec<PathBuf> {
    let patterns =
        manifest.get("workspace").and_then(|workspace| workspace.get("members")?.as_array());
    let root = glob::Pattern::escape(&root.to_string_lossy());
    let found = patterns
        .into_iter()
        .flatten()
        .filter_map(|pattern| glob::glob(&format!("{root}/{}", pattern.as_str()?)).ok());
    found.flatten().filter_map(|member| member.ok()?.canonicalize().ok()).collect()
}

/// The Rust that the nearest rust-toolchain file names. Nothing stands for the newest.
pub fn toolchain(folder: &Path) -> Result<Option<Version>> {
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
    match channel.trim_end_matches("-x86_64-unknown-linux-gnu") {
        "stable" => Ok(None),
        version => version.parse().map(Some).map_err(|_| {
            bad_input!("{} asks for Rust `{channel}`, and conda-forge has only stable releases. Add a `rust` axis, with a folder under `parts` if it must be that one", path.display())
        }),
    }
}
