//! What earlier GPU tests found about the very build that is being published.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::{
    model::results::{CellResult, Results, Stage, Status},
    sweep::outcome::Stop,
};

/// The GPU models on which the build last passed, unless it last failed on any. `runs` has the oldest first.
pub fn tested_on(built: &CellResult, runs: &[Results]) -> Result<Vec<String>, Stop> {
    let has_verdict = |cell: &&CellResult| match cell.status {
        Status::Passed => true,
        Status::Failed | Status::ExpectedFailure => cell.stage == Some(Stage::Test),
        _ => false,
    };
    let tests = runs
        .iter()
        .flat_map(|run| &run.cells)
        .filter(|cell| cell.build_key == built.build_key)
        .filter(has_verdict);
    let latest: BTreeMap<_, _> =
        tests.filter_map(|cell| Some((&cell.gpu.as_ref()?.name, cell))).collect();
    match latest.iter().find(|(_, cell)| cell.status != Status::Passed) {
        Some((model, cell)) => Err(Stop {
            stage: cell.stage,
            cause: cell.cause.clone(),
            ..Stop::new(
                cell.status,
                Stage::Test,
                format!("this build's tests last failed on {model}"),
            )
        }),
        None => Ok(latest.into_keys().cloned().collect()),
    }
}
