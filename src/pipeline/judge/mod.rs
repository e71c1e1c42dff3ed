//! The one place where a status is decided: a pure function of evidence and expectations.

mod evidence;
mod excuses;
mod gpu;
mod machine;
#[cfg(test)]
mod tables;
mod task;
mod test_stage;

use std::fmt;

pub(crate) use self::evidence::{
    EarlierTest, Evidence, Expectations, Flaw, Goal, Mishap, TestEvidence,
};
use crate::{
    explain,
    model::{
        cause::Cause,
        outcome::Outcome,
        results::{self, Stage, Status},
        tests::TestSpec,
    },
};

pub(crate) fn judge(evidence: &Evidence, expectations: &Expectations) -> Outcome {
    if let Some(rule) = &expectations.unsupported {
        return Outcome {
            status: Status::Unsupported,
            reason: Some(rule.clone()),
            ..Outcome::default()
        };
    }
    let mut outcome = as_it_is(evidence, expectations);
    // Ctrl-C also reaches downloads and daemons, whose failures then say nothing.
    if evidence.was_interrupted && !results::works(outcome.status) {
        outcome = Outcome { tests: outcome.tests, ..interrupted() };
    }
    against_expectation(outcome, expectations)
}

/// Whether the probes leave a test a chance of proving something.
pub(crate) fn may_run(test: &TestSpec, evidence: &Evidence) -> bool {
    gpu::obstacle(test, evidence).is_none()
}

/// Whether the tests all passed and yet launched none of the build's kernels, as far as was seen.
pub(crate) fn wants_search_for_bypass(evidence: &Evidence) -> bool {
    let all = Expectations { tests: evidence.tests.len(), ..Expectations::default() };
    let outcome = test_stage::outcome(evidence, &all);
    outcome.status == Status::Failed && outcome.tests.iter().all(|it| it.status == Status::Passed)
}

/// Whether the build failed in a way that may be the toolchain's fault.
pub(crate) fn wants_diagnosis(evidence: &Evidence) -> bool {
    evidence.steps.iter().find_map(task::stop).is_some_and(|stop| stop.status == Status::Failed)
}

fn as_it_is(evidence: &Evidence, expectations: &Expectations) -> Outcome {
    if let Some(stop) = evidence.steps.iter().find_map(task::stop) {
        // What the machine does to a known-good program, it may have done to the build.
        let for_any_program = evidence.diagnosis.iter().filter(|seen| !seen.succeeded());
        let ended = "even a tiny known-good program did not compile";
        let mut faults = for_any_program.filter_map(|it| machine::fault(it, Stage::Build, ended));
        let stop = faults.next().unwrap_or(stop);
        let toolchain_works = evidence.diagnosis.as_ref().and_then(task::toolchain_works);
        return Outcome { toolchain_works, ..stop };
    }
    if let Some(flaw) = &evidence.flaw {
        let stop = failed(Stage::Verify, &flaw.reason).because(flaw.cause.clone());
        let advice = flaw.advice.map(str::to_owned).or(stop.advice.clone());
        return Outcome { line: flaw.line.clone(), advice, ..stop };
    }
    let outcome = match evidence.is_built {
        false => Outcome::default(),
        true if expectations.goal == Goal::Test => test_stage::outcome(evidence, expectations),
        true => from_earlier_tests(&evidence.earlier_tests),
    };
    // A failure stays one, whatever goes wrong afterwards.
    match evidence.mishap.as_ref().filter(|_| outcome.status != Status::Failed) {
        Some(mishap) => Outcome { tests: outcome.tests, ..after_mishap(mishap) },
        None => outcome,
    }
}

fn from_earlier_tests(tests: &[EarlierTest]) -> Outcome {
    match tests.iter().find(|test| test.status != Status::Passed) {
        Some(test) => Outcome {
            status: test.status,
            cause: test.cause.clone(),
            ..failed(Stage::Test, format!("this build's tests last failed on {}", test.model))
        },
        None if tests.is_empty() => Outcome { status: Status::Built, ..Outcome::default() },
        None => Outcome { status: Status::Passed, ..Outcome::default() },
    }
}

fn against_expectation(mut outcome: Outcome, expectations: &Expectations) -> Outcome {
    let Some(reason) = &expectations.failure else { return outcome };
    let only_in_tests = expectations.fails_only_in_tests;
    let may_yet_fail =
        expectations.tests > 0 && (expectations.goal != Goal::Build || only_in_tests);
    let surprise =
        format!("it was expected to fail ({reason}), and it works. Remove its `expect_failure`");
    let tests_ran = outcome.tests.len();
    let surprise = |stage, works: Outcome| Outcome {
        tests: works.tests,
        kernels: works.kernels,
        notes: works.notes,
        ..failed(stage, &surprise)
    };
    match outcome.status {
        Status::Failed if only_in_tests && outcome.stage != Some(Stage::Test) => return outcome,
        Status::Failed => outcome.status = Status::ExpectedFailure,
        // The test that fails may be one that `--test` left out.
        Status::Passed if tests_ran == expectations.tests => {
            outcome = surprise(Stage::Test, outcome)
        }
        Status::Built if !may_yet_fail => outcome = surprise(Stage::Build, outcome),
        _ => {}
    }
    Outcome { expected: Some(reason.clone()), ..outcome }
}

/// Whatever goes wrong in `matrix` itself says nothing about the cell.
fn after_mishap(mishap: &Mishap) -> Outcome {
    let error =
        Outcome { is_bad_input: mishap.is_bad_input, ..error(mishap.stage, &mishap.reason) };
    if mishap.is_disk_full { error.because(Cause::DISK_FULL) } else { error }
}

fn failed(stage: Stage, reason: impl Into<String>) -> Outcome {
    Outcome {
        status: Status::Failed,
        stage: Some(stage),
        reason: Some(reason.into()),
        ..Outcome::default()
    }
}

fn error(stage: Stage, reason: impl Into<String>) -> Outcome {
    Outcome { status: Status::Error, ..failed(stage, reason) }
}

fn untested(why: impl fmt::Display) -> Outcome {
    Outcome {
        status: Status::Built,
        reason: Some(format!("not tested: {why}")),
        ..Outcome::default()
    }
}

fn interrupted() -> Outcome {
    Outcome { reason: Some("the run was interrupted".to_owned()), ..Outcome::default() }
}

impl Outcome {
    fn because(self, cause: Cause) -> Self {
        Self { advice: explain::advice(&cause).map(str::to_owned), cause: Some(cause), ..self }
    }
}
