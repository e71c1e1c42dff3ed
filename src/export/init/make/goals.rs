//! What make would run for its goals, here and in the Makefiles that it calls.

use std::{collections::HashSet, path::Path};

use itertools::Itertools;

use super::{
    makefile::{MakeRule, Makefile},
    variables::{MakeVariables, stem},
};
use crate::{
    base::files,
    export::init::{
        is_plain,
        reading::{MOST_MADE, Reading, Switch},
        regex, sources,
        survey::Survey,
        text::Phrase,
    },
};

const MOST_MAKEFILES: usize = 200;
const MOST_NESTING: usize = 6;

/// A call of make.
struct MakeCall<'a> {
    file: Makefile<'a>,
    goals: Vec<String>,
    is_certain: bool,
}

/// Also gives the Makefiles that it read, the top one first.
pub(super) fn follow<'a>(survey: &'a Survey, arguments: &[Switch]) -> (Reading, Vec<Makefile<'a>>) {
    let file = Makefile::read(survey, Path::new(""), None, MakeVariables::new(survey, arguments));
    let goals = arguments.iter().filter(|it| it.value.is_none()).map(|it| it.name.clone());
    let mut goals = goals.collect_vec();
    let mut reading = Reading::default();
    if goals.is_empty() {
        let default = file.better_goals().unwrap_or_else(|| file.default_goal());
        goals.extend(default.split(' ').map(str::to_owned));
        let others = file.goals().filter(|goal| **goal != goals[0]);
        reading.switches.extend(others.map(|goal| Switch { name: goal.clone(), value: None }));
    }
    let made = goals.iter().map(|goal| files_of(&file, goal, MOST_NESTING));
    let made = made.collect::<Option<Vec<_>>>().map(|made| made.concat());
    reading.made =
        made.filter(|made| made.len() <= MOST_MADE && !file.is_partial).unwrap_or_default();
    let (mut waiting, mut files) = (vec![MakeCall { file, goals, is_certain: true }], Vec::new());
    while let Some(call) = waiting.pop().filter(|_| files.len() < MOST_MAKEFILES) {
        let recipes = call.recipes();
        for (line, is_certain) in &recipes {
            reading.add(&call.file.folder, line, *is_certain);
            let room = MOST_MAKEFILES.saturating_sub(waiting.len() + files.len());
            waiting.extend(call.inner_calls(survey, line, *is_certain).into_iter().take(room));
        }
        let calls_make = recipes
            .iter()
            .any(|(line, _)| regex!(r"\bmake\b.*\$|\$.*\bmake\b").is_match(&line.possible));
        if calls_make {
            reading.add_unread(survey, &call.file.folder, regex!(r"(?i)makefile|\.mk$"));
        }
        // A variable comes before a goal that is named alike.
        reading.switches.splice(0..0, call.file.switches.iter().cloned());
        call.file.stop.iter().filter(|_| call.is_certain).for_each(|said| reading.stop_with(said));
        files.push(call.file);
    }
    (reading, files)
}

/// Those that may make `target`, each with what its `%` stands for.
fn rules_for<'a>(
    file: &'a Makefile,
    target: &'a str,
) -> impl Iterator<Item = (&'a MakeRule, &'a str)> {
    let own = file.rules.get(target);
    let has_recipe =
        own.is_some_and(|rule| !rule.recipe.is_empty()) || sources::is_compiled(target.as_ref());
    let patterns =
        file.rules.iter().filter(move |(pattern, _)| pattern.contains('%') && !has_recipe);
    let patterns = patterns.filter_map(|(pattern, rule)| Some((rule, stem(pattern, target)?)));
    own.map(|rule| (rule, "")).into_iter().chain(patterns)
}

impl<'a> MakeCall<'a> {
    /// The prerequisites and the commands, each with whether it is certain.
    fn recipes(&self) -> Vec<(Phrase, bool)> {
        let file = &self.file;
        let mut waiting =
            self.goals.iter().map(|goal| (goal.clone(), self.is_certain)).collect_vec();
        let (mut seen, mut lines, mut is_partial) = (HashSet::new(), Vec::new(), file.is_partial);
        while let Some((target, is_certain)) =
            waiting.pop().filter(|_| !file.variables.work.is_too_much())
        {
            let target = target.trim_start_matches("./");
            if !seen.insert(target.to_owned()) {
                continue;
            }
            file.variables.work.add_step(target.len());
            is_partial |= target.contains('$');
            lines.push((Phrase::from(target), false));
            for (rule, stem) in rules_for(file, target) {
                let certain: HashSet<_> = rule.prerequisites.certain.split_whitespace().collect();
                let needed = rule.prerequisites.possible.split_whitespace();
                // Otherwise `%: %.cu` would lead on for ever.
                let needed = needed.filter(|it| !it.contains('%') || stem.matches('.').count() < 2);
                waiting.extend(
                    needed
                        .map(|it| (it.replacen('%', stem, 1), is_certain && certain.contains(it))),
                );
                lines.extend(rule.recipe.iter().map(|(line, is_always)| {
                    (file.variables.expand(&line.replace("$@", target)), is_certain && *is_always)
                }));
            }
            // make's own rules use these.
            if file.rules.get(target).is_none_or(|rule| rule.recipe.is_empty()) {
                lines.push((
                    file.variables.expand("$(CPPFLAGS) $(CXXFLAGS) $(CFLAGS) $(LDLIBS)"),
                    false,
                ));
            }
        }
        let all = file.lines.lines().filter(|_| is_partial);
        lines.extend(all.map(|line| (file.variables.expand(line), false)));
        lines
            .into_iter()
            .unique_by(|(line, is_certain)| (line.possible.clone(), *is_certain))
            .collect()
    }

    fn inner_calls(&self, survey: &'a Survey, line: &Phrase, is_certain: bool) -> Vec<Self> {
        let calls = regex!(r"(?:\bcd\s+(\S+?)\s*(?:&&|;)\s*)?\bmake\b([^;&|)]*)");
        let call = |found: regex::Captures| {
            let (mut folder, mut name) = (found.get(1).map(|it| it.as_str()), None);
            let (mut words, mut goals, mut settings) =
                (found[2].split_whitespace(), Vec::new(), Vec::new());
            while let Some(word) = words.next() {
                match word {
                    "-C" | "--directory" => folder = words.next(),
                    "-f" => name = words.next(),
                    _ if let Some(place) =
                        word.strip_prefix("--directory=").or(word.strip_prefix("-C")) =>
                    {
                        folder = Some(place)
                    }
                    _ if word.starts_with('-') => {}
                    _ if let Some(setting) = word.split_once('=') => settings.push(setting),
                    _ => goals.push(word.to_owned()),
                }
            }
            let folder = files::within_root(&self.file.folder.join(folder.unwrap_or_default()));
            let mut variables = self.file.variables.inherited(&folder, &self.file.exported);
            settings.iter().for_each(|(name, value)| variables.assign(name, "", value, true));
            let file = Makefile::read(survey, &folder, name, variables);
            goals.extend(goals.is_empty().then(|| file.default_goal()));
            Self { file, goals, is_certain }
        };
        let is_only_printed = regex!(r"^[@\s]*(echo|printf)\b").is_match(&line.possible);
        calls.captures_iter(&line.possible).filter(|_| !is_only_printed).map(call).collect()
    }
}

/// The files that making `target` leaves behind. Nothing, where that cannot be told.
fn files_of(file: &Makefile, target: &str, nesting: usize) -> Option<Vec<String>> {
    let target = target.trim_start_matches("./");
    let nesting = nesting.checked_sub(1).filter(|_| is_plain(target))?;
    let Some(rule) = file.rules.get(target) else {
        return rules_for(file, target).next().map(|_| vec![target.to_owned()]);
    };
    let lines = rule
        .recipe
        .iter()
        .map(|(line, is_certain)| is_certain.then(|| file.variables.expand(line).possible));
    let recipe = lines.collect::<Option<Vec<_>>>()?.join("\n");
    let outputs = regex!(r"\s(?:-o\s+|rcs\s+)(\S+)")
        .captures_iter(&recipe)
        .map(|found| found[1].replace("$@", target).trim_start_matches("./").to_owned());
    let outputs = outputs.filter(|file| !file.ends_with(".o") || file == target).collect_vec();
    if outputs.is_empty() {
        let does_nothing = |line: &str| regex!(r"^[\s@-]*((echo|mkdir|printf)\b|$)").is_match(line);
        let needed = rule.prerequisites.known().filter(|_| recipe.lines().all(does_nothing))?;
        let each = needed.split_whitespace().map(|name| files_of(file, name, nesting));
        return each.collect::<Option<Vec<_>>>().map(|files| files.concat());
    }
    // A program may load its kernels from files beside it.
    let kernels = rule.prerequisites.possible.split_whitespace();
    let kernels = kernels.filter(|name| regex!(r"\.(ptx|cubin|fatbin)$").is_match(name));
    let files = outputs.into_iter().chain(kernels.map(str::to_owned)).collect_vec();
    let is_moved = regex!(r"\b(cd|mv|rm)\s").is_match(&recipe);
    Some(files).filter(|files| !is_moved && files.iter().all(|file| is_plain(file)))
}
