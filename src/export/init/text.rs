//! Text in a build file, of which a part may depend on what only running the build would tell.

use std::{cell::Cell, rc::Rc};

/// Past this a value counts as unknown, so that one which doubles itself ends.
const LONGEST: usize = 1 << 17;

/// In bytes of text for one reading, so that files which go round in circles end.
const MOST_WORK: usize = 8 << 20;
const WORK_OF_A_STEP: usize = 100;

/// Its clones count together.
#[derive(Clone, Default)]
pub(crate) struct Work(Rc<Cell<usize>>);

impl Work {
    pub(crate) fn add_step(&self, bytes: usize) {
        self.0.update(|done| done + WORK_OF_A_STEP + bytes);
    }

    pub(crate) fn is_too_much(&self) -> bool {
        self.0.get() > MOST_WORK
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Phrase {
    /// Whatever it may hold. A `$` stands where that cannot be told.
    pub possible: String,
    /// What it holds in any case.
    pub certain: String,
}

/// Nothing, where the answer cannot be told.
pub(crate) type Truth = Option<bool>;

pub(crate) fn both(a: Truth, b: Truth) -> Truth {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

pub(crate) fn either(a: Truth, b: Truth) -> Truth {
    not(both(not(a), not(b)))
}

pub(crate) fn not(truth: Truth) -> Truth {
    truth.map(|it| !it)
}

impl<T: AsRef<str>> From<T> for Phrase {
    fn from(text: T) -> Self {
        Self { possible: text.as_ref().to_owned(), certain: text.as_ref().to_owned() }
    }
}

impl Phrase {
    pub(crate) fn unknown(hint: &str) -> Self {
        Self { possible: format!("${hint}"), certain: String::new() }
    }

    pub(crate) fn doubtful(text: &str) -> Self {
        Self { possible: text.to_owned(), certain: String::new() }
    }

    pub(crate) fn known(&self) -> Option<&str> {
        (self.possible == self.certain).then_some(&self.certain)
    }

    pub(crate) fn push(&mut self, more: &Self) {
        if self.possible.len() + more.possible.len() > LONGEST {
            return self.possible.push('$');
        }
        self.possible += &more.possible;
        self.certain += &more.certain;
    }

    pub(crate) fn join<'a>(items: impl IntoIterator<Item = &'a Self>, between: &str) -> Self {
        let mut whole = Self::default();
        for item in items.into_iter().filter(|item| !item.possible.is_empty()) {
            if !whole.possible.is_empty() {
                whole.push(&between.into());
            }
            whole.push(item);
        }
        whole
    }

    /// After an assignment of `new` that may or may not happen.
    pub(crate) fn or(&self, new: &Self) -> Self {
        if self == new {
            return self.clone();
        }
        let only_adds = new.possible.contains(&self.possible);
        let mut merged = Self::join((!only_adds).then_some(self).into_iter().chain([new]), " ");
        merged.certain = if only_adds { self.certain.clone() } else { String::new() };
        merged
    }
}

/// The `if` blocks that a line of a build file stands in.
#[derive(Default)]
pub(crate) struct Branches(Vec<Branch>);

struct Branch {
    is_taken: Truth,
    is_an_earlier_taken: Truth,
}

impl Branches {
    pub(crate) fn runs(&self) -> Truth {
        self.0.iter().map(|branch| branch.is_taken).fold(Some(true), both)
    }

    pub(crate) fn open(&mut self, condition: Truth) {
        self.0.push(Branch { is_taken: condition, is_an_earlier_taken: Some(false) });
    }

    /// `else` has a condition that is true.
    pub(crate) fn otherwise(&mut self, condition: Truth) {
        if let Some(Branch { is_taken, is_an_earlier_taken }) = self.0.last_mut() {
            *is_an_earlier_taken = either(*is_an_earlier_taken, *is_taken);
            *is_taken = both(not(*is_an_earlier_taken), condition);
        }
    }

    pub(crate) fn close(&mut self) {
        self.0.pop();
    }
}
