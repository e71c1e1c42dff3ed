use cuda_matrix::internals::{History, Results, Stage, Status, regressions};
use jiff::SignedDuration;
use tempfile::TempDir;

use crate::{
    assert_holds,
    sweeps::{self, fail, stop, sweep},
    text,
};

/// A run at its own commit. Each letter is a cell: passed, built, failed at build, failed at test,
/// error, or absent.
fn run(hour: i64, outcomes: &str) -> Results {
    let mut results = sweep(&[("gcc", "0 1 2 3")], |_| {});
    results.started += SignedDuration::from_hours(hour);
    results.source.commit = Some(format!("c{hour}"));
    let mut outcomes = outcomes.chars();
    results.cells.retain_mut(|cell| {
        match outcomes.next() {
            Some('p') => {}
            Some('b') => stop(cell, Status::Built, "no GPU"),
            Some('f') => fail(cell, Stage::Build),
            Some('t') => fail(cell, Stage::Test),
            Some('e') => stop(cell, Status::Error, "disk full"),
            _ => return false,
        }
        true
    });
    results
}

fn history_of(runs: &[&Results]) -> (History, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let history = History::new(folder.path());
    runs.iter().for_each(|run| history.record(run).unwrap());
    (history, folder)
}

fn compared(history: &History, results: &Results) -> String {
    text(results, history.baseline_for(results).unwrap().as_ref())
}

#[test]
fn says_what_broke_was_fixed_and_is_new() {
    let (old, new) = (run(0, "pff"), run(1, "fpff"));
    let lines = [
        "broke  1 cell (passed → failed): gcc0",
        "fixed  1 cell (failed → passed): gcc1",
        "new    1 cell (failed): gcc3",
    ];
    assert_holds(&text(&new, Some(&old)), &lines);
    assert_eq!(regressions(&new, Some(&old)), ["gcc0", "gcc3"]);
    assert_eq!(regressions(&new, None), ["gcc0", "gcc2", "gcc3"]);
}

#[test]
fn names_the_packages_that_changed_in_that_cell_alone() {
    let (old, mut new) = (run(0, "pp"), run(1, "ff"));
    new.source = old.source.clone();
    let files =
        ["gcc-0.1-h2_0.conda", "libc6-dev_2.36-9_amd64.deb"].map(|file| (file.into(), "bb".into()));
    new.pins.insert("gcc 0".into(), files.into());
    let (history, _folder) = history_of(&[&old, &new]);
    for report in [text(&new, Some(&old)), compared(&history, &new)] {
        let changed =
            "gcc0\n         changed: gcc 0.0-h1_0 → 0.1-h2_0; libc6-dev 2.36-9_amd64 added\n";
        assert_holds(&report, &[changed, "gcc1\n         changed: nothing"]);
    }
}

#[test]
fn each_cell_is_compared_with_its_own_last_verdict() {
    let last = run(3, "ffff");
    let (history, _folder) = history_of(&[&run(0, "pppf"), &run(1, "-p"), &run(2, "--ee"), &last]);
    assert_holds(
        &compared(&history, &last),
        &["gcc0, gcc2\n         changed: commit c0 → c3", "gcc1\n         changed: commit c1 → c3"],
    );
    assert_eq!(
        regressions(&last, history.baseline_for(&last).unwrap().as_ref()),
        ["gcc0", "gcc1", "gcc2"]
    );
}

#[test]
fn a_build_neither_fixes_nor_forgets_a_failed_test() {
    let (history, _folder) = history_of(&[&run(0, "tt")]);
    assert_holds(&compared(&history, &run(1, "bb")), &["Nothing broke or was fixed"]);
    (1..9).for_each(|hour| history.record(&run(hour, "bb")).unwrap());
    let report = compared(&history, &run(9, "tp"));
    assert_holds(&report, &["fixed  1 cell (failed → passed): gcc1"]);
    assert!(!report.contains("broke"), "{report}");
}

#[test]
fn recording_a_run_again_replaces_it() {
    let (history, folder) = history_of(&[]);
    assert_eq!(history.latest().unwrap(), None);
    for outcomes in ["e", "pe", "pf"] {
        history.record(&run(0, outcomes)).unwrap();
        assert_eq!(history.latest().unwrap(), Some(run(0, outcomes)));
    }
    assert_eq!(fs_err::read_dir(folder.path().join("runs")).unwrap().count(), 1);
    assert_eq!(history.baseline_for(&run(0, "pf")).unwrap(), None);
}

#[test]
fn old_runs_go_but_their_verdicts_stay_for_90_days() {
    let (history, folder) = history_of(&[&run(0, "pp")]);
    (1..40).for_each(|hour| history.record(&run(hour, "p")).unwrap());
    let runs = || fs_err::read_dir(folder.path().join("runs")).unwrap().count();
    assert_eq!(runs(), History::LIMIT + 1, "the first still has the second cell's verdict");
    assert_holds(&compared(&history, &run(40, "pf")), &["broke  1 cell"]);
    history.record(&run(91 * 24, "p")).unwrap();
    assert_eq!(runs(), History::LIMIT);
    assert_holds(&compared(&history, &run(92 * 24, "pf")), &["new    1 cell"]);
}

#[test]
fn damaged_files_cost_no_more_than_they_held() {
    let (history, folder) = history_of(&[&run(0, "p")]);
    for file in ["verdicts.json", "runs/20200101T000000Z.json"] {
        fs_err::write(folder.path().join(file), "{").unwrap();
    }
    assert_holds(&compared(&history, &run(1, "f")), &["broke  1 cell"]);
    history.record(&run(1, "f")).unwrap();
    fs_err::remove_dir_all(folder.path().join("runs")).unwrap();
    assert_eq!(history.baseline_for(&run(2, "f")).unwrap(), None);
}

#[test]
fn runs_at_once_lose_nothing() {
    let (history, _folder) = history_of(&[]);
    std::thread::scope(|scope| {
        for (hour, outcomes) in (0..).zip(["p", "-p", "--p", "---p"]) {
            let history = &history;
            scope.spawn(move || {
                for _ in 0..10 {
                    history.record(&run(hour, outcomes)).unwrap();
                    assert_eq!(history.latest().unwrap().unwrap().cells.len(), 1);
                }
            });
        }
    });
    assert_holds(
        &compared(&history, &run(9, "ffff")),
        &["c0 → c9", "c1 → c9", "c2 → c9", "c3 → c9"],
    );
}

#[test]
fn many_changes_are_summed_up() {
    let results = sweeps::large();
    assert_holds(
        &text(&results, Some(&sweeps::day_before(&results))),
        &["broke  750 cells", "and 747 more"],
    );
}
