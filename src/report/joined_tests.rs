//! Joins the results of one cell whose tests were spread over several runs.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::model::{
    results::{CellResult, Status, fails},
    tests::{self, Coverage, TestResult},
};

/// `best` is that of `runs` which tells most. Each test keeps its own most telling result.
pub(super) fn join(best: &CellResult, runs: &[&CellResult]) -> CellResult {
    let mut chosen: IndexMap<_, (TestResult, &CellResult)> = IndexMap::new();
    for run in [best].into_iter().chain(runs.iter().copied()) {
        for test in run.tests.iter().cloned().chain(never_reached(run, best)) {
            if chosen.get(&test.name).is_none_or(|(known, _)| worth(&test) > worth(known)) {
                chosen.insert(test.name.clone(), (test, run));
            }
        }
    }
    let givers = chosen.values().map(|(_, run)| *run).unique_by(|run| *run as *const _);
    let givers = givers.collect_vec();
    if best.tests.is_empty() || givers.iter().all(|run| std::ptr::eq(*run, best)) {
        return best.clone();
    }
    let open = chosen.values().filter(|(test, _)| test.status != Status::Passed);
    let gravest = open.min_by_key(|(test, _)| test.status != Status::Error);
    let lead = gravest.filter(|_| !fails(best.status)).map_or(best, |(_, run)| run);

    let left_out = best.tests_left_out.iter().filter(|name| !chosen.contains_key(name.as_str()));
    let tests_left_out = left_out.cloned().collect_vec();
    let all = chosen.len() + tests_left_out.len();
    let notes_of = |run: &&CellResult| {
        let names = run.tests.iter().map(|test| test.name.as_str()).collect_vec();
        let outdated = tests::picked_note(&names, all);
        run.notes.iter().filter(|note| Some(*note) != outdated.as_ref()).cloned().collect_vec()
    };
    let picked = tests::picked_note(&chosen.keys().map(String::as_str).collect_vec(), all);
    CellResult {
        notes: [lead].iter().chain(&givers).flat_map(notes_of).unique().chain(picked).collect(),
        kernels: givers.iter().filter_map(|run| run.kernels.clone()).reduce(together),
        tests: chosen.values().map(|(test, _)| test.clone()).collect(),
        tests_left_out,
        ..lead.clone()
    }
}

/// The tests that `run` was meant to have, if it stopped before them. `other` knows their names.
fn never_reached(run: &CellResult, other: &CellResult) -> impl Iterator<Item = TestResult> {
    let has_stopped = run.tests.is_empty()
        && (run.status == Status::Error
            || run.status == Status::NotRun && !run.tests_left_out.is_empty());
    let names = other.tests_left_out.iter();
    let meant = names.filter(move |name| has_stopped && !run.tests_left_out.contains(name));
    meant.map(|name| TestResult {
        name: name.clone(),
        status: run.status,
        reason: run.reason.clone(),
        ..TestResult::default()
    })
}

/// Whether `passed` shows that what `failed` failed in can also pass.
pub(super) fn contradicts(passed: &CellResult, failed: &CellResult) -> bool {
    let mut failures = failed.tests.iter().filter(|test| test.status == Status::Failed).peekable();
    let passes = |test: &TestResult| {
        passed.tests.iter().any(|it| it.name == test.name && it.status == Status::Passed)
    };
    match failures.peek() {
        Some(_) => failures.any(passes),
        None => passed.status == Status::Passed,
    }
}

fn worth(test: &TestResult) -> Option<usize> {
    let order = [Status::Error, Status::Built, Status::Passed, Status::Failed];
    order.iter().position(|status| *status == test.status)
}

/// Where the names of the rest are cut short, the larger count is all that is sure.
fn together(one: Coverage, other: Coverage) -> Coverage {
    let is_whole = |it: &Coverage| it.launched + it.not_launched.len() == it.built;
    if !(is_whole(&one) && is_whole(&other) && one.built == other.built) {
        return std::cmp::max_by_key(one, other, |it| it.launched);
    }
    let rest = one.not_launched.into_iter().filter(|name| other.not_launched.contains(name));
    let not_launched = rest.collect_vec();
    Coverage { launched: one.built - not_launched.len(), built: one.built, not_launched }
}
