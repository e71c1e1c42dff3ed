//! Follows a project's CMake files as far as that can be done without running anything.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use itertools::Itertools;

use super::{
    condition::{self, Condition},
    syntax::{self, Command},
    variables::Variables,
};
use crate::{
    base::files,
    export::init::{
        is_plain,
        reading::{Reading, Switch},
        regex,
        survey::{self, Survey},
        text::{self, Branches, Text, Truth, Work},
    },
};

const DEEPEST: usize = 24;
/// Of optional packages that turn out to be needed.
const MOST_RETRIES: usize = 8;

/// `given` are the `-D` options.
pub(super) fn read(survey: &Survey, given: &[&Switch]) -> Reading {
    let mut needed = Vec::new();
    loop {
        let mut reader = Reader {
            survey,
            needed: &needed,
            variables: Variables::new(),
            routines: HashMap::new(),
            reading: Reading::default(),
            folder: PathBuf::new(),
            last_not_found: None,
            knows_all_made: true,
            work: Work::default(),
            depth: 0,
        };
        let given = given.iter().map(|it| (it.name.clone(), it.value.iter().join("").into()));
        reader.variables.cache.extend(given);
        reader.enter(PathBuf::new(), true);
        let Reader { mut reading, last_not_found, knows_all_made, .. } = reader;
        match last_not_found.filter(|_| reading.stops && needed.len() < MOST_RETRIES) {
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
    body: Vec<Command>,
    has_own_scope: bool,
}

struct Reader<'a> {
    survey: &'a Survey,
    /// The packages that are not `REQUIRED`, and without which the build still stops.
    needed: &'a [String],
    variables: Variables,
    routines: HashMap<String, Rc<Routine>>,
    reading: Reading,
    folder: PathBuf,
    last_not_found: Option<String>,
    knows_all_made: bool,
    work: Work,
    depth: usize,
}

/// The project's folder is `/`.
fn absolute(path: &Path) -> Text {
    Path::new("/").join(path).components().as_path().to_string_lossy().into()
}

impl Reader<'_> {
    fn place(&self, path: &str) -> PathBuf {
        files::within_root(&self.folder.join(path))
    }

    fn set(&mut self, name: &str, value: impl Into<Text>) {
        self.variables.set(name, Some(value.into()), true, 0);
    }

    fn enter(&mut self, folder: PathBuf, is_certain: bool) {
        let file = folder.join("CMakeLists.txt");
        self.reading.needs_other_code |= !self.survey.has(&file);
        self.variables.scopes.push(HashMap::new());
        self.set("CMAKE_CURRENT_SOURCE_DIR", absolute(&folder));
        let outer = std::mem::replace(&mut self.folder, folder);
        self.include(&file, is_certain);
        // Only their last values count.
        for name in [
            "CMAKE_CUDA_ARCHITECTURES",
            "CMAKE_CUDA_FLAGS",
            "CMAKE_CUDA_FLAGS_RELEASE",
            "CUDA_NVCC_FLAGS",
        ] {
            if let Some(value) = self.variables.get(name) {
                self.reading.add(
                    &self.folder,
                    &Text::join([&name.into(), &value], " "),
                    is_certain,
                );
            }
        }
        self.folder = outer;
        self.variables.scopes.pop();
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

    fn run(&mut self, mut commands: &[Command], is_certain: bool) {
        self.depth += 1;
        let mut branches = Branches::default();
        let mut goes_on: Truth = is_certain.then_some(true);
        while let [command, rest @ ..] = commands {
            if self.work.is_too_much() || self.depth > DEEPEST || self.reading.stops {
                self.knows_all_made = false;
                break;
            }
            commands = rest;
            let words = self.variables.words(&command.arguments);
            self.work.add_step(words.iter().map(|(word, _)| word.possible.len() + 8).sum());
            let truth = || Condition { survey: self.survey, variables: &self.variables }.of(&words);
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

    fn block(&mut self, kind: &str, words: &[Text], body: &[Command], is_certain: bool) {
        let [Text { possible: name, .. }, rest @ ..] = words else { return };
        if let "function" | "macro" = kind {
            let parameters = rest.iter().map(|word| word.possible.clone()).collect();
            let routine =
                Routine { parameters, body: body.to_vec(), has_own_scope: kind == "function" };
            return drop(self.routines.insert(name.to_lowercase(), Rc::new(routine)));
        }
        let items = match rest.iter().map(|word| word.possible.as_str()).collect_vec()[..] {
            ["IN", "LISTS", list] => self.variables.get(list).unwrap_or_default(),
            ["IN", "ITEMS", ..] => Text::join(&rest[2..], ";"),
            ["IN" | "RANGE", ..] => Text::unknown(""),
            _ => Text::join(rest, ";"),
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

    fn command(&mut self, name: &str, words: &[Text], is_certain: bool) {
        let plain = words.iter().map(|word| word.possible.as_str()).collect_vec();
        let has = |word| plain.contains(&word);
        let mut is_noted = true;
        match (name, &plain[..]) {
            ("message", _) => {
                return self.reading.stops |=
                    is_certain && (has("FATAL_ERROR") || has("SEND_ERROR"));
            }
            ("option" | "cmake_dependent_option", [option, rest @ ..]) => {
                return self.option(
                    option,
                    words.get(2).filter(|_| rest.len() > 1).cloned().unwrap_or("OFF".into()),
                );
            }
            (
                "set"
                | "unset"
                | "list"
                | "string"
                | "file"
                | "aux_source_directory"
                | "get_filename_component",
                _,
            ) => {
                return self.assign(name, words, is_certain);
            }
            ("project", [project, ..]) => {
                for start in ["PROJECT", project] {
                    self.set(&format!("{start}_SOURCE_DIR"), absolute(&self.folder));
                    self.set(
                        &format!("{start}_IS_TOP_LEVEL"),
                        if self.folder == Path::new("") { "ON" } else { "OFF" },
                    );
                    self.variables.set_by_others.push(format!("{}_VERSION", start.to_uppercase()));
                }
                self.set("PROJECT_NAME", project);
                self.set("PROJECT_BINARY_DIR", Text::unknown("build"));
                self.variables.cache.entry("CMAKE_PROJECT_NAME".into()).or_insert(project.into());
            }
            ("check_language", [language]) => self.set(
                &format!("CMAKE_{language}_COMPILER"),
                if *language == "HIP" { "" } else { "found" },
            ),
            ("find_package", [package, ..]) => {
                is_noted = self.find_package(package, has("REQUIRED"))
            }
            ("add_subdirectory", [folder, ..]) => {
                self.knows_all_made &= words.len() == 1 && words[0].known().is_some();
                match words[0].known() {
                    Some(_) => self.enter(self.place(folder), is_certain),
                    None => {
                        self.reading.add_unread(self.survey, &self.folder, regex!("CMakeLists"))
                    }
                }
            }
            ("include", ["CTest"]) => self.option("BUILD_TESTING", "ON".into()),
            ("include", [file, ..]) => {
                let as_module = Path::new(file).with_extension("cmake");
                let mut modules =
                    self.survey.paths.iter().filter(|path| path.ends_with(&as_module));
                let path = Some(self.place(file)).filter(|path| self.survey.has(path));
                match path.or_else(|| modules.next().cloned()) {
                    Some(path) => self.include(&path, is_certain),
                    None => self.knows_all_made &= is_plain(file),
                }
            }
            ("add_executable" | "add_library" | "cuda_add_executable" | "cuda_add_library", _) => {
                self.add_target(name, &plain, is_certain);
            }
            ("add_test" | "gtest_add_tests", _) => {
                self.reading.has_tests |= survey::is_own(&self.folder)
            }
            _ if name.ends_with("_discover_tests") => {
                self.reading.has_tests |= survey::is_own(&self.folder)
            }
            _ if regex!(
                "^(fetchcontent_(makeavailable|populate)|externalproject_add|cpm(add|find)package)$"
            )
            .is_match(name) =>
            {
                (self.reading.needs_other_code, self.knows_all_made) = (true, false);
            }
            _ => self.call(name, words, is_certain),
        }
        let moves_files = regex!(
            r"\b(OUTPUT_NAME|PREFIX|SUFFIX|\w*POSTFIX|EXCLUDE_FROM_ALL|\w*_OUTPUT_DIRECTORY\w*|CUDA_\w+_COMPILATION)\b"
        );
        self.knows_all_made &=
            !plain.iter().any(|it| moves_files.is_match(it) && !it.contains("SEPARABLE"));
        if is_noted {
            let line = Text::join([&name.into()].into_iter().chain(words), " ");
            self.reading.add(&self.folder, &line, is_certain);
        }
    }

    fn option(&mut self, name: &str, default: Text) {
        self.variables.cache.entry(name.to_owned()).or_insert(default);
        let value = self.variables.get(name).unwrap_or_default();
        if value.known().is_some_and(|value| !condition::is_on(value)) && is_plain(name) {
            self.reading.offer(Switch::new(name, "ON"));
        }
    }

    /// Whether a cell would have it.
    fn find_package(&mut self, package: &str, is_required: bool) -> bool {
        let is_there = regex!("^(CUDA(Toolkit)?|Threads|OpenMP|Git)$").is_match(package);
        let is_found = is_there || is_required || self.needed.iter().any(|it| it == package);
        for name in [package, &package.to_uppercase()] {
            self.variables.cache.insert(format!("{name}_FOUND"), is_found.to_string().into());
        }
        if is_found {
            self.variables.set_by_others.push(format!("{}_", package.to_uppercase()));
            self.reading.requires.insert(package.to_owned());
        } else {
            self.last_not_found = Some(package.to_owned());
        }
        is_found
    }

    fn add_target(&mut self, command: &str, words: &[&str], is_certain: bool) {
        let has = |word| words.contains(&word);
        if ["ALIAS", "IMPORTED", "INTERFACE", "OBJECT"].into_iter().any(has) {
            return self.knows_all_made &= !has("OBJECT");
        }
        let name = words.first().copied().unwrap_or_default();
        let file = match () {
            () if command.ends_with("executable") => name.to_owned(),
            () if has("SHARED") || has("MODULE") => format!("lib{name}.so"),
            () if has("STATIC") => format!("lib{name}.a"),
            () => format!("lib{name}.{{a,so}}"),
        };
        // A short file says more than a long list.
        self.knows_all_made &= is_certain
            && is_plain(&self.folder.join(name).to_string_lossy())
            && self.reading.made.len() < 6;
        self.reading.made.push(self.folder.join(file).to_string_lossy().into_owned());
    }

    fn call(&mut self, name: &str, words: &[Text], is_certain: bool) {
        let Some(routine) = self.routines.get(name).cloned() else {
            let is_built_in = regex!(
                "^(add|target|set|include|link|install|mark|cmake|enable|export|configure|source)(_|$)"
            );
            self.knows_all_made &= is_built_in.is_match(name) || !name.contains("add");
            // Any of its words may be a variable that it sets.
            let outputs = words
                .iter()
                .filter(|_| !is_built_in.is_match(name) || name == "cmake_parse_arguments");
            for word in outputs.filter_map(Text::known).filter(|word| is_plain(word)) {
                match name {
                    "cmake_parse_arguments" => {
                        self.variables.set_by_others.push(format!("{}_", word.to_uppercase()))
                    }
                    _ => self.variables.set(word, Some(Text::unknown(word)), false, 0),
                }
            }
            if name.starts_with("pkg_") && words.contains(&"REQUIRED".into()) {
                let modules =
                    words[1..].iter().filter_map(|it| regex!(r"^[a-z][\w+-]*").find(&it.possible));
                self.reading.requires.extend(modules.map(|module| module.as_str().to_owned()));
            }
            return;
        };
        self.variables.scopes.extend(routine.has_own_scope.then(HashMap::new));
        let numbered = (0..words.len()).map(|place| format!("ARGV{place}"));
        for (name, word) in routine.parameters.iter().cloned().zip(words).chain(numbered.zip(words))
        {
            self.set(&name, word.clone());
        }
        self.set("ARGV", Text::join(words, ";"));
        self.set("ARGN", Text::join(words.iter().skip(routine.parameters.len()), ";"));
        self.run(&routine.body, is_certain);
        self.variables.scopes.pop_if(|_| routine.has_own_scope);
    }

    fn assign(&mut self, command: &str, words: &[Text], is_certain: bool) {
        let plain = words.iter().map(|word| word.possible.as_str()).collect_vec();
        let old = |name: &str| self.variables.get(name).unwrap_or_default();
        let files = |pattern: &str, depth: &str| {
            let path = self.place(pattern);
            let pattern = path.with_file_name(depth).join(path.file_name().unwrap_or_default());
            self.survey.matching(&pattern).into_iter().map(|path| absolute(&path)).collect_vec()
        };
        let (name, value) = match (command, &plain[..]) {
            ("set", [name, .., "PARENT_SCOPE"]) => {
                let value = Text::join(&words[1..words.len() - 1], ";");
                return self.variables.set(name, Some(value), is_certain, 1);
            }
            ("set", [name, rest @ ..])
                if let Some(end) = rest.iter().position(|it| *it == "CACHE") =>
            {
                let value = Text::join(&words[1..=end], ";");
                match rest {
                    [.., "FORCE"] | [.., "INTERNAL", _] => {
                        let value = if is_certain { value } else { old(name).or(&value) };
                        self.variables.cache.insert((*name).to_owned(), value);
                    }
                    [.., "BOOL", _] => self.option(name, value),
                    _ => {
                        let value = if is_certain { value } else { Text::default().or(&value) };
                        self.variables.cache.entry((*name).to_owned()).or_insert(value);
                    }
                }
                return;
            }
            ("set" | "unset", [name] | [name, "CACHE"]) => {
                return self.variables.set(name, None, is_certain, 0);
            }
            ("set", [name, ..]) => (name, Text::join(&words[1..], ";")),
            ("list", ["APPEND" | "PREPEND", name, ..]) => {
                (name, Text::join([&old(name)].into_iter().chain(&words[2..]), ";"))
            }
            ("string", ["APPEND", name, ..]) => {
                (name, Text::join([&old(name)].into_iter().chain(&words[2..]), ""))
            }
            ("string", ["TOUPPER", value, name]) if words[1].known().is_some() => {
                (name, value.to_uppercase().into())
            }
            ("string", ["TOLOWER", value, name]) if words[1].known().is_some() => {
                (name, value.to_lowercase().into())
            }
            ("file", [how @ ("GLOB" | "GLOB_RECURSE"), name, patterns @ ..]) => {
                let depth = if *how == "GLOB" { "" } else { "**" };
                let found = patterns
                    .iter()
                    .filter(|it| it.contains(['*', '.']))
                    .flat_map(|it| files(it, depth));
                (name, Text::join(&found.collect_vec(), ";"))
            }
            ("file", ["DOWNLOAD", ..]) => return self.reading.needs_other_code = true,
            ("aux_source_directory", [folder, name]) => (
                name,
                Text::join([&old(name)].into_iter().chain(&files(&format!("{folder}/*"), "")), ";"),
            ),
            ("get_filename_component", [name, path, "NAME_WE"]) if words[1].known().is_some() => {
                (name, survey::stem(path.as_ref()).into())
            }
            ("get_filename_component", [name, ..])
            | ("list", [_, name, ..])
            | ("string" | "file", [.., name]) => {
                // `string(REPLACE a b OUT …)` has its output in the middle.
                let outputs = plain
                    .iter()
                    .skip(1)
                    .filter(|it| command == "string" && regex!(r"^[A-Za-z_]\w*$").is_match(it));
                let value = Text::unknown(&format!(" {}", old(name).possible));
                for output in
                    outputs.chain([name]).chain(plain.last().filter(|_| command == "list"))
                {
                    self.variables.set(output, Some(value.clone()), true, 0);
                }
                return;
            }
            _ => return,
        };
        self.knows_all_made &= !regex!("_OUTPUT_(DIRECTORY|PATH)|POSTFIX|_(PRE|SUF)FIX$")
            .is_match(name)
            || *name == "CMAKE_INSTALL_PREFIX";
        // It may reach a target by a way that is not followed here.
        if !name.contains("ARCH") && regex!(r"-[lD]\w").is_match(&value.possible) {
            self.reading.add(&self.folder, &Text::doubtful(&format!(" {}", value.possible)), false);
        }
        self.variables.set(name, Some(value), is_certain, 0);
    }
}
