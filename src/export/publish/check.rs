//! Proves that a run-time image lacks nothing: its own loader loads each artifact in it.

use std::{collections::HashSet, os::unix::ffi::OsStrExt, path::Path};

use anyhow::Result;

use super::{
    image::Image,
    sif::{Tools, output},
};
use crate::{
    base::files,
    engine::apptainer::mount_argument,
    export::runtime::{Node, file_name, links_of},
    model::{cause::Cause, file_report::Kind, mount::Mount, platform::Platform},
    pipeline::judge::Flaw,
    spec::loader::{is_driver_library, listed_in},
};

const FILE_MARK: &str = "loading ";
/// What `ldd` does. It maps each library and checks its versions, and runs none of their code.
const SCRIPT: &str = r#"while IFS= read -r -d '' file; do
    echo "loading $file"
    LD_TRACE_LOADED_OBJECTS=1 "$0" "$file" 2>&1 || echo "it cannot be loaded"
done </tmp/files"#;

/// `root` is the folder that is about to be compressed. Unlike a SIF, any user can start that.
pub(crate) async fn load_artifacts(tools: &Tools, image: &Image, root: &Path) -> Result<()> {
    let (contents, workspace) = (&image.runtime.contents.0, &image.built.workspace);
    let is_linked = |path: &&Path| match contents.get(*path) {
        Some(Node::File(place)) => links_of(place).is_some_and(|report| report.kind != Kind::Wheel),
        _ => false,
    };
    let files = image.built.artifacts.iter().map(AsRef::as_ref).filter(is_linked);
    let list: Vec<_> =
        files.flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
    files::write_whole(&workspace.tmp().join("files"), list)?;
    let mut command = tools.apptainer.exec(&workspace.folder.join("engine"))?;
    command.arg(mount_argument(&Mount::read_only(workspace.tmp(), "/tmp")));
    let said = output(
        command.arg(root).args(["/bin/bash", "-c", SCRIPT, Platform::HOST.names().loader]),
        "start the image",
    )
    .await?;

    // As in `verify`: whoever loads an extension or a plugin has loaded these before it.
    let in_python = contents.keys().filter(|path| path.iter().any(|name| name == "site-packages"));
    let at_hand: HashSet<_> =
        in_python.chain(&image.built.artifacts).map(|path| file_name(path)).collect();
    let is_external = listed_in(&image.built.spec.settings.external_libs);
    match first_fault(&said, |name| {
        is_driver_library(name) || is_external(name) || at_hand.contains(name)
    }) {
        Some((file, line)) => {
            let reason = format!(
                "{file} does not load in the run-time image: {line}. List what it needs in \
                 `runtime`, or in `external_libs` if its users supply that"
            );
            let line = Some(line.to_owned());
            Err(Flaw { cause: Cause::SHARED_LIBRARY_MISSING, reason, line, advice: None }.into())
        }
        None => Ok(()),
    }
}

/// The file that failed, and the loader's line about it.
fn first_fault(said: &str, may_be_missing: impl Fn(&str) -> bool) -> Option<(&str, &str)> {
    let mut file = "";
    for line in said.lines().map(str::trim) {
        file = line.strip_prefix(FILE_MARK).unwrap_or(file);
        let is_fault = match line.strip_suffix(" => not found") {
            Some(library) => !may_be_missing(library),
            None => {
                line.contains("' not found") && !line.contains("weak version")
                    || line.contains("error while loading")
                    || line == "it cannot be loaded"
            }
        };
        if is_fault {
            return Some((file, line));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_version_is_a_fault_and_a_missing_driver_is_not() {
        let fine = "loading /a\n\tlibcuda.so.1 => not found\n\tlibc.so.6 => /lib/libc.so.6 (0x1)\n";
        assert_eq!(first_fault(fine, is_driver_library), None);
        let line = "/b: /lib/libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by /b)";
        assert_eq!(
            first_fault(&format!("{fine}loading /b\n{line}\n"), is_driver_library),
            Some(("/b", line))
        );
    }
}
