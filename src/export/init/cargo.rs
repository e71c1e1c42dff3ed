//! Cargo packages and workspaces.

use std::path::Path;

use itertools::Itertools;
use toml::{Table, Value};

use super::{Draft, is_plain, regex, survey::Survey};
use crate::project::cargo;

/// `survey` is of the workspace, and `asked_for` is its root or one of its members.
pub fn describe(survey: &Survey, asked_for: &Path, draft: &mut Draft) {
    let is_root = asked_for == survey.folder;
    let mut folders = vec![asked_for.to_owned()];
    if is_root {
        let is_member = |folder: &_| cargo::workspace_root(folder).as_deref() == Some(asked_for);
        folders.extend(
            cargo::folders_needed(asked_for)
                .into_iter()
                .skip(1)
                .filter(|folder| is_member(folder.as_path())),
        );
    }
    let mut command = "cargo build --release".to_owned();
    if survey.paths.contains(Path::new("Cargo.lock")) {
        command += " --locked";
    }
    if folders.len() > 1 {
        command += " --workspace";
    }
    for folder in &folders {
        let Some(manifest) = cargo::manifest(folder) else { continue };
        let Some(name) = manifest.get("package").and_then(name_of) else { continue };
        if !is_root {
            command += &format!(" --package {name}");
        }
        if manifest.get("features").is_some_and(|features| features.get("cuda").is_some()) {
            command += &format!(" --features {name}/cuda");
        }
        let files =
            programs(folder, &manifest, name).into_iter().chain(library(folder, &manifest, name));
        draft.artifacts.extend(files.map(|file| format!("target/release/{file}")));
    }
    if draft.one_arch_at_a_time {
        draft.artifacts.push("**/*.{ptx,cubin}".into());
    }
    if survey.mentions(regex!("bindgen_cuda|cudaforge")) {
        // These ask nvidia-smi unless they are told.
        draft.build.push("export CUDA_COMPUTE_CAP=${CUDAARCHS%%;*}".into());
        draft.follows_archs = true;
    }
    if survey.mentions(regex!(r"(?m)^\s*cmake\s*=")) {
        draft.packages.insert("cmake".into());
    }
    draft.build.push(command);
    draft.suggested_test = "cargo test --release";
}

fn name_of(table: &Value) -> Option<&str> {
    table.get("name")?.as_str().filter(|name| is_plain(name))
}

/// Those that are built whatever the features.
fn programs(folder: &Path, manifest: &Table, package: &str) -> Vec<String> {
    let declared = manifest.get("bin").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let in_bin = fs_err::read_dir(folder.join("src/bin")).into_iter().flatten().flatten();
    let in_bin = in_bin.filter_map(|entry| match entry.file_name().into_string().ok()? {
        name if name.ends_with(".rs") => {
            Some((name.trim_end_matches(".rs").to_owned(), entry.path()))
        }
        name => Some((name, entry.path().join("main.rs"))),
    });
    let is_declared = |name: &str, path: &Path| {
        let source = |bin: &Value| Some(folder.join(bin.get("path")?.as_str()?));
        declared
            .iter()
            .any(|bin| name_of(bin) == Some(name) || source(bin).as_deref() == Some(path))
    };
    let finds_more = manifest["package"].get("autobins").and_then(Value::as_bool).unwrap_or(true);
    let found =
        in_bin.chain([(package.to_owned(), folder.join("src/main.rs"))]).filter(|(name, path)| {
            finds_more && is_plain(name) && path.is_file() && !is_declared(name, path)
        });
    let always = declared.iter().filter(|bin| bin.get("required-features").is_none());
    always
        .filter_map(name_of)
        .map(str::to_owned)
        .chain(found.map(|(name, _)| name))
        .sorted()
        .collect()
}

fn library(folder: &Path, manifest: &Table, package: &str) -> Option<String> {
    let declared = manifest.get("lib");
    let setting = |key| declared.and_then(|library| library.get(key));
    if declared.is_none() && !folder.join("src/lib.rs").is_file() || setting("proc-macro").is_some()
    {
        return None;
    }
    let kinds = setting("crate-type").and_then(Value::as_array).into_iter().flatten();
    let ending = kinds.filter_map(Value::as_str).find_map(|kind| match kind {
        "cdylib" | "dylib" => Some("so"),
        "staticlib" => Some("a"),
        _ => None,
    });
    let name = declared.and_then(name_of).unwrap_or(package).replace('-', "_");
    Some(format!("lib{name}.{}", ending.unwrap_or("rlib")))
}
