//! The verdict that stands for each cell, whichever run gave it.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use super::History;
use crate::{
    base::text,
    model::results::{CellResult, Results, Status},
};

impl History {
    /// The last run, with the standing verdicts of its cells and of all others that are wanted.
    pub fn standing(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Option<Results>> {
        let Some(mut all) = self.latest()? else { return Ok(None) };
        let places: HashMap<_, _> = all.cells.iter().map(|cell| cell.id.clone()).zip(0..).collect();
        let ledger = self.ledger()?;
        let others = ledger.standing().filter(|(started, id)| {
            *started != all.started && (places.contains_key(*id) || is_wanted(id))
        });
        for (started, ids) in others.into_group_map().into_iter().sorted() {
            let Ok(Results { cells, source, pins, .. }) = Results::load(&self.run_path(started))
            else {
                continue;
            };
            for mut cell in cells.into_iter().filter(|cell| ids.binary_search(&&*cell.id).is_ok()) {
                cell.started = Some(started);
                cell.source = source.differs_from(&all.source).then(|| source.clone());
                for part in &mut cell.parts {
                    let Some(files) = pins.get(part) else { continue };
                    if all.pins.get(part).is_some_and(|newer| newer != files) {
                        *part = format!("{part} [{}]", &text::digest(files)[..8]);
                    }
                    all.pins.insert(part.clone(), files.clone());
                }
                all.other_shards.retain(|other| other.id != cell.id);
                match places.get(&cell.id) {
                    Some(&place) => replace(&mut all, place, cell),
                    None => all.cells.push(cell),
                }
            }
        }
        Ok(Some(all))
    }
}

/// The last run has the cell too, and said less about it.
fn replace(all: &mut Results, place: usize, mut earlier: CellResult) {
    let last = &all.cells[place];
    let is_untested = last.status == Status::Built && all.needs_tests;
    if is_untested || matches!(last.status, Status::Error | Status::NotRun) {
        let why = last.reason.as_deref().unwrap_or("it did not get to this cell");
        earlier.notes.push(format!("the last run gave no verdict: {why}"));
        all.unanswered.push(last.id.clone());
    }
    // Its log has since been replaced.
    all.cells[place] = CellResult { log: None, ..earlier };
}
