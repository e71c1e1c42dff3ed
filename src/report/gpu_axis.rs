//! The axis that a merge adds when its results come from several GPU models.

use super::axes::NONE;
use crate::model::results::CellResult;

/// The second is for a matrix that has a `gpu` axis of its own.
const NAMES: [&str; 2] = ["gpu", "gpu_model"];

pub(crate) fn model(cell: &CellResult) -> Option<&str> {
    cell.gpu.as_ref().map(|gpu| gpu.name.as_str())
}

/// The name of the axis, if these cells have it. Unlike a user's own, it repeats `gpu.name`.
pub(crate) fn find(cells: &[CellResult]) -> Option<&'static str> {
    let repeats = |name: &str, cell: &CellResult| {
        cell.axes.get(name).is_some_and(|value| Some(value.as_str()) == model(cell))
    };
    NAMES.into_iter().rfind(|name| cells.iter().any(|cell| repeats(name, cell)))
}

fn suffix(axis: &str, model: &str) -> String {
    format!(
        "-{axis}_{}",
        model.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "_")
    )
}

/// The id that a cell has in its matrix, and its value on the axis.
pub(crate) fn split<'a>(cell: &'a CellResult, axis: Option<&str>) -> (&'a str, Option<&'a str>) {
    match axis.and_then(|axis| cell.axes.get_key_value(axis)).filter(|(_, model)| *model != NONE) {
        Some((axis, model)) => {
            (cell.id.strip_suffix(&suffix(axis, model)).unwrap_or(&cell.id), Some(model))
        }
        None => (&cell.id, None),
    }
}

pub(crate) fn add(cells: &mut [(Option<String>, CellResult)]) {
    let axis = NAMES[usize::from(cells.iter().any(|(_, cell)| cell.axes.contains_key(NAMES[0])))];
    for (model, cell) in cells {
        cell.id.extend(model.iter().map(|model| suffix(axis, model)));
        cell.axes.insert(axis.into(), model.as_deref().unwrap_or(NONE).into());
    }
}
