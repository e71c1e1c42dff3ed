//! A plan as text, as JSON, and as rows for a GitHub Actions matrix.

use std::io::Write;

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Cell;
use crate::{
    base::{
        exit::bad_input,
        text::{counted, printable},
    },
    model::arch::Arch,
};

const GITHUB_MAX_JOBS: usize = 256;

pub(crate) fn write_text(cells: &[Cell], out: &mut impl Write) -> Result<()> {
    let width = cells.iter().map(|cell| cell.id.len()).max().unwrap_or(0);
    for cell in cells {
        match &cell.verdict.reason {
            Some(reason) => {
                let rules = cell.verdict.rules.join(", ");
                let rules = if rules.is_empty() { rules } else { format!(" [{rules}]") };
                writeln!(out, "{:width$}  unsupported{rules}: {}", cell.id, printable(reason))?;
            }
            None => writeln!(out, "{}", cell.id)?,
        }
        for note in &cell.verdict.notes {
            writeln!(out, "    note: {}", printable(note))?;
        }
    }
    let supported = cells.iter().filter(|cell| cell.is_supported()).count();
    writeln!(
        out,
        "\n{}: {supported} supported, {} unsupported",
        counted(cells.len(), "cell"),
        cells.len() - supported
    )?;
    Ok(())
}

pub(crate) fn write_json(cells: &[Cell], out: &mut impl Write) -> Result<()> {
    #[derive(Serialize)]
    struct JsonCell<'a> {
        id: &'a str,
        #[serde(serialize_with = "axes")]
        axes: &'a Cell,
        supported: bool,
        reason: &'a Option<String>,
        rules: &'a [String],
        notes: &'a [String],
        archs: &'a [Arch],
        dropped_archs: &'a [Arch],
    }
    fn axes<S: Serializer>(cell: &Cell, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(cell.values.iter().map(|value| (value.axis.name(), &value.text)))
    }
    // A row at a time, because a plan can have millions.
    write!(out, "{{\"cells\": [")?;
    for (index, cell) in cells.iter().enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        let verdict = &cell.verdict;
        let row = JsonCell {
            id: &cell.id,
            axes: cell,
            supported: cell.is_supported(),
            reason: &verdict.reason,
            rules: &verdict.rules,
            notes: &verdict.notes,
            archs: &verdict.archs,
            dropped_archs: &verdict.dropped_archs,
        };
        serde_json::to_writer(&mut *out, &row).map_err(std::io::Error::from)?;
    }
    Ok(writeln!(out, "\n]}}")?)
}

/// Only `include`, with whole rows of strings: each row is then exactly one job, and 3.10 stays
/// 3.10.
pub(crate) fn write_github(cells: &[Cell], out: &mut impl Write) -> Result<()> {
    let supported = || cells.iter().filter(|cell| cell.is_supported());
    match supported().count() {
        0 => return Err(bad_input!("no cell is supported, and Actions refuses an empty matrix")),
        count if count > GITHUB_MAX_JOBS => {
            return Err(bad_input!(
                "Actions allows {GITHUB_MAX_JOBS} jobs in a matrix, and this has {count}. Use \
                 --cover pairs, or --shard"
            ));
        }
        _ => {}
    }
    let row = |cell: &Cell| {
        let mut row = cell.axes();
        row.shift_insert(0, "id".to_owned(), cell.id.clone());
        row
    };
    Ok(writeln!(out, "{}", json!({"include": supported().map(row).collect::<Vec<_>>()}))?)
}
