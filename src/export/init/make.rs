//! Makefiles. Asking make itself would run their `$(shell)` calls on this machine.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Captures;

use super::{Draft, is_plain, regex, survey::Survey};

/// In the order that make tries them.
pub(crate) const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const MOST_NESTING: usize = 6;
const LONGEST_VALUE: usize = 1 << 14;

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) {
    let text = NAMES.iter().map(|name| survey.text(name)).find(|text| !text.is_empty());
    let makefile = Makefile::read(text.unwrap_or_default());
    let first =
        makefile.rules.keys().find(|target| !target.starts_with('.') && !target.contains('%'));
    let default = makefile.variables.get(".DEFAULT_GOAL").or(first).map_or("", String::as_str);
    let better = ["all", "build"].into_iter().find(|goal| {
        ["help", "usage", "clean"].contains(&default) && makefile.rules.contains_key(*goal)
    });
    draft.build = vec![[r#"make -j"$JOBS""#].into_iter().chain(better).join(" ")];
    let made = makefile.files_of(better.unwrap_or(default), MOST_NESTING).unwrap_or_default();
    draft.artifacts = made.into_iter().unique().collect();
    if makefile.rules.contains_key("test") {
        draft.suggested_test = "make test";
    }
    if survey.mentions(regex!(r"\bcmake\b")) {
        draft.packages.insert("cmake".into());
    }
}

#[derive(Default)]
struct Makefile {
    /// One whose value depends on a condition keeps a `$` in it.
    variables: HashMap<String, String>,
    rules: IndexMap<String, MakeRule>,
}

#[derive(Default)]
struct MakeRule {
    prerequisites: Vec<String>,
    recipe: String,
}

impl Makefile {
    fn read(text: &str) -> Self {
        let mut file = Self::default();
        let (mut current, mut depth) = (Vec::<String>::new(), 0);
        let assignment = regex!(r"^\s*(?:(?:override|export)\s+)*([\w.-]+)\s*([:?+!]*)=\s*(.*)");
        for line in text.replace("\\\n", " ").lines() {
            let (mut recipe, word) = ("", line.split_whitespace().next().unwrap_or_default());
            if line.starts_with('\t') {
                recipe = line;
            } else if regex!(r"^ifn?(eq|def)\b").is_match(word) {
                depth += 1;
            } else if word == "endif" {
                depth -= 1;
            } else if let Some(found) = assignment.captures(line) {
                let value = if depth > 0 || &found[2] == "!" {
                    "$".into()
                } else {
                    file.expand(found[3].trim())
                };
                let known = file.variables.entry(found[1].to_owned()).or_default();
                match &found[2] {
                    "+" => *known += &format!(" {value}"),
                    "?" if !known.is_empty() => {}
                    _ => *known = value,
                }
            } else if let Some((targets, rest)) = file.expand(line).split_once(':') {
                let prerequisites = rest.split([';', '|']).next().unwrap_or_default();
                recipe = line.split_once(';').map_or("", |(_, recipe)| recipe);
                current = targets.split_whitespace().map(str::to_owned).collect();
                for target in &current {
                    let rule = file.rules.entry(target.clone()).or_default();
                    rule.prerequisites.extend(prerequisites.split_whitespace().map(str::to_owned));
                }
            }
            for target in &current {
                file.rules[target].recipe += recipe;
            }
        }
        file
    }

    /// Variables and `$(NAME:.cu=.o)`. Functions are left as they are.
    fn expand(&self, text: &str) -> String {
        let value = |found: &Captures| match (self.variables.get(&found[1]), found.get(2)) {
            (Some(value), _) if value.len() > LONGEST_VALUE => "$".to_owned(),
            (Some(value), None) => value.clone(),
            (Some(value), Some(ending)) => {
                let changed = |word: &str| match word.strip_suffix(ending.as_str()) {
                    Some(stem) => format!("{stem}{}", &found[3]),
                    None => word.to_owned(),
                };
                value.split_whitespace().map(changed).join(" ")
            }
            (None, _) => found[0].to_owned(),
        };
        let variable = regex!(r"\$[({]([\w.-]+)(?::%?([\w.]+)=%?([\w.]*))?[)}]");
        variable.replace_all(text, value).into_owned()
    }

    /// The files that making `target` leaves behind. Nothing, where that cannot be told.
    fn files_of(&self, target: &str, nesting: usize) -> Option<Vec<String>> {
        let target = target.trim_start_matches("./");
        let nesting = nesting.checked_sub(1).filter(|_| is_plain(target))?;
        let Some(rule) = self.rules.get(target) else {
            let has_patterns = self.rules.keys().any(|target| target.contains('%'));
            return has_patterns.then(|| vec![target.to_owned()]);
        };
        let recipe = self.expand(&rule.recipe);
        let outputs = regex!(r"\s(?:-o\s*|rcs\s+)(\S+)")
            .captures_iter(&recipe)
            .map(|found| found[1].replace("$@", target).trim_start_matches("./").to_owned());
        let outputs = outputs.filter(|file| !file.ends_with(".o") || file == target).collect_vec();
        if outputs.is_empty() {
            let does_nothing =
                |line: &str| regex!(r"^[\s@-]*((echo|mkdir|printf)\b|$)").is_match(line);
            if !recipe.split('\t').all(does_nothing) {
                return None;
            }
            let each = rule.prerequisites.iter().map(|name| self.files_of(name, nesting));
            return each.collect::<Option<Vec<_>>>().map(|files| files.concat());
        }
        // A program may load its kernels from files beside it.
        let kernels = rule
            .prerequisites
            .iter()
            .filter(|name| regex!(r"\.(ptx|cubin|fatbin)$").is_match(name));
        let files = outputs.into_iter().chain(kernels.cloned()).collect_vec();
        let is_moved = regex!(r"\b(cd|mv|rm)\s").is_match(&recipe);
        Some(files).filter(|files| !is_moved && files.iter().all(|file| is_plain(file)))
    }
}
