//! The catalogue's regular expressions, each compiled only when a log comes close to matching it.

use std::{ops::Range, sync::OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{
    catalogue::CATALOGUE,
    keywords::{Keyword, required},
};

/// What `"` stands for: any quotation mark, be it curly, escaped or garbled.
const QUOTE: &str = r#"(?:['"`?\\\x80-\xff]{1,8}|\\u201[89]|&quot;|&#x27;|&#39;)"#;

#[derive(Deserialize)]
#[serde(from = "String")]
pub(crate) struct LinePattern {
    source: String,
    compiled: OnceLock<Regex>,
}

impl From<String> for LinePattern {
    fn from(source: String) -> Self {
        let compiled = OnceLock::new();
        Self { source, compiled }
    }
}

impl LinePattern {
    pub(crate) fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        let regex = self.regex();
        // Saying no is cheaper without asking where.
        let found = regex.is_match(text).then(|| regex.find(text))??;
        Some(found.range())
    }

    pub(crate) fn is_match(&self, text: &[u8]) -> bool {
        self.regex().is_match(text)
    }

    /// Plain strings of which every match holds at least one.
    pub(crate) fn keywords(&self) -> Vec<Keyword> {
        let mut parser = regex_syntax::ParserBuilder::new();
        let mut parser = parser.unicode(false).utf8(false).build();
        let hir = parser.parse(&self.expanded());
        let keywords = hir.ok().as_ref().and_then(required);
        keywords.unwrap_or_else(|| panic!("invalid, or without a fixed word: {}", self.source))
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            RegexBuilder::new(&self.expanded())
                .unicode(false)
                .case_insensitive(true)
                .multi_line(true)
                .crlf(true)
                .build()
                .expect("the tests compile every pattern")
        })
    }

    fn expanded(&self) -> String {
        let mut source = self.source.clone();
        for (name, term) in &CATALOGUE.terms {
            if source.contains(name) {
                source = source.replace(name, &format!("(?:{term})"));
            }
        }
        source.replace('"', QUOTE)
    }
}

pub(crate) fn any_match(patterns: &[LinePattern], text: &[u8]) -> bool {
    patterns.iter().any(|pattern| pattern.is_match(text))
}
