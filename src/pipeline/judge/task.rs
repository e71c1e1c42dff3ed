//! What the ending of one task means.

use super::{error, failed, interrupted};
use crate::{
    base::process,
    engine::launch::{Ending, MOST_OUTPUT},
    explain::{self, Finding},
    model::{cause::Cause, outcome::Outcome, results::Stage},
    pipeline::observation::Observation,
    spec::script::Task,
};

/// How a shell reports a command that got SIGKILL.
const KILLED: i32 = 137;
const UNREACHABLE: [&str; 7] = [
    "Could not resolve host",
    "Couldn't resolve host",
    "Temporary failure in name resolution",
    "Failed to connect to",
    "Couldn't connect to server",
    "Failed to establish a new connection",
    "spurious network error",
];

/// Nothing, if it succeeded.
pub(crate) fn stop(seen: &Observation) -> Option<Outcome> {
    stop_of(seen, seen.task.title())
}

/// The same, for a task that the user knows as `name`.
pub(crate) fn stop_of(seen: &Observation, name: &str) -> Option<Outcome> {
    let stage = match seen.task {
        Task::Check => Stage::Check,
        Task::ProbeGpu | Task::Test => Stage::Test,
        _ => Stage::Build,
    };
    let failed = |what: &str| failed(stage, format!("`{name}` {what}"));
    Some(match seen.ending {
        Ending::Exited(0) if seen.has_started => return None,
        Ending::Exited(code) if seen.has_started => after_exit(seen, code, stage, name),
        Ending::Cancelled => interrupted(),
        Ending::TimedOut if seen.has_started => {
            failed("ran past its time limit, which `timeout` sets")
        }
        Ending::Flooded => {
            failed(&format!("printed more than {} GiB, and was stopped", MOST_OUTPUT >> 30))
        }
        Ending::OutOfMemory => error(stage, format!("`{name}` was killed for lack of memory"))
            .because(Cause::BUILD_OUT_OF_MEMORY),
        _ => {
            let what = if seen.has_started {
                "ended while the cell ran"
            } else {
                "did not start the cell"
            };
            let said = process::last_lines(seen.last_lines.join("\n").as_bytes());
            let stop =
                error(stage, format!("the engine {what}: {said}. `matrix doctor` checks it"));
            let is_full = seen.finding.as_ref().is_some_and(|it| it.cause == Cause::DISK_FULL);
            if is_full { stop.because(Cause::DISK_FULL) } else { stop }
        }
    })
}

fn after_exit(seen: &Observation, code: i32, stage: Stage, name: &str) -> Outcome {
    let exited = format!("`{name}` exited with {code}");
    let downloads = seen.had_network && stage == Stage::Build;
    let is_unreachable = |line: &&String| UNREACHABLE.iter().any(|sign| line.contains(sign));
    match (&seen.finding, seen.last_lines.iter().rfind(is_unreachable)) {
        (Some(Finding { cause, line, advice, .. }), _) => {
            // Before the tests there is meant to be no GPU, so missing one is the command's own
            // fault.
            let is_machines = explain::is_machine_fault(cause)
                && (stage == Stage::Test
                    || [Cause::BUILD_OUT_OF_MEMORY, Cause::DISK_FULL].contains(cause));
            Outcome {
                cause: Some(cause.clone()),
                line: Some(line.clone()),
                advice: Some(advice.clone()),
                ..if is_machines { error(stage, exited) } else { failed(stage, exited) }
            }
        }
        // Nothing in a cell sends this signal but the kernel, when memory runs out.
        (None, _) if code == KILLED => {
            error(stage, format!("`{name}` was killed")).because(Cause::BUILD_OUT_OF_MEMORY)
        }
        (None, Some(line)) if downloads => Outcome {
            line: Some(line.trim().to_owned()),
            advice: Some(
                "Check the network and the proxy settings, then run it again with --failed.".into(),
            ),
            ..error(stage, format!("{exited}, as it could not reach a server"))
        },
        (None, _) => failed(stage, exited),
    }
}

/// Nothing, if the known-good program met a fault of the machine.
pub(crate) fn toolchain_works(seen: &Observation) -> Option<bool> {
    let is_machines = seen.finding.as_ref().is_some_and(|it| explain::is_machine_fault(&it.cause));
    match seen.ending {
        Ending::Exited(code) if seen.has_started && !is_machines => Some(code == 0),
        _ => None,
    }
}
