//! A file's mistakes, gathered so that one pass shows them all.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::mistake::{Mistake, mistake};

const MOST_SHOWN: usize = 50;

/// A run of bytes in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(pub usize, pub usize);

#[derive(Debug, Default)]
pub struct Problems(Vec<(Span, Mistake)>);

impl Problems {
    pub fn add(&mut self, at: Span, message: impl Into<String>, help: impl Into<String>) {
        self.0.push((at, mistake(message, help)));
    }

    /// The value, or nothing once its mistake is on the list.
    pub fn check<T>(&mut self, at: Span, result: Result<T, Mistake>) -> Option<T> {
        result.map_err(|mistake| self.0.push((at, mistake))).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn render(mut self, name: &str, source: &str) -> String {
        self.0.sort();
        self.0.dedup();
        let count = self.0.len();
        let mut text = format!("{name} has {}", crate::base::text::counted(count, "mistake"));
        for (Span(start, end), mistake) in self.0.iter().take(MOST_SHOWN) {
            let start = source.floor_char_boundary(*start);
            let line_end = source[start..].find(['\r', '\n']).map_or(source.len(), |at| start + at);
            let span = start..source.floor_char_boundary((*end).clamp(start, line_end));
            let snippet = Snippet::source(source).path(name);
            let group = (Level::ERROR.primary_title(&mistake.message))
                .element(snippet.annotation(AnnotationKind::Primary.span(span)))
                .element(Level::HELP.message(&mistake.help));
            text += "\n\n";
            text += &Renderer::plain().render(&[group]);
        }
        text
    }
}
