//! A cell's named tests, and what became of each.

use std::{collections::BTreeMap, fmt, time::Duration};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    cause::Cause,
    results::{CellResult, Status, was_tested},
};

/// The name of the one test that a plain `test:` gives.
pub(crate) const ONLY_TEST: &str = "test";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestSpec {
    pub name: String,
    /// Shell commands.
    pub run: String,
    /// Nothing stands for all.
    pub gpus: Option<u32>,
    /// Nothing stands for the cell's.
    pub timeout: Option<Duration>,
    /// Patterns for the JUnit files that it writes.
    pub results: Vec<String>,
    pub sanitize: Vec<SanitizerTool>,
    /// Its use of a GPU is taken on trust.
    pub is_trusted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SanitizerTool {
    Memcheck,
    Racecheck,
    Initcheck,
    Synccheck,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResult {
    pub name: String,
    /// `built` for one that ran and proved nothing.
    pub status: Status,
    pub cause: Option<Cause>,
    pub reason: Option<String>,
    /// Nothing, where they were not counted.
    pub launches: Option<u64>,
    pub kernels: Option<Coverage>,
    pub cases: Option<CaseCounts>,
    /// Each case of its JUnit files.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub case_results: BTreeMap<String, CaseStatus>,
    pub seconds: f64,
    pub log: Option<String>,
}

/// How many of the kernels that the build compiled were launched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    pub launched: usize,
    pub built: usize,
    /// Demangled. Only a cell has them, for all of its tests together.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_launched: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CaseCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

/// Of two cases with one name, the greater counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseStatus {
    Skipped,
    Passed,
    Failed,
}

impl TestSpec {
    pub fn uses_gpus(&self) -> bool {
        self.gpus != Some(0)
    }
}

impl fmt::Display for SanitizerTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// For a run that had only some of a cell's tests.
pub(crate) fn picked_note(picked: &[&str], all: usize) -> Option<String> {
    let names = picked.iter().map(|name| format!("`{name}`")).join(", ");
    (picked.len() < all).then(|| format!("of its {all} tests, --test picked only {names}"))
}

/// Which of a cell's tests one run found to fail, and which it left open.
#[derive(Serialize, Deserialize)]
pub(crate) struct TestNames {
    pub failed: Vec<String>,
    /// Those that were left out or gave no answer.
    pub open: Vec<String>,
}

impl TestNames {
    /// Nothing, if it did not get as far as its tests.
    pub(crate) fn of(cell: &CellResult) -> Option<Self> {
        let named = |is_meant: fn(Status) -> bool| {
            cell.tests
                .iter()
                .filter(move |test| is_meant(test.status))
                .map(|test| test.name.clone())
        };
        let open = named(|status| !matches!(status, Status::Passed | Status::Failed));
        (!cell.tests.is_empty() || was_tested(cell.status, cell.stage)).then(|| Self {
            failed: named(|status| status == Status::Failed).collect(),
            open: open.chain(cell.tests_left_out.clone()).collect(),
        })
    }

    /// Whether `later` runs have given a new answer for all that failed in this one.
    pub(crate) fn were_run_again(&self, later: &[&Self]) -> bool {
        let was_run = |name| later.iter().any(|run| !run.open.contains(name));
        // Tests can also fail together, with none to blame.
        later.iter().any(|run| run.open.is_empty())
            || !self.failed.is_empty() && self.failed.iter().all(was_run)
    }
}
