//! What a build would do with certain options, as far as its files tell.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use regex::Regex;

use super::{regex, survey::Survey, text::Phrase};

/// A longer list of artifacts would say less than none.
pub(crate) const MOST_MADE: usize = 6;

#[derive(Default)]
pub(crate) struct Reading {
    /// The commands that may run, with their variables filled in.
    pub possible: String,
    /// Those that run in every cell.
    pub certain: String,
    /// The words that may name a source file, each with the folder that it starts from.
    pub named: BTreeSet<(PathBuf, String)>,
    /// The options that are off.
    pub switches: Vec<Switch>,
    /// The libraries without which it stops, each with whether that is certain.
    pub requires: BTreeMap<String, bool>,
    /// It downloads something, or enters a folder that is not there.
    pub needs_other_code: bool,
    /// The error of its own that it is certain to end with.
    pub stop: Option<String>,
    pub has_tests: bool,
    /// The files that it leaves. None are listed unless all can be told.
    pub made: Vec<String>,
}

/// An option, with the value that turns it on. One of make's goals has no value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Switch {
    pub name: String,
    pub value: Option<String>,
}

impl Switch {
    pub(crate) fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: Some(value.to_owned()) }
    }

    pub(crate) fn spelt(&self, start: &str) -> String {
        match &self.value {
            Some(value) => format!("{start}{}={value}", self.name),
            None => self.name.clone(),
        }
    }
}

impl Reading {
    pub(crate) fn add(&mut self, folder: &Path, line: &Phrase, is_certain: bool) {
        self.possible.extend([&line.possible, "\n"]);
        if is_certain {
            self.certain.extend([&line.certain, "\n"]);
        }
        let words = regex!(r"[\w./*${}%+-]+").find_iter(&line.possible);
        self.named.extend(words.map(|word| (folder.to_owned(), word.as_str().to_owned())));
    }

    /// Takes whole the build files below `folder` whose names match, where they cannot be followed.
    pub(crate) fn add_unread(&mut self, survey: &Survey, folder: &Path, names: &Regex) {
        for (path, text) in survey.build_files.iter().filter(|(path, _)| path.starts_with(folder)) {
            if names.is_match(&path.file_name().unwrap_or_default().to_string_lossy()) {
                self.add(path.parent().unwrap_or(folder), &Phrase::doubtful(text), false);
            }
        }
    }

    /// For a build that looks for its sources itself.
    pub(crate) fn add_all_sources(&mut self, folder: &Path) {
        self.named.insert((folder.to_owned(), "*.*".to_owned()));
    }

    pub(crate) fn require(&mut self, library: &str, is_certain: bool) {
        *self.requires.entry(library.to_owned()).or_default() |= is_certain;
    }

    pub(crate) fn stop_with(&mut self, message: &str) {
        let words = message.split_whitespace().take(16);
        self.stop.get_or_insert_with(|| itertools::join(words, " "));
    }

    pub(crate) fn offer(&mut self, switch: Switch) {
        if !self.switches.contains(&switch) {
            self.switches.push(switch);
        }
    }

    pub(crate) fn mentions(&self, pattern: &Regex) -> bool {
        pattern.is_match(&self.possible)
    }

    pub(crate) fn calls_nvcc(&self) -> bool {
        self.mentions(regex!(concat!(
            r"(?im)nvcc|\bcuda\(true",
            r"|^\s*(project|enable_language|add_languages)\b.*[\s('\x22]cuda\b",
            r"|^cuda_(add_\w+|compile\w*)\b|-x\s*cuda|CUDAExtension|bindgen_cuda|cudaforge"
        )))
    }
}
