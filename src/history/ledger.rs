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
        results::{CellResult, Gpu, Results, Revision, Stage, Status, VERSION, was_tested},
        tests::{CaseStatus, TestResult},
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
    /// Keys of [`Ledger::pins`].
    parts: Vec<String>,
}

fn failed_cases(cell: &CellResult) -> BTreeMap<String, Vec<String>> {
    let failed = |test: &TestResult| {
        let cases = test.case_results.iter().filter(|(_, it)| **it == CaseStatus::Failed);
        (test.name.clone(), cases.map(|(name, _)| name.clone()).collect::<Vec<_>>())
    };
    cell.tests.iter().map(failed).filter(|(_, cases)| !cases.is_empty()).collect()
}

impl Verdict {
    /// As far as the ledger keeps them.
    fn tests(&self) -> Vec<TestResult> {
        let test = |(name, cases): (&String, &Vec<String>)| TestResult {
            name: name.clone(),
            case_results: cases.iter().map(|case| (case.clone(), CaseStatus::Failed)).collect(),
            ..TestResult::default()
        };
        self.failed_cases.iter().map(test).collect()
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
                parts: cell.parts.iter().filter_map(|part| digests.get(part).cloned()).collect(),
            });
            verdicts.sort_by_key(|verdict| Reverse(verdict.started));
            let mut counts = [0, 0];
            verdicts.retain(|verdict| {
                let count = &mut counts[usize::from(verdict.was_tested())];
                *count += 1;
                *count <= VERDICTS_KEPT
            });
        }
        self.drop_unused();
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
            let verdict = self.verdict_before(cell, results.started)?;
            Some(CellResult {
                id: cell.id.clone(),
                axes: cell.axes.clone(),
                status: verdict.status,
                stage: verdict.stage,
                engine: verdict.engine.clone(),
                gpu: verdict.gpu.clone(),
                tests: verdict.tests(),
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
        let mut earlier =
            self.cells.get(&cell.id)?.iter().filter(|verdict| verdict.started < started);
        let last = earlier.next()?;
        // A `matrix build` between two test runs says nothing about the tests.
        let looks_further = last.status == Status::Built && was_tested(cell.status, cell.stage);
        earlier.find(|verdict| looks_further && verdict.was_tested()).or(Some(last))
    }
}
