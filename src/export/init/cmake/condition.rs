//! What `if()` says.

use std::{collections::HashMap, path::Path};

use super::variables::CmakeVariables;
use crate::{
    base::files,
    export::init::{
        regex,
        survey::Survey,
        text::{self, Phrase, Truth},
    },
};

/// A condition that is longer was not written by hand.
const MOST_WORDS: usize = 200;

type Word = (Phrase, bool);

pub(super) fn is_on(value: &str) -> bool {
    !regex!(r"(?i)^(|0|off|no?|false|ignore|(.*-)?notfound)$").is_match(value)
}

pub(super) struct IfCondition<'a> {
    pub survey: &'a Survey,
    pub variables: &'a CmakeVariables,
    /// Those declared so far, each with whether that is certain.
    pub targets: &'a HashMap<String, bool>,
}

fn keyword(word: &Word) -> &str {
    word.0.known().filter(|_| !word.1).unwrap_or_default()
}

impl IfCondition<'_> {
    pub(super) fn of(&self, words: &[Word]) -> Truth {
        if words.len() > MOST_WORDS {
            return None;
        }
        // CMake gives AND and OR the same rank, and goes from the left.
        let mut depth = 0;
        let last_joint = words.iter().rposition(|word| {
            depth += i32::from(keyword(word) == ")") - i32::from(keyword(word) == "(");
            depth == 0 && ["AND", "OR"].contains(&keyword(word))
        });
        if let Some(at) = last_joint {
            let join = if keyword(&words[at]) == "AND" { text::both } else { text::either };
            return join(self.of(&words[..at]), self.of(&words[at + 1..]));
        }
        match words {
            [] => Some(false),
            [first, rest @ ..] if keyword(first) == "NOT" => text::not(self.of(rest)),
            [first, inner @ .., _] if keyword(first) == "(" => self.of(inner),
            [word] => {
                let is_constant =
                    regex!(r"(?i)^(on|y(es)?|true|[1-9]\d*)$").is_match(word.0.known()?);
                let value = self.variables.get(keyword(word)).unwrap_or_default();
                Some(is_constant || is_on(value.known()?))
            }
            [test, word] => self.unary(keyword(test), word.0.known()?),
            [left, test, right] => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                match keyword(test) {
                    "STREQUAL" | "EQUAL" => Some(left == right),
                    "MATCHES" => Some(regex::Regex::new(&right).ok()?.is_match(&left)),
                    "IN_LIST" => Some(right.split(';').any(|item| item == left)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn unary(&self, test: &str, word: &str) -> Truth {
        match test {
            "DEFINED" if word.starts_with("ENV{") => (!word.contains("CUDA")).then_some(false),
            "DEFINED" => {
                self.variables.get(word).map_or(Some(false), |it| it.known().map(|_| true))
            }
            // A package that was found may have declared it.
            "TARGET" if word.contains("::") => None,
            "TARGET" => {
                self.targets.get(word).map_or(Some(false), |is_certain| is_certain.then_some(true))
            }
            "EXISTS" | "IS_DIRECTORY" => {
                self.survey.has_folder(&files::within_root(Path::new(word))).then_some(true)
            }
            _ => None,
        }
    }

    fn value(&self, word: &Word) -> Option<String> {
        let text = self.variables.get(keyword(word)).unwrap_or_else(|| word.0.clone());
        text.known().map(|it| if it == "/" { it } else { it.trim_end_matches('/') }.to_owned())
    }
}
