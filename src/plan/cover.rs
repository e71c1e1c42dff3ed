//! Few cells that hold every pair of values which any cell holds.
//!
//! This is set cover over the cells themselves, so no rule can lead it into a dead end. A greedy
//! pass finds a cover, and a search then drops one cell at a time and mends the gap by swapping.

use std::{cmp::Reverse, collections::HashMap};

use itertools::Itertools;

use super::Cell;

/// How many of the cells that hold a pair are considered for it.
const CANDIDATES: usize = 128;
/// Pair look-ups. A count and not a time, so that every run gives the same cover.
const SEARCH_BUDGET: usize = 12_000_000;

pub(crate) fn pairs(cells: &[Cell]) -> Vec<bool> {
    let table = Table::new(cells);
    let mut search = Search::new(&table);
    while let Some(&pair) = search.uncovered.last() {
        search.add_best_for(pair, None);
    }
    let mut best = search.chosen.clone();
    let (mut last_added, mut work) = (None, 0);
    while best.len() > table.lower_bound && work < SEARCH_BUDGET {
        work += (search.chosen.len() + CANDIDATES) * table.axis_pairs.len();
        let removed = search.remove_cheapest(last_added);
        if !search.uncovered.is_empty() && search.chosen.len() + 1 < best.len() {
            let pair = search.uncovered[search.random.usize(..search.uncovered.len())];
            last_added = Some(search.add_best_for(pair, Some(removed)));
        }
        // Pairs that stay uncovered grow heavier, until a swap has to take them in.
        search.uncovered.iter().for_each(|pair| search.weights[*pair] += 1);
        if search.uncovered.is_empty() {
            best.clone_from(&search.chosen);
        }
    }
    let mut wanted = vec![false; cells.len()];
    best.into_iter().for_each(|cell| wanted[cell] = true);
    wanted
}

struct Table {
    /// For each axis, each cell's value as a number.
    columns: Vec<Vec<u32>>,
    /// Two axes, the second one's count of values, and the number of their first pair.
    axis_pairs: Vec<(usize, usize, usize, usize)>,
    /// For each pair, some of the cells that hold it.
    holders: Vec<Vec<usize>>,
    /// No cell holds two pairs of the same two axes.
    lower_bound: usize,
}

impl Table {
    fn new(cells: &[Cell]) -> Self {
        let column = |axis: usize| {
            let mut numbers = HashMap::new();
            let column = cells.iter().map(|cell| {
                let next = numbers.len() as u32;
                *numbers.entry(&cell.values[axis].word).or_insert(next)
            });
            (column.collect_vec(), numbers.len())
        };
        let (columns, sizes): (Vec<_>, Vec<_>) = (0..cells[0].values.len()).map(column).unzip();
        let mut pair_count = 0;
        let axis_pairs = (0..sizes.len()).array_combinations().map(|[first, second]| {
            pair_count += sizes[first] * sizes[second];
            (first, second, sizes[second], pair_count - sizes[first] * sizes[second])
        });
        let mut table =
            Self { columns, axis_pairs: axis_pairs.collect(), holders: Vec::new(), lower_bound: 0 };
        let mut holders = vec![Vec::new(); pair_count];
        let mut order = (0..cells.len()).collect_vec();
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        for cell in order {
            for pair in table.pairs_of(cell) {
                if holders[pair].len() < CANDIDATES {
                    holders[pair].push(cell);
                }
            }
        }
        let possible = |&(first, _, size, start): &(usize, usize, usize, usize)| {
            holders[start..start + sizes[first] * size]
                .iter()
                .filter(|cells| !cells.is_empty())
                .count()
        };
        table.lower_bound = table.axis_pairs.iter().map(possible).max().unwrap_or(1);
        table.holders = holders;
        table
    }

    fn pairs_of(&self, cell: usize) -> impl Iterator<Item = usize> {
        let value = move |axis: usize| self.columns[axis][cell] as usize;
        self.axis_pairs
            .iter()
            .map(move |&(first, second, size, start)| start + value(first) * size + value(second))
    }
}

struct Search<'a> {
    table: &'a Table,
    /// Oldest first.
    chosen: Vec<usize>,
    counts: Vec<u32>,
    weights: Vec<u64>,
    uncovered: indexmap::IndexSet<usize>,
    random: fastrand::Rng,
}

impl<'a> Search<'a> {
    fn new(table: &'a Table) -> Self {
        let possible = table.holders.iter().positions(|cells| !cells.is_empty());
        Self {
            table,
            chosen: Vec::new(),
            counts: vec![0; table.holders.len()],
            weights: vec![1; table.holders.len()],
            // The pairs with the fewest cells to choose from are taken first.
            uncovered: possible.sorted_by_key(|pair| Reverse(table.holders[*pair].len())).collect(),
            random: fastrand::Rng::with_seed(2),
        }
    }

    /// The weight of the pairs in `cell` that `count` chosen cells hold.
    fn weight(&self, cell: usize, count: u32) -> u64 {
        self.table
            .pairs_of(cell)
            .filter(|pair| self.counts[*pair] == count)
            .map(|pair| self.weights[pair])
            .sum()
    }

    fn add_best_for(&mut self, pair: usize, just_removed: Option<usize>) -> usize {
        let gain = |cell: &usize| (Some(*cell) != just_removed, self.weight(*cell, 0));
        let cell = self.table.holders[pair]
            .iter()
            .copied()
            .max_by_key(gain)
            .expect("a possible pair has a cell");
        for pair in self.table.pairs_of(cell) {
            self.counts[pair] += 1;
            self.uncovered.swap_remove(&pair);
        }
        self.chosen.push(cell);
        cell
    }

    fn remove_cheapest(&mut self, just_added: Option<usize>) -> usize {
        let loss = |cell: &usize| (Some(*cell) == just_added, self.weight(*cell, 1));
        let cell = self
            .chosen
            .remove(self.chosen.iter().position_min_by_key(loss).expect("a cover has cells"));
        for pair in self.table.pairs_of(cell) {
            self.counts[pair] -= 1;
            if self.counts[pair] == 0 {
                self.uncovered.insert(pair);
            }
        }
        cell
    }
}
