//! What each of CMake's commands means for the build.

use std::path::Path;

use itertools::Itertools;

use super::{CmakeReader, absolute};
use crate::export::init::{
    cmake::condition,
    is_plain,
    reading::{MOST_MADE, Switch},
    regex, survey,
    text::Phrase,
};

impl CmakeReader<'_> {
    pub(super) fn command(&mut self, name: &str, words: &[Phrase], is_certain: bool) {
        let plain = words.iter().map(|word| word.possible.as_str()).collect_vec();
        let has = |word| plain.contains(&word);
        let mut is_noted = true;
        match (name, &plain[..]) {
            ("message", ["FATAL_ERROR" | "SEND_ERROR", said @ ..]) if self.always(is_certain) => {
                return self.reading.stop_with(&said.concat());
            }
            ("message", _) => return,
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
                        if self.folder.is_empty() { "ON" } else { "OFF" },
                    );
                    self.variables.set_by_others.push(format!("{}_VERSION", start.to_uppercase()));
                }
                self.set("PROJECT_NAME", project);
                self.set("PROJECT_BINARY_DIR", Phrase::unknown("build"));
                self.variables.cache.entry("CMAKE_PROJECT_NAME".into()).or_insert(project.into());
            }
            ("check_language", [language]) => self.set(
                &format!("CMAKE_{language}_COMPILER"),
                if *language == "HIP" { "" } else { "found" },
            ),
            ("find_package", [package, ..]) => {
                is_noted = self.find_package(package, has("REQUIRED"), self.always(is_certain));
                if is_noted && *package == "Boost" && has("system") {
                    self.reading.require("boost_system", self.always(is_certain));
                }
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
                self.add_target(name, &plain, self.always(is_certain));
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
        let moves_files = regex!(concat!(
            r"\b(OUTPUT_NAME|PREFIX|SUFFIX|\w*POSTFIX|EXCLUDE_FROM_ALL",
            r"|\w*_OUTPUT_DIRECTORY\w*|CUDA_\w+_COMPILATION)\b"
        ));
        self.knows_all_made &=
            !plain.iter().any(|it| moves_files.is_match(it) && !it.contains("SEPARABLE"));
        if is_noted {
            let line = Phrase::join([&name.into()].into_iter().chain(words), " ");
            self.note(&line, is_certain);
        }
    }

    pub(super) fn option(&mut self, name: &str, default: Phrase) {
        self.variables.cache.entry(name.to_owned()).or_insert(default);
        let value = self.variables.get(name).unwrap_or_default();
        if value.known().is_some_and(|value| !condition::is_on(value)) && is_plain(name) {
            self.reading.offer(Switch::new(name, "ON"));
        }
    }

    /// Whether a cell would have it.
    fn find_package(&mut self, package: &str, is_required: bool, is_certain: bool) -> bool {
        let is_there = regex!("^(CUDA(Toolkit)?|Threads|OpenMP|Git)$").is_match(package);
        let is_found = is_there || is_required || self.needed.iter().any(|it| it == package);
        for name in [package, &package.to_uppercase()] {
            self.variables.cache.insert(format!("{name}_FOUND"), is_found.to_string().into());
        }
        if is_found {
            self.variables.set_by_others.push(format!("{}_", package.to_uppercase()));
            // The project's own module may well find it among the project's files.
            let module = format!("Find{package}.cmake");
            let has_module = self.survey.paths.iter().any(|path| path.ends_with(&module));
            self.reading.require(package, is_certain && !has_module);
        } else if self.reading.stop.is_none() {
            self.last_not_found = Some(package.to_owned());
        }
        is_found
    }

    fn add_target(&mut self, command: &str, words: &[&str], is_certain: bool) {
        let has = |word| words.contains(&word);
        let name = words.first().copied().unwrap_or_default();
        self.targets.insert(name.to_owned(), is_certain);
        if ["ALIAS", "IMPORTED", "INTERFACE", "OBJECT"].into_iter().any(has) {
            return self.knows_all_made &= !has("OBJECT");
        }
        let file = match () {
            () if command.ends_with("executable") => name.to_owned(),
            () if has("SHARED") || has("MODULE") => format!("lib{name}.so"),
            () if has("STATIC") => format!("lib{name}.a"),
            () => format!("lib{name}.{{a,so}}"),
        };
        self.knows_all_made &= is_certain
            && is_plain(&self.folder.join(name).to_string_lossy())
            && self.reading.made.len() < MOST_MADE;
        self.reading.made.push(self.folder.join(file).to_string_lossy().into_owned());
    }

    fn call(&mut self, name: &str, words: &[Phrase], is_certain: bool) {
        let Some(routine) = self.routines.get(name).cloned() else {
            let is_built_in = regex!(concat!(
                "^(add|target|set|include|link|install|mark|cmake",
                "|enable|export|configure|source)(_|$)"
            ));
            self.knows_all_made &= is_built_in.is_match(name) || !name.contains("add");
            // Any of its words may be a variable that it sets.
            let outputs = words
                .iter()
                .filter(|_| !is_built_in.is_match(name) || name == "cmake_parse_arguments");
            for word in outputs.filter_map(Phrase::known).filter(|word| is_plain(word)) {
                match name {
                    "cmake_parse_arguments" => {
                        self.variables.set_by_others.push(format!("{}_", word.to_uppercase()))
                    }
                    _ => self.variables.set(word, Some(Phrase::unknown(word)), false, 0),
                }
            }
            if name.starts_with("pkg_") && words.contains(&"REQUIRED".into()) {
                let modules =
                    words[1..].iter().filter_map(|it| regex!(r"^[a-z][\w+-]*").find(&it.possible));
                let is_certain = self.always(is_certain);
                modules.for_each(|module| self.reading.require(module.as_str(), is_certain));
            }
            return;
        };
        let run = |reader: &mut Self, is_certain| {
            let numbered = (0..words.len()).map(|place| format!("ARGV{place}"));
            for (name, word) in
                routine.parameters.iter().cloned().zip(words).chain(numbered.zip(words))
            {
                reader.set(&name, word.clone());
            }
            reader.set("ARGV", Phrase::join(words, ";"));
            reader.set("ARGN", Phrase::join(words.iter().skip(routine.parameters.len()), ";"));
            reader.set("ARGC", words.len().to_string());
            reader.run(&routine.body, is_certain);
        };
        match routine.has_own_scope {
            true => self.in_a_scope(is_certain, |reader| run(reader, true)),
            false => run(self, is_certain),
        }
    }
}
