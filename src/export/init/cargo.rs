//! Cargo packages and workspaces.

use std::path::Path;

use itertools::Itertools;

use super::{
    Draft, is_plain,
    reading::Reading,
    regex,
    survey::{self, Survey},
    text::Phrase,
};
use crate::project::cargo;

/// `survey` is of the workspace, and `asked_for` is its root or one of its members.
pub(crate) fn describe(survey: &Survey, asked_for: &Path, draft: &mut Draft) -> Reading {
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
        let Some(mut manifest) = cargo::manifest(folder) else { continue };
        // This finds the targets that cargo would. Those that are declared remain if it cannot.
        manifest.complete_from_path(&folder.join("Cargo.toml")).ok();
        let name = manifest.package.as_ref().map(|package| &package.name);
        let Some(name) = name.filter(|name| is_plain(name)) else { continue };
        if !is_root {
            command += &format!(" --package {name}");
        }
        if let Some(feature) =
            ["cuda", "gpu"].iter().find(|it| manifest.features.contains_key(**it))
        {
            command += &format!(" --features {name}/{feature}");
        }
        let files = programs(&manifest).chain(library(&manifest));
        draft.artifacts.extend(files.map(|file| format!("target/release/{file}")));
    }
    let writes_bare_code = regex!(r#"[\s"']--?(ptx|cubin)[\s"']|bindgen_cuda|cudaforge"#);
    // A script that can also make objects may never take the branch that writes bare code.
    let writes_objects = regex!(r#"\.cuda\(true|"--?(c|dc|lib|compile|shared)""#);
    if survey.mentions(writes_bare_code) && !survey.mentions(writes_objects) {
        draft.artifacts.push("**/*.{ptx,cubin,fatbin}".into());
    }
    if survey.mentions(regex!("bindgen_cuda|cudaforge")) {
        // These ask nvidia-smi unless they are told.
        draft.env.insert("CUDA_COMPUTE_CAP".into(), "80".into());
    }
    if survey.mentions(regex!(r"(?m)^\s*cmake\s*=")) {
        draft.packages.insert("cmake".into());
    }
    let rust = survey
        .paths
        .iter()
        .filter(|it| survey::is_own(it) && it.extension().is_some_and(|it| it == "rs"));
    let has_tests = rust.into_iter().any(|path| survey.whole(path).contains("#[test]"));
    draft.test = has_tests.then(|| command.replacen("build", "test", 1));
    draft.build.push(command);
    draft.follows_archs = survey.mentions(regex!("CUDAARCHS"));

    let mut reading = Reading::default();
    for (path, text) in &survey.build_files {
        let folder = path.parent().unwrap_or(path);
        let has_no_choice =
            path.ends_with("build.rs") && !regex!(r"\b(if|match|unwrap_or\w*)\b").is_match(text);
        reading.add(folder, &Phrase::from(text), has_no_choice);
        if regex!(r"read_dir|glob|WalkDir|bindgen_cuda|cudaforge").is_match(text) {
            reading.add_all_sources(folder);
        }
    }
    reading
}

/// Those that are built whatever the features.
fn programs(manifest: &cargo_toml::Manifest) -> impl Iterator<Item = String> {
    let always = manifest.bin.iter().filter(|bin| bin.required_features.is_empty());
    always.filter_map(|bin| bin.name.clone()).filter(|name| is_plain(name)).sorted()
}

fn library(manifest: &cargo_toml::Manifest) -> Option<String> {
    let library = manifest.lib.as_ref().filter(|library| !library.proc_macro)?;
    let ending = library.crate_type.iter().find_map(|kind| match kind.as_str() {
        "cdylib" | "dylib" => Some("so"),
        "staticlib" => Some("a"),
        _ => None,
    });
    let name = library.name.as_ref().or(manifest.package.as_ref().map(|package| &package.name));
    let name = name.filter(|name| is_plain(name))?.replace('-', "_");
    Some(format!("lib{name}.{}", ending.unwrap_or("rlib")))
}
