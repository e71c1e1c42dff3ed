//! Dotted version numbers, and ranges of them.

use std::{cmp::Ordering, fmt, str::FromStr};

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Numbers between dots. `3.10` is newer than `3.9`, and is not `3.1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version(Vec<u32>);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a version")]
pub struct BadVersion(String);

impl Version {
    pub fn parts(&self) -> &[u32] {
        &self.0
    }

    pub fn major(&self) -> u32 {
        self.0[0]
    }

    /// The first `count` numbers.
    pub fn cut(&self, count: usize) -> Self {
        Self(self.0.iter().copied().take(count).collect())
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// Compares at the precision of `bound`, so that 12.9.1 is not above 12.9.
    pub fn cmp_to_bound(&self, bound: &Self) -> Ordering {
        let padded = self.0.iter().copied().chain(std::iter::repeat(0));
        padded.take(bound.0.len()).cmp(bound.0.iter().copied())
    }
}

impl From<u32> for Version {
    fn from(major: u32) -> Self {
        Self(vec![major])
    }
}

impl FromStr for Version {
    type Err = BadVersion;

    fn from_str(text: &str) -> Result<Self, BadVersion> {
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        let parts: Option<_> = text.split('.').map(number).collect();
        parts.map(Self).ok_or_else(|| BadVersion(text.to_owned()))
    }
}

impl TryFrom<String> for Version {
    type Error = BadVersion;

    fn try_from(text: String) -> Result<Self, BadVersion> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().join("."))
    }
}

/// Bounds that must all hold: `12`, `12.x`, `>=12.4, <13`, `12.4..12.9`, `12.4-12.9` or `12.4+`.
#[derive(Clone, Debug, PartialEq)]
pub struct Range(Vec<(Relation, Version)>);

type Relation = &'static [Ordering];

const AT_LEAST: Relation = &[Ordering::Greater, Ordering::Equal];
const AT_MOST: Relation = &[Ordering::Less, Ordering::Equal];
const EQUAL: Relation = &[Ordering::Equal];
const OPERATORS: [(&str, Relation); 8] = [
    (">=", AT_LEAST),
    ("<=", AT_MOST),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("==", EQUAL),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
    ("=", EQUAL),
    ("", EQUAL),
];

impl Range {
    pub fn contains(&self, version: &Version) -> bool {
        (self.0.iter()).all(|(allowed, bound)| allowed.contains(&version.cmp_to_bound(bound)))
    }

    /// The version, where this is a plain one and not a span.
    pub fn plain(&self) -> Option<&Version> {
        match self.0.as_slice() {
            [(EQUAL, version)] => Some(version),
            _ => None,
        }
    }

    pub fn bounds(&self) -> impl Iterator<Item = &Version> {
        self.0.iter().map(|(_, bound)| bound)
    }
}

impl FromStr for Range {
    type Err = BadVersion;

    fn from_str(text: &str) -> Result<Self, BadVersion> {
        let bad = || BadVersion(text.to_owned());
        let version = |text: &str| {
            let text = text.trim().trim_end_matches(".x").trim_end_matches(".*");
            text.parse::<Version>().map_err(|_| bad())
        };
        let span = (["..=", "..", "-"].iter()).find_map(|between| text.split_once(between));
        if let Some((low, high)) = span {
            return Ok(Self(vec![(AT_LEAST, version(low)?), (AT_MOST, version(high)?)]));
        }
        if let Some(low) = text.strip_suffix('+') {
            return Ok(Self(vec![(AT_LEAST, version(low)?)]));
        }
        let mut bounds = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (comparison, after) = (OPERATORS.iter())
                .find_map(|(sign, meaning)| Some((*meaning, rest.strip_prefix(sign)?.trim_start())))
                .ok_or_else(bad)?;
            let end = after.find([',', ' ', '<', '>', '!']).unwrap_or(after.len());
            bounds.push((comparison, version(&after[..end])?));
            rest = after[end..].trim_start_matches([',', ' ']);
        }
        // `12.4 12.6` is a list without its brackets, not one range.
        let listed = bounds.len() > 1 && bounds.iter().any(|(sign, _)| *sign == EQUAL);
        if bounds.is_empty() || listed { Err(bad()) } else { Ok(Self(bounds)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_hold_what_they_say() {
        let all = ["3.1", "3.10", "12.4", "12.9.1", "13.0"];
        for (range, expected) in [
            ("3.1", "3.1"),
            ("12", "12.4 12.9.1"),
            ("12.x", "12.4 12.9.1"),
            ("<=12.9", "3.1 3.10 12.4 12.9.1"),
            (">12", "13.0"),
            (">= 3.9, < 13", "3.10 12.4 12.9.1"),
            (">=3.9 <13 !=12.4", "3.10 12.9.1"),
            ("12.4..12.9", "12.4 12.9.1"),
            ("3.2 - 12.4", "3.10 12.4"),
            ("12.5+", "12.9.1 13.0"),
        ] {
            let range: Range = range.parse().unwrap();
            let held = all.iter().filter(|text| range.contains(&text.parse().unwrap()));
            assert_eq!(held.format(" ").to_string(), expected, "{range:?}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "twelve", "12.", ">=", "12,6", "12.4 12.6", "-1", "1.+2"] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }
}
