//! What is in a cell's image, in whichever form it is written.

use std::{
    collections::BTreeMap,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use itertools::Itertools;

use super::{Flavor, folder::NOTICE, labels::Labels};
use crate::{
    base::templates,
    export::runtime::{self, LaidOut, Node, Purpose, Runtime, file_name},
    model::request::Role,
};

pub(crate) struct Image {
    pub built: Arc<LaidOut>,
    pub runtime: Runtime,
    pub flavor: Flavor,
    pub labels: Labels,
    /// The artifacts that a user would run, by name.
    pub programs: BTreeMap<String, PathBuf>,
}

impl Image {
    pub(crate) fn of(
        built: Arc<LaidOut>,
        flavor: Flavor,
        labels: Labels,
        allows_env_values: bool,
    ) -> Result<Self> {
        let purpose = if flavor == Flavor::Devel { Purpose::Develop } else { Purpose::Run };
        let mut runtime = Runtime::of(&built, purpose, allows_env_values)?;
        if flavor == Flavor::Devel {
            runtime.contents.insert(Path::new("/").join(NOTICE), built_in(NOTICE));
        }
        let programs = programs(&built, &runtime);
        let mut image = Self { built, runtime, flavor, labels, programs };
        image.set_variables();
        Ok(image)
    }

    pub(crate) fn id(&self) -> &str {
        &self.built.spec.cell.id
    }

    /// Adds to the cell's, so that the artifacts are found from any folder.
    fn set_variables(&mut self) {
        let Runtime { variables, contents, .. } = &mut self.runtime;
        let mut append = |name: &str, folders: Vec<&Path>| {
            let folders =
                folders.into_iter().filter_map(Path::to_str).filter(|folder| !folder.contains(':'));
            let list = variables
                .get(name)
                .map(String::as_str)
                .into_iter()
                .chain(folders)
                .unique()
                .join(":");
            if !list.is_empty() {
                variables.insert(name.to_owned(), list);
            }
        };
        append("PATH", self.programs.values().filter_map(|program| program.parent()).collect());
        if self.built.spec.parts.iter().any(|part| *part.role() == Role::Python) {
            let is_module = |path: &&PathBuf| {
                [".cpython-", ".abi3."].iter().any(|mark| file_name(path).contains(mark))
            };
            let is_no_package =
                |folder: &&Path| !contents.0.contains_key(&folder.join("__init__.py"));
            let modules = self.built.artifacts.iter().filter(is_module);
            append(
                "PYTHONPATH",
                modules
                    .filter_map(|module| module.ancestors().skip(1).find(is_no_package))
                    .collect(),
            );
            // Apptainer mounts the user's home folder, whose packages are for another Python.
            variables
                .entry("PYTHONUSERBASE".to_owned())
                .or_insert(runtime::user_packages().display().to_string());
        }
    }
}

pub(crate) fn built_in(name: &str) -> Node {
    Node::Text(templates::built_in(&format!("publish/{name}")).expect("it is built in").to_owned())
}

fn programs(built: &LaidOut, runtime: &Runtime) -> BTreeMap<String, PathBuf> {
    // Among all that a build creates are its own helpers and probes.
    let is_meant = |path: &Path| {
        built.spec.settings.artifacts.is_some()
            || built.record.with_kernels.iter().any(|artifact| path.ends_with(&artifact.file.path))
    };
    let is_program = |path: &Path| match runtime.contents.0.get(path) {
        Some(Node::File(place)) => {
            !file_name(path).contains(".so")
                && place.metadata().is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
        }
        _ => false,
    };
    let programs = built.artifacts.iter().rev().filter(|path| is_meant(path) && is_program(path));
    programs.map(|path| (file_name(path).to_owned(), path.clone())).collect()
}
