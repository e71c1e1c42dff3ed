//! What was seen of one task. Nothing here says what it means.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use indexmap::IndexMap;

use super::{
    cases::Cases, failed_command::FailedCommand, launches::Launches, log::Log,
    machine_state::MachineState, sanitizer::Sanitized,
};
use crate::{
    base::{files, version::Version},
    engine::launch::Ending,
    explain::{self, ErrorLine, Finding, LogReading},
    model::{
        cause::Cause,
        results::Gpu,
        tests::{CaseStatus, SanitizerTool},
    },
    spec::script::{Script, Task},
    toolchain::compiles::{self, Compiled},
};

pub(super) const LAST_LINES: usize = 50;

#[derive(Clone, Debug)]
pub(crate) struct Observation {
    pub task: Task,
    pub ending: Ending,
    /// The script got as far as the command.
    pub has_started: bool,
    pub had_network: bool,
    /// The cause that the log shows, if the task did not succeed.
    pub finding: Option<Finding>,
    pub error: Option<ErrorLine>,
    pub last_lines: Vec<String>,
    pub failed_command: Option<FailedCommand>,
    /// By the names of their axes. Only a build reports them.
    pub versions: IndexMap<String, String>,
    pub gpu: Option<Gpu>,
    pub gpu_fault: Option<GpuFault>,
    /// Others hold most of its memory.
    pub is_gpu_crowded: bool,
    /// Only if the task did not succeed.
    pub machine: MachineState,
    /// The probe, run again after a test that did not succeed.
    pub probe_after: Option<Box<Self>>,
    /// The axes whose parts it is known not to have used.
    pub untouched: Vec<String>,
    /// The machine's own system, where there was no container.
    pub uncontained: Option<MachineSystem>,
    pub compiled: Arc<Compiled>,
    pub launches: Option<Launches>,
    pub sanitized: Option<(SanitizerTool, Sanitized)>,
    /// From the test's `results`, or why they cannot be read.
    pub cases: Option<Result<Cases, String>>,
    /// The last lines of each case that failed by itself.
    pub failure_texts: Vec<Vec<String>>,
}

/// Why the probe's kernel did not run.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum GpuFault {
    NoDriver,
    NoDevice,
    NotStarted { code: i32 },
    OutOfMemory,
    Call { name: String, code: i32 },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MachineSystem {
    pub name: String,
    pub glibc: Option<Version>,
}

impl Observation {
    /// Of a task that printed nothing and left nothing.
    pub(crate) fn bare(task: Task, ending: Ending) -> Self {
        Self {
            task,
            ending,
            has_started: true,
            had_network: false,
            finding: None,
            error: None,
            last_lines: Vec::new(),
            failed_command: None,
            versions: IndexMap::new(),
            gpu: None,
            gpu_fault: None,
            is_gpu_crowded: false,
            machine: MachineState::default(),
            probe_after: None,
            untouched: Vec::new(),
            uncontained: None,
            compiled: Arc::default(),
            launches: None,
            sanitized: None,
            cases: None,
            failure_texts: Vec::new(),
        }
    }

    /// From the task's log and the `record` folder that it wrote to.
    pub(super) async fn gather(
        script: &Script,
        ending: Ending,
        log: &Log,
        record: PathBuf,
    ) -> Result<Self> {
        let mut seen = Self { has_started: log.has_started(), ..Self::bare(script.task, ending) };
        seen.read_facts(log.facts());
        if !seen.succeeded() {
            seen.read_failure(log).await?;
            seen.failed_command = FailedCommand::read(&record, &script.command);
        }
        let tool = script.sanitizer;
        files::blocking(move || {
            seen.launches = Launches::read(&record);
            seen.sanitized = tool.map(|tool| (tool, Sanitized::read(&record)));
            // A compile that was killed may have left half an entry.
            if seen.succeeded() {
                seen.compiled = Arc::new(Compiled::read(&record.join(compiles::FILE))?);
            }
            Ok(seen)
        })
        .await
    }

    pub(super) async fn read_failure(&mut self, log: &Log) -> Result<()> {
        LogReading { finding: self.finding, error: self.error } = log.explain().await?;
        self.last_lines = log.last_lines(LAST_LINES)?;
        Ok(())
    }

    pub(super) fn has_failed_case(&self) -> bool {
        let mut cases = self.cases.iter().flatten().flatten();
        cases.any(|(_, status)| *status == CaseStatus::Failed)
    }

    /// CTest keeps a case's output out of the log.
    pub(super) fn lost_a_shared_port(&self) -> bool {
        let of_cases = self
            .failure_texts
            .iter()
            .filter_map(|lines| explain::explain(lines.join("\n").as_bytes()).ok()?.finding);
        let mut findings = self.finding.clone().into_iter().chain(of_cases);
        (self.had_network || self.uncontained.is_some())
            && findings.any(|it| it.cause == Cause::PORT_IN_USE)
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.has_started && self.ending == Ending::Exited(0)
    }

    fn read_facts(&mut self, mut facts: IndexMap<String, String>) {
        let mut take = |name: &str| facts.shift_remove(name);
        let (system, glibc) = (take("machine_os"), take("machine_glibc"));
        self.uncontained = take("uncontained").map(|_| MachineSystem {
            name: system.unwrap_or("this machine's".to_owned()),
            glibc: glibc.and_then(|said| said.strip_prefix("glibc ")?.parse().ok()),
        });
        self.gpu_fault = take("gpu_fault").and_then(|fault| GpuFault::parse(&fault));
        self.is_gpu_crowded = take("gpu_crowded").is_some();
        self.gpu = (|| {
            Some(Gpu {
                name: take("gpu")?,
                capability: take("capability")?.parse().ok()?,
                count: take("count")?.parse().ok()?,
                driver: take("driver"),
                driver_cuda: take("driver_cuda")?,
            })
        })();
        self.versions = facts;
    }
}

impl GpuFault {
    /// From the name of the call that failed and the driver's code.
    fn parse(fault: &str) -> Option<Self> {
        const OUT_OF_MEMORY: i32 = 2;
        const NO_DEVICE: i32 = 100;
        let (name, code) = fault.split_once(' ')?;
        Some(match (name, code.parse().ok()?) {
            ("dlopen", _) => Self::NoDriver,
            (_, NO_DEVICE) => Self::NoDevice,
            ("cuInit", code) => Self::NotStarted { code },
            (_, OUT_OF_MEMORY) => Self::OutOfMemory,
            (name, code) => Self::Call { name: name.to_owned(), code },
        })
    }
}
