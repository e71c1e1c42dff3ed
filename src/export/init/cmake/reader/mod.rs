//! Follows a project's CMake files as far as that can be done without running anything.

mod assignments;
mod commands;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use itertools::Itertools;

use super::{
    condition::IfCondition,
    syntax::{self, CmakeCommand},
    variables::CmakeVariables,
};
use crate::{
    base::files,
    export::init::{
        is_plain,
        reading::{Reading, Switch},
        survey::Survey,
        text::{self, Branches, Phrase, Truth, Work},
    },
};

/// Of these, the last value in each folder counts.
const WATCHED: [&str; 5] = [
    "CMAKE_CUDA_ARCHITECTURES",
    "CMAKE_CUDA_FLAGS",
    "CMAKE_CUDA_FLAGS_RELEASE",
    "CUDA_NVCC_FLAGS",
    "Boost_USE_STATIC_LIBS",
];
const DEEPEST: usize = 24;
/// Of optional packages that turn out to be needed.
const MOST_RETRIES: usize = 8;

/// `given` are the `-D` options.
pub(super) fn read(survey: &Survey, given: &[&Switch]) -> Reading {
    let mut needed = Vec::new();
    loop {
        let mut reader = CmakeReader {
            survey,
            needed: &needed,
            variables: CmakeVariables::new(),
            routines: HashMap::new(),
            reading: Reading::default(),
            folder: PathBuf::new(),
            last_not_found: None,
            targets: HashMap::new(),
            is_scope_in_doubt: false,
            knows_all_made: true,
            work: Work::default(),
            depth: 0,
        };
        let given = given.iter().map(|it| (it.name.clone(), it.value.iter().join("").into()));
        reader.variables.cache.extend(given);
        reader.enter(PathBuf::new(), true);
        let CmakeReader { mut reading, last_not_found, knows_all_made, .. } = reader;
        match last_not_found.filter(|_| reading.stop.is_some() && needed.len() < MOST_RETRIES) {
            Some(package) => needed.push(package),
            None => {
                reading.made.retain(|_| knows_all_made);
                return reading;
            }
        }
    }
}

/// A function or a macro.
struct Routine {
    parameters: Vec<String>,
    body: Vec<CmakeCommand>,
    has_own_scope: bool,
}

struct CmakeReader<'a> {
    survey: &'a Survey,
    /// The packages that are not `REQUIRED`, and without which the build still stops.
    needed: &'a [String],
    variables: CmakeVariables,
    routines: HashMap<String, Rc<Routine>>,
    reading: Reading,
    folder: PathBuf,
    last_not_found: Option<String>,
    targets: HashMap<String, bool>,
    /// This function or folder may not be entered at all. Its own variables are still known.
    is_scope_in_doubt: bool,
    knows_all_made: bool,
    work: Work,
    depth: usize,
}

/// The project's folder is `/`.
fn absolute(path: &Path) -> Phrase {
    Path::new("/").join(path).components().as_path().to_string_lossy().into()
}

impl CmakeReader<'_> {
    fn place(&self, path: &str) -> PathBuf {
        files::within_root(&self.folder.join(path))
    }

    fn set(&mut self, name: &str, value: impl Into<Phrase>) {
        self.variables.set(name, Some(value.into()), true, 0);
    }

    fn enter(&mut self, folder: PathBuf, is_certain: bool) {
        let file = folder.join("CMakeLists.txt");
        self.reading.needs_other_code |= !self.survey.has(&file);
        let outer = std::mem::replace(&mut self.folder, folder);
        self.in_a_scope(is_certain, |reader| {
            reader.set("CMAKE_CURRENT_SOURCE_DIR", absolute(&reader.folder));
            reader.include(&file, true);
            for name in WATCHED {
                if let Some(value) = reader.variables.get(name) {
                    reader.note(&Phrase::join([&name.into(), &value], " "), true);
                }
            }
        });
        self.folder = outer;
    }

    fn in_a_scope(&mut self, is_certain: bool, work: impl FnOnce(&mut Self)) {
        let was_in_doubt = self.is_scope_in_doubt;
        self.is_scope_in_doubt |= !is_certain;
        self.variables.scopes.push(HashMap::new());
        work(self);
        self.variables.scopes.pop();
        self.is_scope_in_doubt = was_in_doubt;
    }

    /// For what outlasts this scope.
    fn always(&self, is_certain: bool) -> bool {
        is_certain && !self.is_scope_in_doubt
    }

    fn note(&mut self, line: &Phrase, is_certain: bool) {
        let is_certain = self.always(is_certain);
        self.reading.add(&self.folder, line, is_certain);
    }

    /// As in `if(BACKEND STREQUAL "cuda")`.
    fn offer_backend(&mut self, condition: &[(Phrase, bool)]) {
        for [(name, _), (test, _), (value, _)] in condition.array_windows() {
            let is_set_here =
                self.variables.scopes.iter().any(|scope| scope.contains_key(&name.possible));
            let now = self.variables.get(&name.possible).unwrap_or_default();
            if test.possible == "STREQUAL"
                && value.possible.eq_ignore_ascii_case("cuda")
                && is_plain(&name.possible)
                && !is_set_here
                && now != *value
            {
                self.reading.offer(Switch::new(&name.possible, &value.possible));
            }
        }
    }

    fn include(&mut self, file: &Path, is_certain: bool) {
        const HERE: &str = "CMAKE_CURRENT_LIST_DIR";
        let outer = self.variables.get(HERE).unwrap_or_default();
        self.set(HERE, absolute(file.parent().unwrap_or(file)));
        let text = self.survey.whole(file);
        self.work.add_step(text.len());
        self.run(&syntax::parse(&text), is_certain);
        self.set(HERE, outer);
    }

    fn run(&mut self, mut commands: &[CmakeCommand], is_certain: bool) {
        self.depth += 1;
        let mut branches = Branches::default();
        let mut goes_on: Truth = is_certain.then_some(true);
        while let [command, rest @ ..] = commands {
            if self.work.is_too_much() || self.depth > DEEPEST {
                self.knows_all_made = false;
                break;
            }
            commands = rest;
            let words = self.variables.words(&command.arguments);
            self.work.add_step(words.iter().map(|(word, _)| word.possible.len() + 8).sum());
            if command.name.ends_with("if") {
                self.offer_backend(&words);
            }
            let truth = || {
                IfCondition {
                    survey: self.survey,
                    variables: &self.variables,
                    targets: &self.targets,
                }
                .of(&words)
            };
            let runs = text::both(goes_on, branches.runs());
            match command.name.as_str() {
                "if" => branches.open(truth()),
                "elseif" => branches.otherwise(truth()),
                "else" => branches.otherwise(Some(true)),
                "endif" => branches.close(),
                _ if runs == Some(false) => {}
                "return" | "break" | "continue" => {
                    goes_on = text::both(goes_on, text::not(branches.runs()))
                }
                name => {
                    let words = words.into_iter().map(|(word, _)| word).collect_vec();
                    if ["function", "macro", "foreach", "while"].contains(&name) {
                        let body;
                        (body, commands) = syntax::block(name, rest);
                        self.block(name, &words, body, runs.is_some());
                    } else {
                        self.command(name, &words, runs.is_some());
                    }
                }
            }
        }
        self.depth -= 1;
    }

    fn block(&mut self, kind: &str, words: &[Phrase], body: &[CmakeCommand], is_certain: bool) {
        let [Phrase { possible: name, .. }, rest @ ..] = words else { return };
        if let "function" | "macro" = kind {
            let parameters = rest.iter().map(|word| word.possible.clone()).collect();
            let routine =
                Routine { parameters, body: body.to_vec(), has_own_scope: kind == "function" };
            return drop(self.routines.insert(name.to_lowercase(), Rc::new(routine)));
        }
        let items = match rest.iter().map(|word| word.possible.as_str()).collect_vec()[..] {
            ["IN", "LISTS", list] => self.variables.get(list).unwrap_or_default(),
            ["IN", "ITEMS", ..] => Phrase::join(&rest[2..], ";"),
            ["IN" | "RANGE", ..] => Phrase::unknown(""),
            _ => Phrase::join(rest, ";"),
        };
        match items.known().filter(|_| kind == "foreach") {
            Some(items) => items.split(';').filter(|item| !item.is_empty()).for_each(|item| {
                self.set(name, item);
                self.run(body, is_certain);
            }),
            None => {
                self.set(name, items);
                self.run(body, false);
            }
        }
    }
}
