//! A cell whose tests ran apart, as `--test` lets them.

use cuda_matrix::internals::{History, Results, Stage, Status, merge};
use jiff::SignedDuration;
use serde_json::json;

use crate::{
    assert_holds,
    sweeps::{fail, gpu, stop, sweep},
    text,
};

/// A letter for each of the tests a, b and c: passed, failed, not run, never reached for an
/// error, or left out.
fn run(hour: i64, outcomes: &str) -> Results {
    let mut results = sweep(&[("gcc", "11")], |cell| {
        cell.gpu = Some(gpu("H100"));
        for (name, outcome) in ["a", "b", "c"].into_iter().zip(outcomes.chars()) {
            let status = match outcome {
                'p' => "passed",
                'f' => "failed",
                'n' => "not-run",
                'e' => continue,
                _ => {
                    cell.tests_left_out.push(name.into());
                    continue;
                }
            };
            cell.tests
                .push(serde_json::from_value(json!({"name": name, "status": status})).unwrap());
        }
        if outcomes.contains('f') {
            fail(cell, Stage::Test);
        } else if outcomes.contains('e') {
            (cell.status, cell.stage) = (Status::Error, Some(Stage::Provision));
        } else if outcomes.contains('n') {
            stop(cell, Status::Built, "it needs 2 GPUs");
        }
    });
    results.started += SignedDuration::from_hours(hour);
    results
}

fn merged(runs: &[&str]) -> Results {
    merge((0..).zip(runs).map(|(hour, it)| (format!("{hour}"), run(hour, it))).collect()).unwrap()
}

#[test]
fn a_merge_keeps_each_tests_best_answer_in_any_order() {
    for (one, other, status, answered, is_flaky) in [
        ("p--", "-pp", Status::Passed, 3, false),
        ("p--", "-p-", Status::Passed, 2, false),
        ("pp-", "--n", Status::Built, 3, false),
        ("p--", "-e-", Status::Error, 2, false),
        ("pp-", "-e-", Status::Passed, 2, false),
        ("ppn", "--p", Status::Passed, 3, false),
        ("p--", "-fp", Status::Failed, 3, false),
        ("pp-", "-fn", Status::Failed, 3, true),
    ] {
        for runs in [[one, other], [other, one]] {
            let cell = &merged(&runs).cells[0];
            let found = (cell.status, cell.tests.len(), cell.tests_left_out.len());
            assert_eq!(found, (status, answered, 3 - answered), "{runs:?}");
            assert_eq!(
                cell.notes.iter().any(|it| it.contains("another run")),
                is_flaky,
                "{runs:?}"
            );
        }
    }
}

/// The report of the last of `runs`.
fn after(runs: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let history = History::new(folder.path());
    let runs: Vec<_> = (0..).zip(runs).map(|(hour, it)| run(hour, it)).collect();
    runs.iter().for_each(|run| history.record(run).unwrap());
    let last = runs.last().unwrap();
    text(last, history.baseline_for(last).unwrap().as_ref())
}

#[test]
fn a_test_is_compared_with_the_last_run_that_had_it() {
    assert_holds(&after(&["pfp", "p--", "pfp"]), &["Nothing broke"]);
    assert_holds(&after(&["pfp", "f--", "ffp"]), &["Nothing broke"]);
    assert_holds(&after(&["ppp", "f--", "ffp"]), &["broke  1 cell", "test: b\n"]);
    assert_holds(&after(&["pfp", "p--", "ppp"]), &["fixed  1 cell"]);
    assert_holds(&after(&["pfp", "-p-", "pfp"]), &["broke  1 cell (passed → failed)", "test: b\n"]);
    assert_holds(&after(&["pfp", "-p-"]), &["fixed  1 cell"]);
    assert_holds(&after(&["pfp", "p--"]), &["Nothing broke"]);
    assert_holds(&after(&["ppp", "p--", "-f-"]), &["broke  1 cell", "test: b\n"]);
    assert_holds(&after(&["pfp", "ffp"]), &["broke  1 cell (failed → failed)", "test: a\n"]);
}
