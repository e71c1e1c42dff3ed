//! What earlier GPU tests found about the very build that is being published.

use std::collections::BTreeMap;

use crate::{
    model::results::{self, CellResult, Results, Status},
    pipeline::judge::EarlierTest,
};

/// Its last verdict on each GPU model. `runs` has the oldest first.
///
/// A failure holds for every build from the same inputs. A pass holds only for the same bytes and
/// tests.
pub(crate) fn earlier_tests(built: &CellResult, runs: &[Results]) -> Vec<EarlierTest> {
    let counts = |cell: &&CellResult| match cell.status {
        Status::Passed => cell.content == built.content && cell.test_key == built.test_key,
        status => results::was_tested(status, cell.stage),
    };
    let cells = runs.iter().flat_map(|run| &run.cells);
    let tests = cells.filter(|cell| cell.build_key == built.build_key).filter(counts);
    let latest: BTreeMap<_, _> =
        tests.filter_map(|cell| Some((cell.gpu.as_ref()?.name.clone(), cell))).collect();
    let earlier = |(model, cell): (_, &CellResult)| EarlierTest {
        model,
        status: cell.status,
        cause: cell.cause.clone(),
    };
    latest.into_iter().map(earlier).collect()
}
