//! YAML as a tree of text with positions. No scalar becomes a number, so `3.10` stays `3.10`.

use std::fmt;

use anyhow::Result;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned};

use super::problems::{Problems, Span};

const MAX_DEPTH: usize = 32;
/// Counts every use of an alias as what it stands for.
const MAX_EVENTS: usize = 100_000;

#[derive(Debug)]
pub(crate) struct YamlNode {
    pub at: Span,
    pub shape: Shape,
}

#[derive(Debug)]
pub(crate) enum Shape {
    Null,
    Text(String),
    List(Vec<YamlNode>),
    Map(Vec<(YamlNode, YamlNode)>),
}

pub(crate) fn parse(source: &str, problems: &mut Problems) -> Option<YamlNode> {
    let options = serde_saphyr::options! {
        // Reported later, together with the file's other mistakes.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_events: MAX_EVENTS,
            enforce_alias_anchor_ratio: false,
        },
    };
    match serde_saphyr::from_str_with_options::<Spanned<Raw>>(source, options) {
        Ok(raw) => Some(node(raw, source)),
        Err(error) => {
            let message = error.to_string();
            let help = if message.contains("budget") || message.contains("limit") {
                format!(
                    "a file may nest {MAX_DEPTH} deep and hold {MAX_EVENTS} values, with its \
                     aliases written out"
                )
            } else {
                "indent with spaces, and put quotes round text that holds `: ` or starts with `*`, \
                 `>`, `{` or `[`"
                    .to_owned()
            };
            let at = error.location().map_or_default(|at| span_in(source, at));
            // The parser points at the value before a line that is indented with a tab.
            let tab = source[at.0..].find('\t').filter(|_| message.contains("found a tab"));
            let at = tab.map_or(at, |tab| Span(at.0 + tab, at.0 + tab + 1));
            let message = message.rsplit_once(" at line ").map_or(&*message, |(what, _)| what);
            problems.add(at, format!("this is not valid YAML: {message}"), help);
            None
        }
    }
}

/// A syntax error has only a line and a column.
fn span_in(source: &str, location: Location) -> Span {
    let lines_before = (location.line() as usize).saturating_sub(1);
    let line: usize = source.split_inclusive('\n').take(lines_before).map(str::len).sum();
    let columns_before = (location.column() as usize).saturating_sub(1);
    let column: usize = source[line..].chars().take(columns_before).map(char::len_utf8).sum();
    Span(line + column, line + column + location.span().byte_len().unwrap_or(1) as usize)
}

fn span(location: Location) -> Span {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    Span(start, start + location.span().byte_len().unwrap_or(0) as usize)
}

fn node(raw: Spanned<Raw>, source: &str) -> YamlNode {
    let at = span(raw.defined);
    let typed = || source.get(at.0..at.1).unwrap_or_default().to_owned();
    let shape = match raw.value {
        Raw::Null => Shape::Null,
        Raw::Text(text) => Shape::Text(text),
        Raw::Typed => Shape::Text(typed()),
        Raw::List(items) => Shape::List(items.into_iter().map(|item| node(item, source)).collect()),
        Raw::Map(entries) => {
            let entry = |(key, value)| (node(key, source), node(value, source));
            Shape::Map(entries.into_iter().map(entry).collect())
        }
    };
    YamlNode { at, shape }
}

enum Raw {
    Null,
    Text(String),
    /// A number or a boolean, whose spelling only the source has.
    Typed,
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! typed_scalars {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E>(self, _: $kind) -> Result<Raw, E> { Ok(Raw::Typed) })*
    };
}

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    typed_scalars!(visit_bool: bool, visit_f64: f64);
    typed_scalars!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_none<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Raw::Map)
    }
}
