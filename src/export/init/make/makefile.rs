//! The rules of one Makefile, and of those that it includes.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{
    NAMES,
    variables::{MakeVariables, split_outside},
};
use crate::{
    base::files,
    export::init::{
        is_plain,
        reading::Switch,
        regex,
        survey::Survey,
        text::{self, Branches, Phrase, Truth},
    },
};

const MOST_INCLUDED: usize = 64;

pub(super) struct Makefile<'a> {
    pub folder: PathBuf,
    pub variables: MakeVariables<'a>,
    pub exported: Vec<String>,
    pub rules: IndexMap<String, MakeRule>,
    /// Those that a condition does not rule out, as they are written.
    pub lines: String,
    pub switches: Vec<Switch>,
    /// It has rules that could not be read.
    pub is_partial: bool,
    pub stop: Option<String>,
    included: usize,
}

#[derive(Default)]
pub(super) struct MakeRule {
    pub prerequisites: Phrase,
    /// Each line with whether it is certain.
    pub recipe: Vec<(String, bool)>,
}

impl<'a> Makefile<'a> {
    pub(super) fn read(
        survey: &Survey,
        folder: &Path,
        name: Option<&str>,
        variables: MakeVariables<'a>,
    ) -> Self {
        let mut file = Self {
            folder: folder.to_owned(),
            variables,
            exported: Vec::new(),
            rules: IndexMap::new(),
            lines: String::new(),
            switches: Vec::new(),
            is_partial: false,
            stop: None,
            included: 0,
        };
        let name = name.or(NAMES.into_iter().find(|name| survey.has(folder.join(name))));
        file.include(survey, name.unwrap_or("Makefile"), true);
        file
    }

    fn include(&mut self, survey: &Survey, name: &str, is_certain: bool) {
        let path = files::within_root(&self.folder.join(name));
        self.included += 1;
        if self.included > MOST_INCLUDED || self.variables.work.is_too_much() {
            return;
        }
        let assignment = regex!(r"^(?:override\s+)?(export\s+)?([\w.-]+)\s*([:?+!]*)=\s*(.*)");
        let whole = survey.whole(path).replace("\\\n", " ");
        self.variables.work.add_step(whole.len());
        let whole = regex!(r"(?m)(^|[^\\\n])#.*").replace_all(&whole, "$1");
        let (mut branches, mut targets) = (Branches::default(), Vec::<String>::new());
        let mut lines = whole.lines();
        while let Some(line) = lines.next() {
            let bare = line.trim();
            let (word, rest) = bare.split_at(bare.find([' ', '\t', '(']).unwrap_or(bare.len()));
            let runs = text::both(is_certain.then_some(true), branches.runs());
            let is_live = runs != Some(false);
            match word {
                _ if line.starts_with('\t') && !targets.is_empty() => {
                    for target in targets.iter().filter(|_| is_live) {
                        self.rules[target].recipe.push((bare.to_owned(), runs.is_some()));
                    }
                }
                "ifdef" | "ifndef" | "ifeq" | "ifneq" => {
                    branches.open(self.condition(bare, is_live))
                }
                "else" if rest.is_empty() => branches.otherwise(Some(true)),
                "else" => branches.otherwise(self.condition(rest.trim(), true)),
                "endif" => branches.close(),
                "define" => {
                    let body =
                        itertools::join(lines.by_ref().take_while(|it| it.trim() != "endef"), "\n");
                    self.variables.assign(rest.trim_matches([' ', '=']), "", &body, runs.is_some());
                }
                _ if !is_live || bare.is_empty() => {}
                "include" | "-include" | "sinclude" => {
                    let names = self.variables.expand(rest);
                    self.is_partial |= word == "include" && names.known().is_none();
                    for name in names.possible.split_whitespace() {
                        self.include(survey, name, runs.is_some() && names.known().is_some());
                    }
                }
                _ if let Some(found) = assignment.captures(bare) => {
                    self.variables.assign(&found[2], &found[3], found[4].trim(), runs.is_some());
                    self.exported.extend(found.get(1).map(|_| found[2].to_owned()));
                    targets.clear();
                }
                "export" if rest.is_empty() => {
                    self.exported.extend(self.variables.as_written().map(|(name, _)| name.clone()));
                }
                "export" => self.exported.extend(rest.split_whitespace().map(str::to_owned)),
                _ if let Some(said) = bare.strip_prefix("$(error") => {
                    self.stop =
                        self.stop.take().or(runs.map(|_| said.trim_end_matches(')').to_owned()));
                }
                _ => targets = self.rule(bare, runs.is_some()),
            }
            if is_live {
                self.lines.extend([line, "\n"]);
            }
        }
    }

    /// Gives its targets.
    fn rule(&mut self, line: &str, is_certain: bool) -> Vec<String> {
        let Some((targets, rest)) = split_outside(line, &[':']) else {
            self.is_partial |= line.contains("$(eval");
            return Vec::new();
        };
        let (rest, recipe) = split_outside(rest, &[';']).unwrap_or((rest, ""));
        // As in `app: LIBS += -lcufft`.
        let (rest, recipe) =
            if split_outside(rest, &['=']).is_some() { ("", rest) } else { (rest, recipe) };
        let (targets, rest) = match split_outside(rest.trim_start_matches(':'), &[':']) {
            Some((pattern, rest)) => (pattern, rest),
            None => (targets, rest.trim_start_matches(':')),
        };
        let (targets, needed) = (self.variables.expand(targets), self.variables.expand(rest));
        self.is_partial |= targets.known().is_none();
        let needed = if is_certain { needed } else { Phrase::doubtful(&needed.possible) };
        let pattern = |target: &str| {
            regex!(r"^\.(\w+)\.o$").replace(target, "%.o").trim_start_matches("./").to_owned()
        };
        let targets: Vec<_> = targets.possible.split_whitespace().map(pattern).collect();
        for target in &targets {
            let rule = self.rules.entry(target.clone()).or_default();
            rule.prerequisites = Phrase::join([&rule.prerequisites, &needed], " ");
            rule.recipe.extend(
                (!recipe.trim().is_empty()).then(|| (recipe.trim().to_owned(), is_certain)),
            );
        }
        targets
    }

    fn condition(&mut self, line: &str, is_live: bool) -> Truth {
        let found = regex!(r"^if(n?)(def|eq)\s*(.*)").captures(line)?;
        let (_, [negation, test, rest]) = found.extract();
        let (left, right) = match (test, rest.strip_prefix('(')) {
            ("def", _) => (format!("$({rest})"), ""),
            (_, Some(rest)) => {
                split_outside(rest.strip_suffix(')')?, &[',']).map(|(a, b)| (a.to_owned(), b))?
            }
            _ => rest.split_once(' ').map(|(a, b)| (a.to_owned(), b))?,
        };
        let side = |text: &str| {
            Some(
                self.variables
                    .expand(text)
                    .known()?
                    .trim_matches([' ', '\t', '"', '\''])
                    .to_owned(),
            )
        };
        let values = [side(&left)?, side(right)?];
        let is_off = |value: &str| regex!("(?i)^(|0|no?|off|false)$").is_match(value);
        let both_sides = format!("{left} {right}");
        let name =
            regex!(r"\$[({](\w+)[)}]").captures(&both_sides).map(|found| found[1].to_owned());
        let on = values.iter().find(|value| !is_off(value)).map_or("1", String::as_str);
        if let Some(name) =
            name.filter(|it| is_live && is_off(self.variables.value(it).possible.trim()))
            && regex!("(?i)^(1|y(es)?|on|true)$").is_match(on)
        {
            self.switches.push(Switch::new(&name, on));
        }
        // As in `ifeq ($(BACKEND),cuda)`.
        if let Some(found) = regex!(r"^\$[({](\w+)[)}]\s+((?i)cuda)$").captures(both_sides.trim()) {
            self.switches.extend(
                (is_live && values[0] != values[1]).then(|| Switch::new(&found[1], &found[2])),
            );
        }
        Some((values[0] == values[1]) ^ (test == "def") ^ (negation == "n"))
    }

    pub(super) fn default_goal(&self) -> String {
        let chosen = self.variables.value(".DEFAULT_GOAL").possible;
        let first =
            self.rules.keys().find(|target| !target.starts_with('.') && !target.contains('%'));
        Some(chosen).filter(|goal| !goal.is_empty()).or(first.cloned()).unwrap_or_default()
    }

    /// Where the default goal does not build the project, or also runs it.
    pub(super) fn better_goals(&self) -> Option<String> {
        let default = self.default_goal();
        if self.only_runs(&default) {
            let needed = self.rules[&default].prerequisites.known();
            return needed
                .filter(|it| it.split_whitespace().all(is_plain))
                .map(|it| it.trim().to_owned());
        }
        let builds_nothing = regex!(r"^(help|usage|clean|.*\.o)$").is_match(&default);
        ["all", "build"]
            .map(str::to_owned)
            .into_iter()
            .find(|goal| builds_nothing && self.rules.contains_key(goal))
    }

    /// Its commands start the programs that it depends on.
    fn only_runs(&self, goal: &str) -> bool {
        self.rules.get(goal).is_some_and(|rule| {
            let runs = |(line, _): &(String, bool)| {
                regex!(r"^[@\s-]*\./").is_match(&self.variables.expand(line).possible)
            };
            let is_script = |(line, _): &(String, bool)| regex!(r"\.(sh|py|pl)\b|>").is_match(line);
            !rule.prerequisites.possible.is_empty()
                && !rule.recipe.is_empty()
                && rule.recipe.iter().all(|line| runs(line) && !is_script(line))
        })
    }

    /// One that only builds a program called `test` is none.
    pub(super) fn test_goal(&self) -> Option<String> {
        let runs = |goal: &str| {
            let recipe = self.rules.get(goal).map_or(&[][..], |rule| &rule.recipe);
            let only_builds =
                regex!(r"^[@\s-]*(echo|mkdir|rm|cp)\b|\s-[oc]\s|\bmake(\s+-C\s*\S+)?\s*$");
            recipe
                .iter()
                .any(|(line, _)| !only_builds.is_match(&self.variables.expand(line).possible))
        };
        let named =
            ["check", "test", "tests"].map(str::to_owned).into_iter().find(|goal| runs(goal));
        named.or(Some(self.default_goal()).filter(|goal| self.only_runs(goal) && is_plain(goal)))
    }

    /// The goals that a user could name.
    pub(super) fn goals(&self) -> impl Iterator<Item = &String> {
        self.rules.keys().filter(|goal| is_plain(goal) && !goal.contains(['.', '/']))
    }
}
