//! The words that pick cells.

use super::condition::is_cut_of;
use crate::model::axis::Value;

/// Words of an id in any order, with versions cut at a dot.
#[derive(Debug)]
pub(crate) struct Selector(Vec<String>);

impl Selector {
    pub(crate) fn new(text: &str) -> Self {
        let word = |word: &str| match word.strip_prefix("python") {
            Some(version) if !version.starts_with('_') => format!("py{version}"),
            _ => word.to_owned(),
        };
        Self(text.trim().to_lowercase().split('-').map(word).collect())
    }

    pub(crate) fn word_missing_from(
        &self,
        values: &[impl std::ops::Deref<Target = Value>],
    ) -> Option<&str> {
        let is_there = |word: &str| {
            values.iter().any(|value| !word.is_empty() && is_cut_of(word, &value.word))
        };
        self.0.iter().map(String::as_str).find(|word| !is_there(word))
    }
}
