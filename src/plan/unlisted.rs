//! A cell by its words, whether or not the matrix lists it.

use anyhow::Result;
use itertools::Itertools;

use super::{Cell, cell_at, cells, pick};
use crate::{
    base::exit::bad_input,
    config::{Matrix, product::default_gcc},
    model::axis::{Axis, Value},
};

/// An axis that `words` leave out has the value of `like`, or of the first cell that fits them.
pub(crate) fn cell_by_words(matrix: &Matrix, words: &str, like: Option<&Cell>) -> Result<Cell> {
    let (all, words) = (cells(matrix), words.trim().to_lowercase());
    let likeness = |cell: &Cell| {
        let same = like.iter().flat_map(|it| it.values.iter().zip(&cell.values));
        (cell.is_supported(), same.filter(|(one, other)| one == other).count())
    };
    if let Ok(picked) = pick(all.clone(), std::slice::from_ref(&words)) {
        return Ok(picked.into_iter().rev().max_by_key(likeness).expect("a selector picks some"));
    }
    let named: Vec<_> = words.split('-').map(|word| value_of(matrix, word)).try_collect()?;
    let fit = |cell: &&Cell| {
        (cell.values.iter().filter(|value| named.contains(value)).count(), likeness(cell))
    };
    let base = all.iter().rev().max_by_key(fit);
    let mut axes = like.or(base).map_or_default(Cell::axes);
    axes.extend(named.iter().map(|value| (value.axis.name().to_owned(), value.text.clone())));
    let excluded = || bad_input!("`exclude` removes the cell `{words}`");
    let cell = cell_at(matrix, &axes).ok_or_else(excluded)?;
    if cell.is_supported() || named.iter().any(|value| value.axis == Axis::Gcc) {
        return Ok(cell);
    }
    axes[Axis::Gcc.name()] = default_gcc(&cell.values[0]).text;
    Ok(cell_at(matrix, &axes).filter(Cell::is_supported).unwrap_or(cell))
}

/// The value that has this word in an id, as far as the matrix has its axis.
fn value_of(matrix: &Matrix, word: &str) -> Result<Value> {
    let mut listed = matrix.products.iter().flatten().flatten();
    if let Some(value) = listed.find(|value| value.word == word) {
        return Ok((**value).clone());
    }
    let on = |axis: &Axis| {
        let typed = match axis {
            Axis::Own(name) => word.strip_prefix(&format!("{name}_"))?,
            _ => Some(word).filter(|word| word.starts_with(char::is_alphabetic))?,
        };
        let value = axis.values(typed, |_| false).ok()?.into_iter().exactly_one().ok()?;
        Some(value).filter(|it| !it.is_none() && (*axis != Axis::Os || it.release.is_some()))
    };
    matrix.axes.iter().find_map(on).ok_or_else(|| {
        let axes = matrix.axes.iter().map(Axis::name).join(", ");
        bad_input!("`{word}` is no value of an axis. Write it as in cuda12.4; the axes are {axes}")
    })
}
