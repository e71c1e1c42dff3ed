//! make's variables and functions, as they would come out in a cell.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::export::init::{
    reading::Switch,
    regex,
    survey::Survey,
    text::{Phrase, Work},
};

const IN_EVERY_CELL: [(&str, &str); 7] = [
    ("RM", "rm -f"),
    ("CUDA_HOME", "/usr/local/cuda"),
    ("CUDA_PATH", "/usr/local/cuda"),
    ("CC", "gcc"),
    ("CXX", "g++"),
    ("MAKE", "make"),
    ("CURDIR", "."),
];
const SHELL_ANSWERS: [(&str, &str); 6] = [
    ("uname", "Linux"),
    ("uname -s", "Linux"),
    ("uname -m", "x86_64"),
    ("pwd", "."),
    ("which nvcc", "/usr/local/cuda/bin/nvcc"),
    ("command -v nvcc", "/usr/local/cuda/bin/nvcc"),
];
const DEEPEST: usize = 24;

#[derive(Clone)]
pub(super) struct MakeVariables<'a> {
    survey: &'a Survey,
    folder: PathBuf,
    /// Not yet expanded.
    values: IndexMap<String, Phrase>,
    /// The command line sets these.
    given: Vec<String>,
    pub work: Work,
}

/// Splits `text` at the first `wanted` that is in no brackets.
pub(super) fn split_outside<'a>(text: &'a str, wanted: &[char]) -> Option<(&'a str, &'a str)> {
    let mut depth = 0;
    let (at, _) = text.char_indices().find(|(_, letter)| {
        let is_it = depth == 0 && wanted.contains(letter);
        depth += i32::from("({".contains(*letter)) - i32::from(")}".contains(*letter));
        is_it
    })?;
    Some((&text[..at], &text[at + 1..]))
}

/// What `%` stands for, if `word` fits `pattern`.
pub(super) fn stem<'a>(pattern: &str, word: &'a str) -> Option<&'a str> {
    match pattern.split_once('%') {
        Some((start, end)) => word.strip_circumfix(start, end),
        None => (pattern == word).then_some(""),
    }
}

impl<'a> MakeVariables<'a> {
    pub(super) fn new(survey: &'a Survey, arguments: &[Switch]) -> Self {
        let given =
            arguments.iter().filter_map(|it| Some((it.name.as_str(), it.value.as_deref()?)));
        let values = IN_EVERY_CELL.into_iter().chain(given.clone());
        Self {
            survey,
            folder: PathBuf::new(),
            values: values.map(|(name, value)| (name.to_owned(), value.into())).collect(),
            given: given.map(|(name, _)| name.to_owned()).collect(),
            work: Work::default(),
        }
    }

    /// Those that a make in another folder starts with, as if all were exported.
    pub(super) fn inherited(&self, folder: &Path, exported: &[String]) -> Self {
        let mut inner = Self {
            folder: folder.to_owned(),
            work: self.work.clone(),
            ..Self::new(self.survey, &[])
        };
        let names = self.given.iter().chain(exported);
        inner.values.extend(names.map(|name| (name.clone(), self.value(name))));
        inner.given.clone_from(&self.given);
        inner
    }

    pub(super) fn as_written(&self) -> impl Iterator<Item = (&String, &Phrase)> {
        self.values.iter()
    }

    /// `how` is what stands before the `=`.
    pub(super) fn assign(&mut self, name: &str, how: &str, written: &str, is_certain: bool) {
        let old = self.values.get(name).cloned();
        let new = match (how, &old) {
            _ if self.given.iter().any(|given| given == name) => return,
            ("?", Some(_)) => return,
            ("+", Some(old)) => Phrase::join([old, &written.into()], " "),
            ("!", _) => Phrase::unknown(&format!(" {written}")),
            (":" | "::", _) => self.expand(written),
            _ => written.into(),
        };
        let new = if is_certain { new } else { old.unwrap_or_default().or(&new) };
        self.values.insert(name.to_owned(), new);
    }

    pub(super) fn value(&self, name: &str) -> Phrase {
        self.variable(name, 0)
    }

    pub(super) fn expand(&self, text: &str) -> Phrase {
        self.expand_within(text, 0)
    }

    fn variable(&self, name: &str, depth: usize) -> Phrase {
        let Some(written) = self.values.get(name) else { return Phrase::default() };
        let expanded = self.expand_within(&written.possible, depth + 1);
        match written.known() {
            Some(_) => expanded,
            None => Phrase {
                certain: self.expand_within(&written.certain, depth + 1).certain,
                ..expanded
            },
        }
    }

    fn expand_within(&self, mut text: &str, depth: usize) -> Phrase {
        let mut expanded = Phrase::default();
        while let Some(start) = regex!(r"\$[({$]").find(text) {
            expanded.push(&text[..start.start()].into());
            text = &text[start.end()..];
            let Some((inside, rest)) =
                split_outside(text, &[')', '}']).filter(|_| start.as_str() != "$$")
            else {
                expanded.push(&Phrase::unknown(""));
                continue;
            };
            text = rest;
            let value = match self.work.is_too_much() || depth > DEEPEST {
                true => Phrase::unknown(""),
                false => self.reference(inside, depth + 1),
            };
            self.work.add_step(value.possible.len());
            expanded.push(&value);
        }
        expanded.push(&text.into());
        expanded
    }

    fn reference(&self, inside: &str, depth: usize) -> Phrase {
        let (function, mut rest) = inside
            .split_once(' ')
            .filter(|(name, _)| regex!("^[a-z-]+$").is_match(name))
            .unwrap_or(("", inside));
        let mut arguments = Vec::new();
        while let Some((first, others)) =
            split_outside(rest, &[',']).filter(|_| function != "shell")
        {
            arguments.push(self.expand_within(first, depth));
            rest = others;
        }
        arguments.push(self.expand_within(rest, depth));
        let known: Option<Vec<_>> = arguments.iter().map(Phrase::known).collect();
        let answer = known.and_then(|known| match (function, &known[..]) {
            ("", [name]) => Some(match name.split([':', '=']).collect_vec()[..] {
                [name, from, to] => {
                    let start = if from.contains('%') { "" } else { "%" };
                    self.reference(&format!("patsubst {start}{from},{start}{to},$({name})"), depth)
                }
                _ => self.variable(name, depth),
            }),
            _ => self.function(function, &known).map(Phrase::from),
        });
        answer.unwrap_or_else(|| {
            Phrase::unknown(&format!(" {}", Phrase::join(&arguments, " ").possible))
        })
    }

    fn function(&self, name: &str, arguments: &[&str]) -> Option<String> {
        let each = |change: &dyn Fn(&str) -> Option<String>| {
            Some(arguments.last()?.split_whitespace().filter_map(change).join(" "))
        };
        let fits = |patterns: &str, word: &str| {
            patterns.split_whitespace().any(|it| stem(it, word).is_some())
        };
        match (name, arguments) {
            ("strip" | "sort" | "abspath" | "realpath", _) => each(&|word| Some(word.to_owned())),
            ("subst", [from, to, text]) => (!from.is_empty()).then(|| text.replace(from, to)),
            ("patsubst", [from, to, _]) => each(&|word| {
                Some(
                    stem(from.trim(), word)
                        .map_or(word.to_owned(), |it| to.trim().replacen('%', it, 1)),
                )
            }),
            ("addprefix", [start, _]) => each(&|word| Some(format!("{}{word}", start.trim()))),
            ("addsuffix", [end, _]) => each(&|word| Some(format!("{word}{}", end.trim()))),
            ("basename", _) => {
                each(&|word| Some(Path::new(word).with_extension("").to_str()?.to_owned()))
            }
            ("notdir", _) => each(&|word| word.rsplit('/').next().map(str::to_owned)),
            ("filter", [patterns, _]) => {
                each(&|word| fits(patterns, word).then(|| word.to_owned()))
            }
            ("filter-out", [patterns, _]) => {
                each(&|word| (!fits(patterns, word)).then(|| word.to_owned()))
            }
            ("findstring", [part, text]) => {
                Some(if text.contains(part) { part } else { "" }.to_owned())
            }
            ("if", [test, branches @ ..]) => Some(
                branches
                    .get(usize::from(test.trim().is_empty()))
                    .copied()
                    .unwrap_or_default()
                    .to_owned(),
            ),
            ("wildcard", [patterns]) if !patterns.trim().starts_with('/') => each(&|pattern| {
                let found = self.survey.matching(&self.folder.join(pattern));
                let found =
                    found.iter().filter_map(|path| pathdiff::diff_paths(path, &self.folder));
                Some(found.map(|path| path.display().to_string()).join(" "))
            }),
            ("shell", [command]) => {
                let command = command.split("2>").next()?.trim();
                SHELL_ANSWERS
                    .iter()
                    .find(|(it, _)| *it == command)
                    .map(|(_, answer)| (*answer).to_owned())
            }
            _ => None,
        }
    }
}
