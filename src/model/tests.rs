//! A cell's named tests, and what became of each.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::{cause::Cause, results::Status};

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
