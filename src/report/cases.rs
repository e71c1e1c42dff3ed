//! The single cases of the tests, against the cells that ran them.

use std::{cmp::Reverse, collections::BTreeMap};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::{
    axes::Space,
    blame::{self, Blame},
};
use crate::model::{
    results::CellResult,
    tests::{CaseStatus, ONLY_TEST, TestResult},
};

/// Past these, a grid shows the cases and the cells that fail most.
const MOST_CELLS: usize = 60;
const MOST_ROWS: usize = 500;
const MOST_BLAMED: usize = 5;

#[derive(Serialize)]
pub(crate) struct CaseGrid<'a> {
    /// The ids of the cells.
    columns: Vec<&'a str>,
    /// Those that fail somewhere come first, and then those that are skipped somewhere.
    rows: Vec<CaseRow>,
    total: usize,
    /// How many did not pass in every cell that has them.
    notable: usize,
    cells_left_out: usize,
    blame: Vec<CaseBlame>,
}

#[derive(Serialize)]
struct CaseRow {
    name: String,
    /// Nothing, where the cell has no such case.
    squares: Vec<Option<CaseStatus>>,
}

/// Cases that pass and fail in the same cells.
#[derive(Serialize)]
struct CaseBlame {
    cases: Vec<String>,
    lines: Vec<Blame>,
}

pub(crate) fn of(cell: &CellResult) -> impl Iterator<Item = (String, CaseStatus)> {
    cell.tests.iter().flat_map(of_test)
}

/// Each with the name of its test in front, where tests have names.
fn of_test(test: &TestResult) -> impl Iterator<Item = (String, CaseStatus)> {
    test.case_results.iter().map(|(case, status)| match test.name.as_str() {
        ONLY_TEST => (case.clone(), *status),
        name => (format!("{name}: {case}"), *status),
    })
}

pub(crate) fn failed_in(test: &TestResult) -> impl Iterator<Item = String> {
    of_test(test).filter(|(_, status)| *status == CaseStatus::Failed).map(|(name, _)| name)
}

impl<'a> CaseGrid<'a> {
    /// Nothing, if no test has `results`.
    pub(crate) fn new(space: &Space<'a>) -> Option<Self> {
        let mut by_case: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (place, cell) in space.cells.iter().enumerate() {
            for (name, status) in of(cell) {
                by_case.entry(name).or_default().insert(place, status);
            }
        }
        let having = |cells: &BTreeMap<usize, CaseStatus>, status| {
            cells.iter().filter(|(_, it)| **it == status).map(|(place, _)| *place).collect_vec()
        };
        let concern =
            |cells: &_| [CaseStatus::Failed, CaseStatus::Skipped].map(|it| having(cells, it).len());
        let cases = by_case.into_iter().sorted_by_cached_key(|(_, cells)| Reverse(concern(cells)));
        let cases = cases.collect_vec();

        let places =
            cases.iter().flat_map(|(_, cells)| cells.keys().copied()).unique().collect_vec();
        let failing =
            |place: &usize| Reverse(space.cells[*place].tests.iter().flat_map(failed_in).count());
        let shown = places.iter().copied().sorted_by_cached_key(failing).take(MOST_CELLS);
        let shown = shown.sorted().collect_vec();
        let row = |(name, cells): &(String, BTreeMap<_, _>)| CaseRow {
            name: name.clone(),
            squares: shown.iter().map(|place| cells.get(place).copied()).collect(),
        };

        let mut alike: IndexMap<_, Vec<_>> = IndexMap::new();
        for (name, cells) in &cases {
            let [failed, passed] =
                [CaseStatus::Failed, CaseStatus::Passed].map(|it| having(cells, it));
            if !failed.is_empty() && !passed.is_empty() {
                alike.entry((failed, passed)).or_default().push(name.clone());
            }
        }
        let blamed = |((failed, passed), cases): ((Vec<_>, Vec<_>), _)| CaseBlame {
            lines: blame::between(space, &failed, &passed, "failure"),
            cases,
        };
        (!cases.is_empty()).then(|| Self {
            columns: shown.iter().map(|place| space.cells[*place].id.as_str()).collect(),
            rows: cases.iter().take(MOST_ROWS).map(row).collect(),
            total: cases.len(),
            notable: cases.iter().filter(|(_, cells)| concern(cells) != [0, 0]).count(),
            cells_left_out: places.len() - shown.len(),
            blame: alike.into_iter().take(MOST_BLAMED).map(blamed).collect(),
        })
    }
}
