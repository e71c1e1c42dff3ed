//! What earlier tests found about the very build that is being published.

use itertools::Itertools;

use crate::{
    model::{
        results::{self, CellResult, Results, Status},
        tests::TestNames,
    },
    pipeline::judge::EarlierTest,
};

/// The failures that stand, and each GPU model that it passed on. `runs` has the oldest first.
///
/// A failure holds for every build from the same sources. A pass holds only for the same bytes and
/// tests.
pub(crate) fn earlier_tests(built: &CellResult, runs: &[Results]) -> Vec<EarlierTest> {
    let cells = runs.iter().flat_map(|run| &run.cells);
    let same = cells.filter(|cell| cell.source_key == built.source_key);
    let tested = same.filter_map(|cell| Some((cell, TestNames::of(cell)?))).collect_vec();
    let model = |cell: &CellResult| cell.gpu.as_ref().map(|gpu| gpu.name.clone());
    let stands = |(place, (cell, names)): &(usize, &(&CellResult, TestNames))| match cell.status {
        Status::Passed => cell.content == built.content && cell.test_key == built.test_key,
        status => {
            let is_alike = |later: &CellResult| cell.gpu.is_none() || model(later) == model(cell);
            let later = tested[place + 1..].iter().filter(|(later, _)| is_alike(later));
            results::was_tested(status, cell.stage)
                && !names.were_run_again(&later.map(|(_, names)| names).collect_vec())
        }
    };
    let earlier = |(_, (cell, _)): (_, &(&CellResult, _))| EarlierTest {
        model: model(cell).unwrap_or("the CPU".to_owned()),
        status: cell.status,
        cause: cell.cause.clone(),
    };
    let standing = tested.iter().enumerate().filter(stands).map(earlier);
    standing
        .unique_by(|it| (it.model.clone(), it.status))
        .sorted_by_key(|it| it.model.clone())
        .collect()
}
