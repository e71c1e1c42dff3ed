//! The verdict of each test, and what they make of their cell together.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    after_mishap, error,
    evidence::{Evidence, Expectations, TestEvidence},
    excuses::excused,
    failed, gpu, interrupted, task, untested,
};
use crate::{
    base::text,
    engine::launch::Ending,
    inspect::demangled,
    model::{
        cause::Cause,
        outcome::Outcome,
        results::{Stage, Status},
        tests::{self, CaseCounts, CaseStatus, Coverage, TestResult, TestSpec},
    },
    pipeline::{cases::Cases, observation::Observation},
};

const MOST_NAMED_KERNELS: usize = 200;
/// How nextest, pytest and CTest end when they find no case to run.
const NO_CASES: [Ending; 3] = [Ending::Exited(4), Ending::Exited(5), Ending::Exited(8)];

pub(crate) fn outcome(evidence: &Evidence, expectations: &Expectations) -> Outcome {
    if evidence.tests.is_empty() {
        return untested(match expectations.tests {
            0 => "there is no `test` command",
            _ => "it has no test of that name",
        });
    }
    let runs = || evidence.tests.iter().flat_map(|test| &test.runs);
    // A test such as `cargo test` compiles kernels of its own.
    let compiled = runs().flat_map(|run| &run.compiled.kernel_names);
    let built: BTreeSet<_> = evidence.code.kernels.iter().chain(compiled).collect();
    let verdicts = evidence.tests.iter().map(|test| one_test(test, evidence)).collect_vec();
    let worst = [Status::Failed, Status::Error, Status::NotRun, Status::Built]
        .iter()
        .find_map(|status| verdicts.iter().find(|verdict| verdict.status == *status));
    let kernels = coverage(runs(), &built).map(|(coverage, rest)| Coverage {
        not_launched: rest.iter().take(MOST_NAMED_KERNELS).map(|name| demangled(name)).collect(),
        ..coverage
    });
    let together = || all_together(evidence, expectations, kernels.as_ref());
    let outcome = worst.cloned().unwrap_or_else(together);
    let tests = evidence.tests.iter().zip(verdicts).map(|(test, it)| result(test, it, &built));
    Outcome { tests: tests.collect(), kernels, notes: notes(evidence, expectations), ..outcome }
}

/// For a cell all of whose tests passed.
fn all_together(
    evidence: &Evidence,
    expectations: &Expectations,
    kernels: Option<&Coverage>,
) -> Outcome {
    let on_gpus = evidence.tests.iter().filter(|test| test.spec.uses_gpus()).collect_vec();
    if on_gpus.is_empty() {
        return untested("only tests for the CPU ran");
    }
    let lacks_own = kernels.is_some_and(|kernels| kernels.launched == 0)
        && !evidence.code.compiles_at_run_time
        && !on_gpus.iter().any(|test| test.spec.is_trusted);
    let what = "the tests launched kernels, and none that this build compiled";
    match on_gpus.iter().flat_map(|test| &test.runs).find_map(blind_spot) {
        _ if !lacks_own => passed(),
        Some(doubt) => unproven(format!("{what} was seen. {doubt}")),
        None if evidence.tests.len() < expectations.tests => untested(what),
        None => failed(Stage::Test, what).because(Cause::GPU_UNUSED),
    }
}

fn one_test(test: &TestEvidence, evidence: &Evidence) -> Outcome {
    if let Some(obstacle) = gpu::obstacle(&test.spec, evidence) {
        return obstacle;
    }
    let stops = test.runs.iter().filter_map(|run| one_run(&test.spec, run, evidence));
    let stops = stops.chain(test.mishap.as_ref().map(after_mishap));
    match stops.min_by_key(|stop| stop.status != Status::Failed) {
        Some(stop) if evidence.was_interrupted && stop.status == Status::Error => interrupted(),
        Some(stop) => stop,
        None if test.runs.len() < test.spec.sanitize.len().max(1) => interrupted(),
        None => passed(),
    }
}

/// Nothing, if it passed.
fn one_run(test: &TestSpec, run: &Observation, evidence: &Evidence) -> Option<Outcome> {
    let name = &test.name;
    if let Some(stop) = sanitizer_stop(name, run) {
        return Some(stop);
    }
    let counts = run.cases.as_ref().map(|cases| cases.as_ref().map(count));
    let found_no_case = matches!(counts, Some(Ok(CaseCounts { passed: 0, failed: 0, .. })))
        && NO_CASES.contains(&run.ending)
        && run.finding.is_none();
    if let Some(stop) = task::stop_of(run, name).filter(|_| !found_no_case) {
        return Some(excused(&stop, run, evidence).unwrap_or_else(|| with_case(stop, run)));
    }
    let failed = |what: String| failed(Stage::Test, format!("`{name}` {what}"));
    match counts {
        Some(Err(why)) => return Some(failed(format!("has no results: {why}"))),
        Some(Ok(CaseCounts { failed: 1.., .. })) => {
            let stop = task::with_error(failed("exited with 0".to_owned()), run);
            return Some(excused(&stop, run, evidence).unwrap_or_else(|| with_case(stop, run)));
        }
        Some(Ok(CaseCounts { passed: 0, skipped, .. })) => {
            let what = format!("ran no case, and skipped {skipped}");
            return Some(failed(what).because(Cause::TESTS_SKIPPED));
        }
        _ => {}
    }
    let has_launched = run.launches.as_ref().is_some_and(|launches| launches.count > 0);
    if test.uses_gpus() && !test.is_trusted && !has_launched {
        return Some(match blind_spot(run) {
            Some(doubt) => unproven(format!("`{name}` succeeded, and no launch was seen. {doubt}")),
            None => {
                failed("succeeded without launching a kernel".into()).because(Cause::GPU_UNUSED)
            }
        });
    }
    let (tool, found) = run.sanitized.as_ref().filter(|(_, found)| found.findings.is_none())?;
    let silent =
        unproven(format!("{tool} printed no summary, so it may not have checked `{name}`"));
    Some(Outcome { line: found.first.clone(), advice: None, ..silent })
}

/// Why a launch may have gone uncounted, if one may.
fn blind_spot(run: &Observation) -> Option<&'static str> {
    match &run.launches {
        None => Some("The launch counter was not in place"),
        Some(launches) if launches.was_bypassed => {
            Some("A process loaded the driver by its path, past the launch counter")
        }
        Some(launches) if launches.has_conditional => {
            Some("It launched a graph with a conditional node, whose kernels cannot be seen")
        }
        _ => run.uncontained.as_ref().map(|_| "Without a container, a process can run uncounted"),
    }
}

fn sanitizer_stop(name: &str, run: &Observation) -> Option<Outcome> {
    let ran = run.has_started && matches!(run.ending, Ending::Exited(_));
    let (tool, found) = run.sanitized.as_ref().filter(|_| ran)?;
    let stop = match (found.findings, found.culprit()) {
        (Some(0) | None, _) if found.has_run => return None,
        (Some(count @ 1..), Some(culprit)) => {
            let faults = text::counted(count as usize, "fault");
            let reason = format!("{tool} found {faults} in `{name}`, the first in {culprit}");
            failed(Stage::Test, reason).because(Cause::SANITIZER)
        }
        // It counts its own troubles, such as a GPU that it does not know, among the errors.
        _ => error(Stage::Test, format!("{tool} could not check `{name}`")),
    };
    Some(Outcome { line: found.first.clone(), ..stop })
}

/// Names the cases that failed.
fn with_case(stop: Outcome, run: &Observation) -> Outcome {
    let cases = run.cases.iter().flatten().flatten();
    let names =
        cases.filter(|(_, it)| **it == CaseStatus::Failed).map(|(name, _)| name).collect_vec();
    let which = match names.as_slice() {
        [] => return stop,
        [only] => format!("{only} failed"),
        [first, rest @ ..] => format!("{first} and {} more failed", rest.len()),
    };
    Outcome { reason: stop.reason.map(|reason| format!("{reason}, and {which}")), ..stop }
}

fn count(cases: &Cases) -> CaseCounts {
    let count = |status| cases.values().filter(|case| **case == status).count();
    CaseCounts {
        passed: count(CaseStatus::Passed),
        failed: count(CaseStatus::Failed),
        skipped: count(CaseStatus::Skipped),
    }
}

/// With the kernels that were not launched. Nothing, where names cannot be told.
fn coverage<'a, 'b>(
    runs: impl Iterator<Item = &'b Observation>,
    built: &BTreeSet<&'a String>,
) -> Option<(Coverage, Vec<&'a String>)> {
    let counted = runs.filter_map(|run| run.launches.as_ref()).collect_vec();
    if built.is_empty() || counted.is_empty() || counted.iter().any(|it| it.has_unnamed) {
        return None;
    }
    let is_left = |name: &&String| !counted.iter().any(|it| it.kernels.contains(*name));
    let rest = built.iter().copied().filter(is_left).collect_vec();
    let (launched, built) = (built.len() - rest.len(), built.len());
    Some((Coverage { launched, built, not_launched: Vec::new() }, rest))
}

fn result(test: &TestEvidence, verdict: Outcome, built: &BTreeSet<&String>) -> TestResult {
    let mut cases = Cases::new();
    for (name, status) in test.runs.iter().flat_map(|run| run.cases.iter().flatten().flatten()) {
        cases
            .entry(name.clone())
            .and_modify(|known| *known = *status.max(known))
            .or_insert(*status);
    }
    // A failure that is not the project's is no evidence against a case.
    if verdict.status != Status::Failed {
        let failed = cases.values_mut().filter(|status| **status == CaseStatus::Failed);
        failed.for_each(|status| *status = CaseStatus::Skipped);
    }
    let counts = test.runs.iter().filter_map(|run| Some(run.launches.as_ref()?.count));
    let has_cases = test.runs.iter().any(|run| matches!(run.cases, Some(Ok(_))));
    let is_left_out = test.runs.is_empty() && verdict.status == Status::Built;
    TestResult {
        name: test.spec.name.clone(),
        status: if is_left_out { Status::NotRun } else { verdict.status },
        cause: verdict.cause,
        reason: verdict.reason,
        launches: counts.reduce(u64::saturating_add),
        kernels: coverage(test.runs.iter(), built).map(|(coverage, _)| coverage),
        cases: has_cases.then(|| count(&cases)),
        case_results: cases,
        seconds: test.seconds,
        log: test.log.clone(),
    }
}

fn notes(evidence: &Evidence, expectations: &Expectations) -> Vec<String> {
    let names = |is_meant: fn(&TestEvidence) -> bool| {
        let meant = evidence.tests.iter().filter(|test| is_meant(test));
        Some(meant.map(|test| format!("`{}`", test.spec.name)).join(", "))
            .filter(|it| !it.is_empty())
    };
    let mut tasks = evidence.probes.iter().chain(evidence.tests.iter().flat_map(|test| &test.runs));
    let system = tasks.find_map(|task| task.uncontained.as_ref()).map(|system| {
        format!("tested with --engine host, so the OS was not the cell's: it was {}", system.name)
    });
    let trusted =
        names(|test| test.spec.is_trusted && test.spec.uses_gpus() && !test.runs.is_empty()).map(
            |names| format!("`gpu_proof` is off, so it is taken on trust that {names} used a GPU"),
        );
    let picked = evidence.tests.iter().map(|test| test.spec.name.as_str()).collect_vec();
    let picked = tests::picked_note(&picked, expectations.tests);
    let alone = names(|test| test.was_run_alone).map(|names| {
        format!("a port was in use, so {names} ran again with no other test beside it")
    });
    itertools::chain!(system, trusted, alone, picked).collect()
}

fn passed() -> Outcome {
    Outcome { status: Status::Passed, ..Outcome::default() }
}

fn unproven(reason: String) -> Outcome {
    let built = Outcome { status: Status::Built, reason: Some(reason), ..Outcome::default() };
    built.because(Cause::GPU_UNPROVEN)
}
