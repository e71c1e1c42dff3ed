//! Bundles: built cells, with all that their tests need on another machine.
//!
//! A bundle is a zstd-compressed tar of `bundle.json` and, for the Nth cell of its results, a root
//! file system in `cells/N/`. Users keep bundles, so every later release must read each format:
//! a new field needs a default, and any other change a new [`FORMAT`].

mod format_1;
mod open;
mod test;
mod uncontained;
mod write;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

pub(crate) use self::{open::Bundle, write::Writer};
use crate::{
    base::secret,
    config::settings::Settings,
    model::{results::Results, tests::TestSpec},
    pipeline::built::BuiltCode,
    spec::{interior::Interior, variables::Variables},
    toolchain::RunFiles,
};

const FORMAT: u32 = 2;
const MANIFEST: &str = "bundle.json";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    format: u32,
    /// As they stood after the builds.
    pub results: Results,
    /// One for each cell of `results`.
    cells: Vec<PackedCell>,
}

/// Paths are as the cell sees them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct PackedCell {
    tests: Vec<TestSpec>,
    code: BuiltCode,
    folder: PathBuf,
    variables: Variables,
    /// Only the names. The machine that tests gives the values.
    pass_env: Vec<String>,
    network: Option<bool>,
    timeout_seconds: Option<u64>,
    expect_failure: Option<String>,
    /// Where the loader must look when there is no container.
    library_folders: Vec<PathBuf>,
}

fn root_of(cell: usize) -> PathBuf {
    Path::new("cells").join(cell.to_string())
}

impl Manifest {
    pub(crate) fn tests(&self) -> impl Iterator<Item = TestSpec> {
        self.cells.iter().flat_map(|cell| cell.tests.clone())
    }
}

impl PackedCell {
    fn settings(&self) -> Settings {
        Settings {
            network: self.network,
            timeout: self.timeout_seconds.map(Duration::from_secs),
            expect_failure: self.expect_failure.clone(),
            ..Settings::default()
        }
    }

    fn interior(&self, run_files: RunFiles) -> Interior {
        Interior {
            folder: self.folder.clone(),
            variables: self.variables.clone(),
            secrets: secret::passed_on(&self.pass_env),
            has_network: self.settings().has_network(),
            time_limit: self.settings().time_limit(),
            run_files,
            library_folders: self.library_folders.clone(),
        }
    }
}
