//! The one script that runs inside a cell, under every engine.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::environment::Variables;
use crate::{
    base::{files, templates},
    model::paths,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Fetch,
    /// Reports the toolchain's versions first.
    Build,
    Check,
    /// Compiles a tiny known-good program.
    Diagnose,
    /// Runs a kernel, and reports the GPU.
    ProbeGpu,
    /// Also reports whether the command loaded the driver.
    Test,
    Shell,
}

#[derive(Debug, Serialize)]
pub struct Script<'a> {
    pub task: Task,
    /// Shell commands.
    pub command: &'a str,
    pub variables: &'a Variables,
    pub folder: PathBuf,
    /// A build that will be tested also compiles the probe, so that testing needs no compiler.
    pub builds_probe: bool,
    pub allows_any_gcc: bool,
    /// Folders for the loader, beside the usual ones.
    pub library_folders: Vec<PathBuf>,
}

impl Task {
    pub fn needs_gpus(self) -> bool {
        matches!(self, Self::ProbeGpu | Self::Test)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Fetch => "fetch",
            Self::Build => "build",
            Self::Check => "check",
            Self::Diagnose => "can this toolchain compile anything?",
            Self::ProbeGpu => "can a kernel run?",
            Self::Test => "test",
            Self::Shell => "shell",
        }
    }
}

impl Script<'_> {
    /// The files that the cell sees in [`paths::RUN`].
    pub fn files(&self) -> Result<Vec<(&'static str, String)>> {
        let built_in = |name: &str| templates::built_in(name).unwrap_or_default().to_owned();
        let mut files = vec![
            ("cell.sh", templates::render(&templates::environment(None), "cell/cell.sh.j2", self)?),
            ("command.sh", format!("{}\n", self.command)),
        ];
        if self.builds_probe {
            files.push(("gpu-probe.c", built_in("cell/gpu-probe.c")));
        }
        if self.task == Task::Diagnose {
            files.push(("known-good.cu", built_in("cell/known-good.cu")));
        }
        files.extend(toolchain_files(self.allows_any_gcc, &self.library_folders));
        Ok(files)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::fresh_folder(folder)?;
        self.files()?
            .iter()
            .try_for_each(|(name, text)| Ok(fs_err::write(folder.join(name), text)?))
    }
}

/// Where the parts for the user's own axes may keep libraries.
pub fn own_library_folders(parts: &[std::sync::Arc<crate::parts::part::Part>]) -> Vec<PathBuf> {
    let own = parts
        .iter()
        .map(|part| part.role())
        .filter(|role| matches!(role, crate::model::request::Role::Own(_)));
    own.flat_map(|role| ["lib", "lib64"].map(|folder| role.prefix().join(folder))).collect()
}

/// Those files in [`paths::RUN`] that are part of the toolchain, and so belong in an image too.
pub fn toolchain_files(
    allows_any_gcc: bool,
    library_folders: &[PathBuf],
) -> Vec<(&'static str, String)> {
    // This is all that nvcc's -allow-unsupported-compiler does. As a spec it also reaches an nvcc
    // that is too old for NVCC_APPEND_FLAGS, or that runs under `env -`.
    let specs = allows_any_gcc
        .then(|| ("matrix.specs", "*cpp:\n+ -D__NV_NO_HOST_COMPILER_CHECK=1\n\n".to_owned()));
    let folders: String =
        library_folders.iter().map(|folder| format!("{}\n", folder.display())).collect();
    specs.into_iter().chain((!folders.is_empty()).then_some(("own.conf", folders))).collect()
}

/// The user's entries for /etc/passwd and /etc/group. Git, cargo and Python look themselves up there.
pub fn accounts(user: u32, group: u32) -> [(&'static str, String); 2] {
    let root = |line: &'static str, id: u32| if id == 0 { "" } else { line };
    [
        (
            "passwd",
            format!(
                "{}matrix:x:{user}:{group}::{}:/bin/bash\n",
                root("root:x:0:0::/root:/bin/bash\n", user),
                paths::HOME
            ),
        ),
        ("group", format!("{}matrix:x:{group}:\n", root("root:x:0:\n", group))),
    ]
}
