//! The last verdicts of every cell in one small file, so that a comparison need not read every run.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    base::text::digest,
    model::{
        results::{
            CellResult, Gpu, Results, Revision, Stage, Status, VERSION, fails, was_tested, works,
        },
        tests::{CaseStatus, TestNames, TestResult},
    },
};

/// For each cell, of the tested and of the untested: this run's, the one before, and a concurrent
/// run's.
const VERDICTS_KEPT: usize = 3;
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(90 * 24);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// By id, newest first.
    cells: BTreeMap<String, Vec<Verdict>>,
    sources: BTreeMap<Timestamp, Revision>,
    /// By digest, since one name has had other pins in other runs.
    pins: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
struct Verdict {
    started: Timestamp,
    status: Status,
    stage: Option<Stage>,
    engine: Option<String>,
    gpu: Option<Gpu>,
    /// By test.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    failed_cases: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    source_key: Option<String>,
    /// Of the bytes that were built, and the tests.
    #[serde(default)]
    subject: String,
    /// Nothing, if no test ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    test_names: Option<TestNames>,
    /// Keys of [`Ledger::pins`].
    parts: Vec<String>,
}

/// Whether the verdict at `place` is a failure of tests that have not since run on this build.
fn is_unresolved(verdicts: &[Verdict], place: usize) -> bool {
    let (later, verdict) = (&verdicts[..place], &verdicts[place]);
    let same_build = later.iter().filter(|it| it.source_key == verdict.source_key);
    let reruns: Vec<_> = same_build.filter_map(|it| it.test_names.as_ref()).collect();
    let is_resolved = verdict.test_names.as_ref().is_none_or(|it| it.were_run_again(&reruns));
    let is_of_newest = verdict.source_key.is_some() && verdict.source_key == verdicts[0].source_key;
    verdict.was_tested() && fails(verdict.status) && is_of_newest && !is_resolved
}

/// A run that did not test a build takes nothing back that its tests showed.
fn standing(verdicts: &[Verdict]) -> &Verdict {
    let newest = &verdicts[0];
    let failure = (0..verdicts.len()).find(|place| is_unresolved(verdicts, *place));
    let is_same =
        |it: &&Verdict| (&it.source_key, &it.subject) == (&newest.source_key, &newest.subject);
    let tested = verdicts.iter().filter(is_same).find(|it| it.test_names.is_some());
    match newest.status {
        Status::Built | Status::Passed => failure
            .map(|place| &verdicts[place])
            .or(tested.filter(|it| it.status == Status::Passed)),
        _ => None,
    }
    .unwrap_or(newest)
}

fn failed_cases(cell: &CellResult) -> BTreeMap<String, Vec<String>> {
    let failed = |test: &TestResult| {
        let cases = test.case_results.iter().filter(|(_, it)| **it == CaseStatus::Failed);
        (test.name.clone(), cases.map(|(name, _)| name.clone()).collect::<Vec<_>>())
    };
    cell.tests.iter().map(failed).filter(|(_, cases)| !cases.is_empty()).collect()
}

/// The tests that stood as failed after `verdict`, and the names of those that had no answer yet.
fn tests_as_of(verdict: &Verdict, all: &[Verdict]) -> (Vec<TestResult>, Vec<String>) {
    let mut failed = verdict.failed_tests();
    let mut open = verdict.test_names.as_ref().map_or_default(|names| names.open.clone());
    for older in all.iter().filter(|it| it.started < verdict.started) {
        let Some(names) = &older.test_names else { continue };
        failed.extend(older.failed_tests().into_iter().filter(|test| open.contains(&test.name)));
        open.retain(|name| names.open.contains(name));
    }
    (failed, open)
}

impl Verdict {
    /// As far as the ledger keeps them.
    fn failed_tests(&self) -> Vec<TestResult> {
        let failed = self.test_names.iter().flat_map(|names| &names.failed);
        let test = |name: &String| {
            let cases = self.failed_cases.get(name).into_iter().flatten();
            TestResult {
                name: name.clone(),
                status: Status::Failed,
                case_results: cases.map(|case| (case.clone(), CaseStatus::Failed)).collect(),
                ..TestResult::default()
            }
        };
        failed.map(test).collect()
    }

    fn was_tested(&self) -> bool {
        was_tested(self.status, self.stage)
    }
}

impl Ledger {
    pub(crate) fn add(&mut self, results: &Results) {
        let started = results.started;
        let digests: HashMap<_, _> =
            results.pins.iter().map(|(part, files)| (part, digest(files))).collect();
        self.pins.extend(
            results.pins.iter().map(|(part, files)| (digests[part].clone(), files.clone())),
        );
        self.sources.insert(started, results.source.clone());
        for verdicts in self.cells.values_mut() {
            verdicts.retain(|old| {
                old.started != started && started.duration_since(old.started) < FORGOTTEN_AFTER
            });
        }
        for cell in results
            .cells
            .iter()
            .filter(|cell| !matches!(cell.status, Status::Error | Status::NotRun))
        {
            let verdicts = self.cells.entry(cell.id.clone()).or_default();
            verdicts.push(Verdict {
                started,
                status: cell.status,
                stage: cell.stage,
                engine: cell.engine.clone(),
                gpu: cell.gpu.clone(),
                failed_cases: failed_cases(cell),
                source_key: cell.source_key.clone(),
                subject: digest(&(&cell.content, &cell.test_key)),
                test_names: TestNames::of(cell),
                parts: cell.parts.iter().filter_map(|part| digests.get(part).cloned()).collect(),
            });
            verdicts.sort_by_key(|verdict| Reverse(verdict.started));
            // Whatever came since an open failure may have resolved some of its tests.
            let open = (0..verdicts.len()).rfind(|place| is_unresolved(verdicts, *place));
            let (mut counts, mut places) = ([0, 0], 0..);
            verdicts.retain(|verdict| {
                let count = &mut counts[usize::from(verdict.was_tested())];
                *count += 1;
                places.next() <= open && verdict.was_tested() || *count <= VERDICTS_KEPT
            });
        }
        self.drop_unused();
    }

    /// For each cell, when the run began whose verdict stands. They are in the order of their ids.
    pub(crate) fn standing(&self) -> impl Iterator<Item = (Timestamp, &str)> {
        self.cells.iter().map(|(id, verdicts)| (standing(verdicts).started, id.as_str()))
    }

    pub(crate) fn failing(&self) -> impl Iterator<Item = &str> {
        let failing = self.cells.iter().filter(|(_, verdicts)| fails(standing(verdicts).status));
        failing.map(|(id, _)| id.as_str())
    }

    /// Those with a verdict that stands, or with a failure of tests that `publish` must know of.
    pub(crate) fn runs_needed(&self) -> impl Iterator<Item = Timestamp> {
        let failures =
            self.cells.values().flatten().filter(|it| it.was_tested() && fails(it.status));
        let all = self.standing().map(|(started, _)| started).chain(failures.map(|it| it.started));
        all.collect::<HashSet<_>>().into_iter()
    }

    fn drop_unused(&mut self) {
        self.cells.retain(|_, verdicts| !verdicts.is_empty());
        let verdicts = || self.cells.values().flatten();
        let runs: HashSet<_> = verdicts().map(|verdict| verdict.started).collect();
        let parts: HashSet<_> = verdicts().flat_map(|verdict| &verdict.parts).collect();
        self.sources.retain(|started, _| runs.contains(started));
        self.pins.retain(|part, _| parts.contains(part));
    }

    pub(crate) fn baseline_for(self, results: &Results) -> Option<Results> {
        let (&started, source) = self.sources.range(..results.started).next_back()?;
        let earlier = |cell: &CellResult| {
            let verdict = self.verdict_before(cell, cell.started.unwrap_or(results.started))?;
            let (tests, tests_left_out) = tests_as_of(verdict, &self.cells[&cell.id]);
            Some(CellResult {
                id: cell.id.clone(),
                axes: cell.axes.clone(),
                status: verdict.status,
                stage: verdict.stage,
                engine: verdict.engine.clone(),
                gpu: verdict.gpu.clone(),
                tests,
                tests_left_out,
                parts: verdict.parts.clone(),
                source: self.sources.get(&verdict.started).cloned(),
                ..CellResult::default()
            })
        };
        let cells = results.cells.iter().filter_map(earlier).collect();
        Some(Results {
            version: VERSION,
            started,
            source: source.clone(),
            cells,
            pins: self.pins,
            ..Results::default()
        })
    }

    fn verdict_before(&self, cell: &CellResult, started: Timestamp) -> Option<&Verdict> {
        let all = self.cells.get(&cell.id)?;
        let earlier = &all[all.partition_point(|verdict| verdict.started >= started)..];
        let last = earlier.first()?;
        let is_about_the_build = !works(last.status) && !last.was_tested();
        if is_about_the_build || !was_tested(cell.status, cell.stage) {
            return Some(last);
        }
        // A run in between says nothing about the tests that it left out, and a build has none.
        let now = TestNames::of(cell);
        let is_taken_up = |(place, verdict): &(usize, &Verdict)| {
            let between = earlier[..*place].iter().filter_map(|it| it.test_names.as_ref());
            fails(verdict.status)
                && verdict.test_names.as_ref().zip(now.as_ref()).is_some_and(|(then, now)| {
                    !then.were_run_again(&between.collect::<Vec<_>>())
                        && then.were_run_again(&[now])
                })
        };
        let failure = earlier.iter().enumerate().find(is_taken_up).map(|(_, verdict)| verdict);
        let has_any =
            |names: &TestNames| cell.tests.iter().any(|it| !names.open.contains(&it.name));
        let mut tested = earlier.iter().filter(|verdict| verdict.was_tested());
        let alike = tested.clone().find(|verdict| verdict.test_names.as_ref().is_some_and(has_any));
        failure.or(alike).or(tested.next()).or(Some(last))
    }
}
