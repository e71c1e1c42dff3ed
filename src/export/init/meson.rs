//! Meson projects.

use std::{collections::HashMap, path::Path};

use itertools::Itertools;

use super::{
    Draft,
    reading::{Reading, Switch},
    regex,
    survey::Survey,
    switches,
    text::{self, Branches, Phrase, Truth},
};
use crate::base::files;

const EVERY_MACHINE: [(&str, &str); 2] = [("system", "linux"), ("cpu_family", "x86_64")];
const MOST_FOLDERS: usize = 2000;
/// A condition that is longer was not written by hand.
const LONGEST_CONDITION: usize = 1000;

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) -> Reading {
    let (options, reading) = configure(survey, draft);
    let build = super::build_folder(survey);
    let setup = format!("meson setup {build} --buildtype=release");
    draft.build =
        vec![[setup].into_iter().chain(options).join(" "), format!("meson compile -C {build}")];
    draft.packages.insert("meson".into());
    draft.artifacts = vec![build.to_owned()];
    draft.test =
        reading.has_tests.then(|| format!("meson test -C {build} --no-rebuild --print-errorlogs"));
    reading
}

/// Gives the `-D` options to add. Also for a Python package that Meson builds.
pub(crate) fn configure(survey: &Survey, draft: &mut Draft) -> (Vec<String>, Reading) {
    draft.packages.extend(["ninja", "pkg-config"].map(str::to_owned));
    let (on, reading) = switches::choose(survey, draft, "-D", |on| {
        let machines = itertools::iproduct!(["host", "build", "target"], EVERY_MACHINE);
        let values = machines
            .map(|(machine, (fact, value))| (format!("{machine}_machine.{fact}()"), value.into()));
        let mut reader = MesonReader {
            survey,
            values: values.collect(),
            reading: Reading::default(),
            folders: 0,
        };
        reader.declare_options(on);
        reader.enter(Path::new(""), true);
        reader.reading
    });
    (on.iter().map(|switch| switch.spelt("-D")).collect(), reading)
}

/// One on each line, however many it was written on.
fn statements(text: &str) -> Vec<String> {
    let (mut all, mut depth) = (Vec::<String>::new(), 0);
    for line in text.replace("\\\n", " ").lines() {
        match all.last_mut().filter(|_| depth > 0) {
            Some(last) => last.extend([" ", line.trim()]),
            None => all.push(line.trim().to_owned()),
        }
        let code = regex!(r"'(?:[^'\\]|\\.)*'").replace_all(line, "");
        depth += code.matches(['(', '[', '{']).count();
        depth = depth.saturating_sub(code.matches([')', ']', '}']).count());
    }
    all
}

struct MesonReader<'a> {
    survey: &'a Survey,
    /// Of the variables that can be told, and of each `get_option('name')`.
    values: HashMap<String, String>,
    reading: Reading,
    folders: usize,
}

impl MesonReader<'_> {
    fn declare_options(&mut self, on: &[Switch]) {
        let text =
            self.survey.text("meson.options") + "\n" + &self.survey.text("meson_options.txt");
        for statement in statements(&text) {
            let field = |pattern: &regex::Regex| Some(pattern.captures(&statement)?[1].to_owned());
            let Some(name) = field(regex!(r"^option\s*\(\s*'([\w-]+)'")) else { continue };
            let kind = field(regex!(r"\btype\s*:\s*'(\w+)'")).unwrap_or_default();
            let given =
                on.iter().find(|switch| switch.name == name).and_then(|it| it.value.clone());
            let value = given.or(field(regex!(r"\bvalue\s*:\s*'?([\w.-]*)")));
            let value = value.or(field(regex!(r"choices\s*:\s*\[\s*'([^']*)")));
            let value = value.unwrap_or(if kind == "feature" { "auto" } else { "true" }.to_owned());
            match (kind.as_str(), value.as_str()) {
                ("boolean", "false") => self.reading.offer(Switch::new(&name, "true")),
                ("feature", "auto" | "disabled") => {
                    self.reading.offer(Switch::new(&name, "enabled"))
                }
                ("combo", value) if value != "cuda" && statement.contains("'cuda'") => {
                    self.reading.offer(Switch::new(&name, "cuda"));
                }
                ("array", _) => continue,
                _ => {}
            }
            self.values.insert(format!("get_option('{name}')"), value);
        }
    }

    fn value(&self, expression: &str) -> Option<String> {
        let expression = expression.trim();
        let literal = regex!(r"^(?:(true|false)|'([^']*)')$").captures(expression);
        if let Some(found) = literal {
            return Some(found.get(1).or(found.get(2))?.as_str().to_owned());
        }
        if let Some(found) =
            regex!(r"^(.*)\.(enabled|disabled|auto|allowed|found)\(\)$").captures(expression)
        {
            let state = self.value(&found[1])?;
            let is_so = match &found[2] {
                "allowed" | "found" => state != "disabled",
                asked => state == asked,
            };
            return Some(is_so.to_string());
        }
        self.values.get(expression).cloned()
    }

    fn truth(&self, condition: &str) -> Truth {
        let condition = condition.trim();
        if condition.len() > LONGEST_CONDITION || regex!(r"(^|\s)\(").is_match(condition) {
            return None;
        }
        for (joint, join) in [(" or ", text::either as fn(_, _) -> _), (" and ", text::both)] {
            if let Some((left, right)) = condition.split_once(joint) {
                return join(self.truth(left), self.truth(right));
            }
        }
        if let Some(rest) = condition.strip_prefix("not ") {
            return text::not(self.truth(rest));
        }
        match condition.split_once("==").or(condition.split_once("!=")) {
            Some((left, right)) => {
                Some((self.value(left)? == self.value(right)?) == condition.contains("=="))
            }
            None => self.value(condition)?.parse().ok(),
        }
    }

    fn enter(&mut self, folder: &Path, is_certain: bool) {
        self.folders += 1;
        let mut branches = Branches::default();
        let mut goes_on = is_certain.then_some(true);
        for statement in statements(&self.survey.text(folder.join("meson.build"))) {
            let (word, rest) = statement.split_once(' ').unwrap_or((&statement, ""));
            let runs = text::both(goes_on, branches.runs());
            match word {
                "if" => branches.open(self.truth(rest)),
                "elif" => branches.otherwise(self.truth(rest)),
                "else" => branches.otherwise(Some(true)),
                "foreach" => branches.open(None),
                "endif" | "endforeach" => branches.close(),
                "subdir_done()" => goes_on = text::both(goes_on, text::not(branches.runs())),
                _ => {}
            }
            if runs != Some(false) {
                self.statement(folder, &statement, runs.is_some());
            }
        }
    }

    fn statement(&mut self, folder: &Path, statement: &str, is_certain: bool) {
        let required = regex!(r"required\s*:\s*(get_option\('[\w-]+'\)|\w+)").captures(statement);
        let is_optional = required
            .is_some_and(|it| self.value(&it[1]).is_none_or(|it| it != "true" && it != "enabled"));
        let library =
            regex!(r"\b(?:dependency|find_library)\s*\(\s*'([\w+.-]+)'").captures(statement);
        let library = library.as_ref().map(|found| &found[1]);
        let is_absent = is_optional
            && library.is_some_and(|it| !regex!("^(cuda|threads|openmp|m)$").is_match(it));
        if let Some(found) = regex!(r"^(\w+)\s*\+?=(.*)").captures(statement) {
            let value = if is_absent { Some("disabled".to_owned()) } else { self.value(&found[2]) };
            match value.filter(|_| is_certain) {
                Some(value) => self.values.insert(found[1].to_owned(), value),
                None => self.values.remove(&found[1]),
            };
        }
        if is_absent || regex!(r"^(message|warning|summary)\b").is_match(statement) {
            return;
        }
        if let Some(library) = library {
            let has_fallback =
                statement.contains("fallback") || self.survey.has_folder(Path::new("subprojects"));
            self.reading.require(library, is_certain && !has_fallback);
        }
        if let Some(said) = statement.strip_prefix("error(").filter(|_| is_certain) {
            self.reading.stop_with(said.trim_matches(['\'', ')']));
        }
        self.reading.has_tests |= regex!(r"^test\s*\(").is_match(statement);
        self.reading.needs_other_code |= statement.contains("subproject(");
        if statement.contains("run_command") {
            self.reading.add_all_sources(folder);
        }
        let call = regex!(r"^(if\s+|\w+\s*=\s*)?(add_languages)").replace(statement, "$2");
        let line = regex!(r"get_option\('[\w-]+'\)").replace_all(&call, "");
        self.reading.add(folder, &Phrase::from(line), is_certain);
        if let Some(found) = regex!(r"^subdir\s*\(\s*'([^']+)'").captures(statement)
            && let inner = files::within_root(&folder.join(&found[1]))
            && inner.starts_with(folder)
            && inner != folder
            && self.folders < MOST_FOLDERS
        {
            self.enter(&inner, is_certain);
        }
    }
}
