//! All that the judge goes by.

use serde::{Deserialize, Serialize};

use crate::{
    base::{exit, secret},
    explain,
    model::{
        cause::Cause,
        results::{Gpu, Stage, Status},
        tests::TestSpec,
    },
    pipeline::{built::BuiltCode, observation::Observation},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    /// `fetch`, `build` and `check`, as far as they ran.
    pub steps: Vec<Observation>,
    /// The known-good program, after a build that failed.
    pub diagnosis: Option<Observation>,
    pub flaw: Option<Flaw>,
    /// It was verified and checked, now or earlier.
    pub is_built: bool,
    pub code: BuiltCode,
    /// The probe under the launch counter if a test needs that, and then without if it failed.
    pub probes: Vec<Observation>,
    pub tests: Vec<TestEvidence>,
    /// For a build that is not tested now: its last verdict on each GPU model.
    pub earlier_tests: Vec<EarlierTest>,
    pub mishap: Option<Mishap>,
    pub was_interrupted: bool,
    pub machine_has_gpu: bool,
    /// Those of the machine that tests.
    pub cpu_features: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TestEvidence {
    pub spec: TestSpec,
    /// One, or one for each tool of the sanitizer.
    pub runs: Vec<Observation>,
    pub mishap: Option<Mishap>,
    pub seconds: f64,
    pub log: Option<String>,
    /// It lost a port while other tests ran, and `runs` has its second try.
    pub was_run_alone: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct EarlierTest {
    pub model: String,
    pub status: Status,
    pub cause: Option<Cause>,
}

/// What verifying found wrong with the artifacts.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct Flaw {
    pub cause: Cause,
    pub reason: String,
    pub line: Option<String>,
    /// In place of the cause's own.
    pub advice: Option<&'static str>,
}

/// Something that went wrong around the cell, and not in it.
#[derive(Clone, Debug)]
pub(crate) struct Mishap {
    pub stage: Stage,
    pub reason: String,
    pub is_bad_input: bool,
    pub is_disk_full: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Expectations {
    pub goal: Goal,
    /// How many tests the cell has, picked or not.
    pub tests: usize,
    /// The reason that `expect_failure` gives.
    pub failure: Option<String>,
    pub fails_only_in_tests: bool,
    /// The rule by which the cell is not tried.
    pub unsupported: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Goal {
    #[default]
    Build,
    /// Another run will test what this one builds.
    BuildForTests,
    Test,
}

impl Evidence {
    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.probes.last().filter(|probe| probe.succeeded())?.gpu.as_ref()
    }
}

impl Mishap {
    pub(crate) fn of(error: &anyhow::Error, stage: Stage) -> Self {
        let reason = secret::redacted(&format!("{error:#}"));
        // Daemons and scripts can only say so in words.
        let said = explain::explain(reason.as_bytes()).ok().and_then(|it| it.finding);
        Self {
            stage,
            is_bad_input: exit::is_bad_input(error),
            is_disk_full: exit::is_disk_full(error)
                || said.is_some_and(|said| said.cause == Cause::DISK_FULL),
            reason,
        }
    }
}
