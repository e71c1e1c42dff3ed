//! Why a cell stopped short, and what that makes its status.

use anyhow::Result;

use crate::{
    base::process,
    cell::log::{Log, MAX_STAGE_BYTES},
    engine::Ending,
    explain,
    model::results::{CellResult, Stage, Status},
};

pub const OUT_OF_MEMORY: &str = "build-out-of-memory";
const DISK_FULL: &str = "disk-full";
/// How a shell reports a command that got SIGKILL.
const KILLED: i32 = 137;

#[derive(Debug, Default)]
pub struct Stop {
    pub status: Status,
    pub stage: Option<Stage>,
    pub cause: Option<String>,
    pub reason: Option<String>,
    pub line: Option<String>,
    pub advice: Option<String>,
    /// The file is at fault, so running again will not help.
    pub is_bad_input: bool,
}

impl Stop {
    pub fn new(status: Status, stage: Stage, reason: impl Into<String>) -> Self {
        let stage = matches!(status, Status::Failed | Status::Error).then_some(stage);
        Self { status, stage, reason: Some(reason.into()), ..Self::default() }
    }

    pub fn because(self, cause: &str) -> Self {
        Self {
            cause: Some(cause.to_owned()),
            advice: explain::advice(cause).map(str::to_owned),
            ..self
        }
    }

    pub fn interrupted() -> Self {
        Self::new(Status::NotRun, Stage::Provision, "the run was interrupted")
    }

    /// What a task's ending means. Nothing, if it succeeded.
    pub async fn after(
        ending: Ending,
        stage: Stage,
        command: &str,
        log: &Log,
    ) -> Result<Option<Self>> {
        let failed = |reason: String| Self::new(Status::Failed, stage, reason);
        let code = match ending {
            Ending::Cancelled => return Ok(Some(Self::interrupted())),
            Ending::TimedOut if log.has_started() => {
                return Ok(Some(failed(format!(
                    "`{command}` ran past its time limit, which `timeout` sets"
                ))));
            }
            Ending::Flooded => {
                return Ok(Some(failed(format!(
                    "`{command}` printed more than {} GiB, and was stopped",
                    MAX_STAGE_BYTES >> 30
                ))));
            }
            Ending::OutOfMemory => {
                return Ok(Some(
                    Self::new(
                        Status::Error,
                        stage,
                        format!("`{command}` was killed for lack of memory"),
                    )
                    .because(OUT_OF_MEMORY),
                ));
            }
            Ending::Exited(code) if log.has_started() => code,
            Ending::Exited(_) | Ending::TimedOut => {
                let said = process::last_lines(
                    log.tail()?
                        .0
                        .rsplit("\n--- ")
                        .next()
                        .and_then(|stage| stage.split_once('\n'))
                        .unwrap_or_default()
                        .1
                        .as_bytes(),
                );
                anyhow::bail!(
                    "the engine did not start the cell: {said}. `matrix doctor` checks it"
                );
            }
        };
        if code == 0 {
            return Ok(None);
        }
        let mut stop = failed(format!("`{command}` exited with {code}"));
        match log.explain().await? {
            Some(finding) => {
                stop = Self {
                    cause: Some(finding.cause),
                    line: Some(finding.line),
                    advice: Some(finding.advice),
                    ..stop
                }
            }
            // Nothing in a cell sends this signal but the kernel, when memory runs out.
            None if code == KILLED => {
                stop = failed(format!("`{command}` was killed")).because(OUT_OF_MEMORY)
            }
            None => {}
        }
        // Before the tests there is meant to be no GPU, so missing one is the command's own fault.
        let is_machine = |cause: &str| {
            explain::is_machine_fault(cause)
                && (stage == Stage::Test || [OUT_OF_MEMORY, DISK_FULL].contains(&cause))
        };
        if stop.cause.as_deref().is_some_and(is_machine) {
            stop.status = Status::Error;
        }
        Ok(Some(stop))
    }

    /// For a command that had the network: a download that fails says nothing about the cell.
    pub fn unless_offline(self, log: &Log) -> Self {
        const SIGNS: [&str; 7] = [
            "Could not resolve host",
            "Couldn't resolve host",
            "Temporary failure in name resolution",
            "Failed to connect to",
            "Couldn't connect to server",
            "Failed to establish a new connection",
            "spurious network error",
        ];
        const LAST_LINES: usize = 20;
        let (tail, _) = log.tail().unwrap_or_default();
        let line = tail
            .lines()
            .rev()
            .take(LAST_LINES)
            .take_while(|line| !line.starts_with("[matrix] "))
            .find(|line| SIGNS.iter().any(|sign| line.contains(sign)));
        match line.filter(|_| self.status == Status::Failed && self.cause.is_none()) {
            Some(line) => Self {
                status: Status::Error,
                reason: self
                    .reason
                    .map(|reason| format!("{reason}, as it could not reach a server")),
                line: Some(line.trim().to_owned()),
                advice: Some(
                    "Check the network and the proxy settings, then run it again with --failed."
                        .to_owned(),
                ),
                ..self
            },
            None => self,
        }
    }

    pub fn write_to(self, result: &mut CellResult) {
        (result.status, result.stage, result.cause) = (self.status, self.stage, self.cause);
        (result.reason, result.line, result.advice) = (self.reason, self.line, self.advice);
    }
}

/// Whatever goes wrong in `matrix` itself says nothing about the cell.
impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        let reason =
            String::from_utf8_lossy(&crate::base::text::redact(format!("{error:#}").as_bytes()))
                .into_owned();
        let is_full = ["No space left", "quota", "or set MATRIX_CACHE_DIR to a larger disk"]
            .iter()
            .any(|sign| reason.contains(sign));
        let stop = Self {
            status: Status::Error,
            reason: Some(reason),
            is_bad_input: crate::base::exit::is_bad_input(&error),
            ..Self::default()
        };
        if is_full { stop.because(DISK_FULL) } else { stop }
    }
}
