//! The table of statuses that the text, Markdown and SVG reports draw.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::{
    axes::Space,
    blame::Blame,
    status::{self, Look},
};
use crate::model::results::{CellResult, Status};

/// With more rows than this, the axes beyond the first two are folded into the squares.
const MOST_ROWS: usize = 24;
/// With more values than this, an axis reads better downwards.
const MOST_COLUMNS: usize = 8;

#[derive(Serialize)]
pub(crate) struct Grid {
    /// The axis that runs across. None where the grid is a list of cells.
    pub across: Option<String>,
    /// The axes that run down, as columns of labels.
    pub down: Vec<Column>,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// The axes over which each square sums.
    pub folded: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Column {
    pub title: String,
    /// Of its longest text, in characters.
    pub width: usize,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub labels: Vec<String>,
    /// None where the matrix has no such cell.
    pub squares: Vec<Option<Square>>,
}

#[derive(Serialize)]
pub(crate) struct Square {
    #[serde(flatten)]
    pub look: Look,
    /// Such as `passed`, or `3/20 failed`.
    pub text: String,
}

/// The axes in the order in which they are worth drawing: those that are blamed come first.
pub(crate) fn axes_by_interest(space: &Space, blame: &[Blame]) -> Vec<usize> {
    let blamed = blame.iter().flat_map(|line| line.axes.iter().copied());
    let mut order = blamed.chain(0..space.axes.len()).unique().collect_vec();
    if let [across, down, ..] = order.as_mut_slice() {
        let cost = |axis: usize| (space.axes[axis].values.len().max(MOST_COLUMNS), axis);
        if cost(*across) > cost(*down) {
            std::mem::swap(across, down);
        }
    }
    order
}

impl Grid {
    /// `order` is from [`axes_by_interest`].
    pub(crate) fn new(space: &Space, order: &[usize]) -> Self {
        let [across, first_down, rest @ ..] = order else {
            return Self::list(space.cells);
        };
        let rows_for = |down: &[usize]| {
            let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (cell, point) in space.cells.iter().zip(&space.points) {
                rows.entry(down.iter().map(|&axis| point[axis]).collect_vec())
                    .or_default()
                    .push((point[*across], cell.status));
            }
            rows
        };
        let all = order[1..].iter().copied().sorted().collect_vec();
        let (down, folded) = if rows_for(&all).len() <= MOST_ROWS {
            (all, &[][..])
        } else {
            (vec![*first_down], rest)
        };
        let titles = &space.axes[*across].values;
        let row = |(values, cells): (Vec<usize>, Vec<(usize, Status)>)| {
            let statuses = cells.into_iter().into_group_map();
            Row {
                labels: down
                    .iter()
                    .zip(values)
                    .map(|(&axis, value)| space.axes[axis].values[value].clone())
                    .collect(),
                squares: (0..titles.len())
                    .map(|column| Square::new(statuses.get(&column)?))
                    .collect(),
            }
        };
        let names =
            |axes: &[usize]| axes.iter().map(|&axis| space.axes[axis].name.clone()).collect_vec();
        let name = &space.axes[*across].name;
        let titles = titles.iter().map(|value| format!("{name} {value}")).collect();
        let grid =
            Self::measured(names(&down), titles, rows_for(&down).into_iter().map(row).collect());
        Self { across: Some(name.clone()), folded: names(folded), ..grid }
    }

    fn list(cells: &[CellResult]) -> Self {
        let row = |cell: &CellResult| Row {
            labels: vec![cell.id.clone()],
            squares: vec![Square::new(&[cell.status])],
        };
        Self::measured(vec!["cell".into()], vec!["status".into()], cells.iter().map(row).collect())
    }

    fn measured(down: Vec<String>, columns: Vec<String>, rows: Vec<Row>) -> Self {
        let measure = |titles: Vec<String>, text: fn(&Row, usize) -> &str| {
            let column = |(index, title): (usize, String)| {
                let widths = rows.iter().map(|row| text(row, index).chars().count());
                Column { width: widths.fold(title.chars().count(), usize::max), title }
            };
            titles.into_iter().enumerate().map(column).collect()
        };
        Self {
            across: None,
            down: measure(down, |row, index| &row.labels[index]),
            columns: measure(columns, |row, index| {
                row.squares[index].as_ref().map_or("", |square| &square.text)
            }),
            rows,
            folded: Vec::new(),
        }
    }
}

impl Square {
    fn new(statuses: &[Status]) -> Option<Self> {
        let look =
            status::look(statuses.iter().copied().min_by_key(|&status| status::urgency(status))?);
        let (sign, word) = (look.sign, look.word);
        let text = match (
            statuses.iter().filter(|&&status| status == look.status).count(),
            statuses.len(),
        ) {
            (_, 1) => format!("{sign} {word}"),
            (count, total) => format!("{sign} {count}/{total} {word}"),
        };
        Some(Self { look, text })
    }
}
