//! Bundles: built cells, with all that their tests need on another machine.
//!
//! A bundle is a zstd-compressed tar of `bundle.json` and, for the Nth cell of its results, a root
//! file system in `cells/N/`. Users keep bundles, so every later release must read each format:
//! a new field needs a default, and any other change a new [`FORMAT`].

mod container;
mod host;
mod open;
mod test;
mod write;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

pub use self::{open::Bundle, test::Tester, write::Writer};
use crate::{
    base::machine,
    cell::{
        environment::{self, Variables},
        script::{Script, Task},
    },
    config::settings::Settings,
    model::results::Results,
};

const FORMAT: u32 = 1;
const MANIFEST: &str = "bundle.json";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    format: u32,
    /// As they stood after the builds.
    pub results: Results,
    /// One for each cell of `results`.
    tests: Vec<Test>,
}

/// How to test one cell. Paths are as the cell sees them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Test {
    command: String,
    folder: PathBuf,
    variables: Variables,
    /// Only the names. The machine that tests gives the values.
    pass_env: Vec<String>,
    network: Option<bool>,
    timeout_seconds: Option<u64>,
    expect_failure: Option<String>,
    /// Where the loader must look when there is no container.
    library_folders: Vec<PathBuf>,
    /// The oldest glibc that can then load the cell's files.
    glibc: Option<String>,
}

fn root_of(cell: usize) -> PathBuf {
    Path::new("cells").join(cell.to_string())
}

impl Test {
    fn settings(&self) -> Settings {
        Settings {
            test: Some(self.command.clone()),
            pass_env: self.pass_env.clone(),
            network: self.network,
            timeout: self.timeout_seconds.map(Duration::from_secs),
            expect_failure: self.expect_failure.clone(),
            ..Settings::default()
        }
    }

    /// This machine's variables, around the cell's `own`.
    fn variables_here(&self, own: Variables) -> Variables {
        let mut variables = environment::of_the_run(machine::cores(), true);
        variables.extend(own);
        variables.extend(environment::passed_on(&self.settings()));
        variables
    }

    fn script<'a>(&'a self, task: Task, variables: &'a Variables) -> Script<'a> {
        Script {
            task,
            command: &self.command,
            variables,
            folder: self.folder.clone(),
            builds_probe: false,
            allows_any_gcc: false,
            library_folders: Vec::new(),
        }
    }
}
