//! Joins shards, and runs on several GPU models, into the results of one run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;

use super::{gpu_axis, joined_tests, sort_cells};
use crate::{
    base::{exit::bad_input, text::printable},
    model::results::{CellResult, Results, Revision, Stage, Status, VERSION},
};

const FLAKY: &str = "another run of this cell, from the same files, passed";

/// What one file says about one cell.
struct Claim {
    /// Without the GPU axis.
    cell: CellResult,
    model: Option<String>,
    /// False where the cell was left to another shard.
    reported: bool,
}

impl Claim {
    fn has_run(&self) -> bool {
        !matches!(self.cell.status, Status::NotRun | Status::Unsupported)
    }
}

/// Shards, or runs on several GPU models, each with the name of its file.
pub fn merge(mut files: Vec<(String, Results)>) -> Result<Results> {
    // Every choice below goes by this order, and so not by the order of the arguments.
    files.sort_by(|(a_name, a), (b_name, b)| {
        (a.started, &a.shard, a_name).cmp(&(b.started, &b.shard, b_name))
    });
    let (_, first) =
        files.first().ok_or_else(|| bad_input!("there is no results file to merge"))?;
    let mut merged = Results {
        version: VERSION,
        needs_tests: files.iter().any(|(_, results)| results.needs_tests),
        started: first.started,
        seconds: files.iter().map(|(_, results)| results.seconds).fold(0.0, f64::max),
        unanswered: files.iter().flat_map(|(_, it)| it.unanswered.clone()).unique().collect(),
        source: common_source(&files)?,
        pins: common_pins(&files)?,
        ruled_out: ruled_out(&files),
        ..Results::default()
    };
    let by_id = files
        .into_iter()
        .flat_map(|(_, results)| entries(results))
        .into_group_map_by(|entry| entry.cell.id.clone());
    let models = |entries: &[Claim]| {
        entries
            .iter()
            .filter(|entry| entry.has_run())
            .filter_map(|entry| entry.model.clone())
            .unique()
            .count()
    };
    // Shards of one run may land on different models. Only a cell that ran on two shows a run for
    // each.
    let run_per_model = by_id.values().any(|entries| models(entries) > 1);
    let mut cells = by_id.values().flat_map(|entries| choose(entries, run_per_model)).collect_vec();
    if !cells.iter().filter_map(|(model, _)| model.as_ref()).all_equal() {
        gpu_axis::add(&mut cells);
    }
    merged.cells = cells.into_iter().map(|(_, cell)| cell).collect();
    sort_cells(&mut merged.cells);
    Ok(merged)
}

fn common_source(files: &[(String, Results)]) -> Result<Revision> {
    // A machine without git knows the files but not the commit.
    let ignorance = |it: &Revision| (it.commit.is_none(), it.settings.is_empty());
    let (name, known) =
        files.iter().min_by_key(|(_, it)| ignorance(&it.source)).unwrap_or(&files[0]);
    for (other_name, other) in files {
        let settings = known.source.changed_settings(&other.source).join("`, `");
        let difference = match (&known.source.commit, &other.source.commit) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                format!("commits {ours:.12} and {theirs:.12}")
            }
            _ if known.source.digest != other.source.digest => {
                "the project's files differ".to_owned()
            }
            _ if !settings.is_empty() => format!("their settings differ in `{settings}`"),
            _ if other.cells.iter().any(|cell| cell.source.is_some()) => {
                "it has cells from older sources. `report --last` leaves those out".to_owned()
            }
            _ => continue,
        };
        let difference = printable(&difference);
        return Err(bad_input!(
            "cannot merge {name} and {other_name}: they are from different sources ({difference})"
        ));
    }
    Ok(known.source.clone())
}

fn ruled_out(files: &[(String, Results)]) -> Vec<indexmap::IndexMap<String, String>> {
    let all = files.iter().flat_map(|(_, results)| results.ruled_out.iter().cloned());
    all.sorted_by_cached_key(|axes| axes.values().join(" ")).dedup().collect()
}

fn common_pins(files: &[(String, Results)]) -> Result<BTreeMap<String, BTreeMap<String, String>>> {
    let mut pins = BTreeMap::new();
    for (name, results) in files {
        for (part, archives) in &results.pins {
            let (first_name, first) = *pins.entry(part).or_insert((name, archives));
            if let Some(archive) = first
                .keys()
                .chain(archives.keys())
                .find(|&file| first.get(file) != archives.get(file))
            {
                return Err(bad_input!(
                    "cannot merge {first_name} and {name}: they have different pins for {} ({}). \
                     Give every run the same matrix.lock",
                    printable(part),
                    printable(archive)
                ));
            }
        }
    }
    Ok(pins.into_iter().map(|(part, (_, archives))| (part.clone(), archives.clone())).collect())
}

fn entries(results: Results) -> Vec<Claim> {
    let axis = gpu_axis::find(&results.cells);
    // A cell that never reached the GPU still belongs to the run on that machine.
    let machine =
        results.cells.iter().filter_map(gpu_axis::model).all_equal_value().ok().map(String::from);
    let entry = |(mut cell, reported): (CellResult, bool)| {
        let (id, model) = gpu_axis::split(&cell, axis);
        let model = model.or(gpu_axis::model(&cell)).or(machine.as_deref()).map(String::from);
        cell.id = id.to_owned();
        cell.axes.retain(|name, _| Some(name.as_str()) != axis);
        if !reported && cell.status != Status::Unsupported {
            cell.status = Status::NotRun;
            cell.reason.get_or_insert_with(|| "its shard is missing".into());
        }
        Claim { cell, model, reported }
    };
    let reported = results.cells.into_iter().map(|cell| (cell, true));
    reported.chain(results.other_shards.into_iter().map(|cell| (cell, false))).map(entry).collect()
}

/// The best result of one cell on each model. One from a machine without a GPU counts for all.
fn choose(entries: &[Claim], run_per_model: bool) -> Vec<(Option<String>, CellResult)> {
    let was_meant = |entry: &&Claim| run_per_model || entry.has_run();
    let mut models: BTreeSet<_> = entries
        .iter()
        .filter(was_meant)
        .filter_map(|entry| entry.model.as_ref())
        .map(Some)
        .collect();
    if models.is_empty() {
        models.insert(None);
    }
    let best = |model: Option<&String>| {
        let rivals = entries.iter().filter(|entry| {
            model.is_none() || entry.model.is_none() || entry.model.as_ref() == model
        });
        let best = &rivals.clone().max_by_key(|entry| (worth(&entry.cell), entry.reported))?.cell;
        let runs = rivals.map(|entry| &entry.cell).collect_vec();
        let mut cell = joined_tests::join(best, &runs);
        let passed_too = runs.iter().any(|run| joined_tests::contradicts(run, &cell));
        if cell.status == Status::Failed
            && passed_too
            && !cell.notes.iter().any(|note| note == FLAKY)
        {
            cell.notes.push(FLAKY.into());
        }
        Some((model.cloned(), cell))
    };
    models.into_iter().filter_map(best).collect()
}

/// How much a result tells. A success never hides a failure of the same files.
fn worth(cell: &CellResult) -> u8 {
    match cell.status {
        Status::NotRun => 0,
        Status::Unsupported => 1,
        Status::Error if cell.stage != Some(Stage::Test) => 2,
        Status::Built if cell.gpu.is_none() && cell.cause.is_none() => 3,
        Status::Error => 4,
        Status::Built => 5,
        Status::Passed => 6,
        Status::ExpectedFailure => 7,
        Status::Failed => 8,
    }
}
