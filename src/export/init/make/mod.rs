//! Makefiles. Asking make itself would run their `$(shell)` calls on this machine.

mod goals;
mod makefile;
mod settings;
mod variables;

use itertools::Itertools;

use super::{
    Draft,
    reading::{Reading, Switch},
    regex,
    survey::Survey,
    switches,
};

/// In the order that make tries them.
pub(crate) const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) -> Reading {
    let read = |arguments: &[Switch]| goals::follow(survey, arguments);
    let settings = |on: &[Switch]| settings::for_a_cell(&read(on).1);
    let (mut arguments, _) = switches::choose(survey, draft, "", |on| {
        let settings = settings(on).into_iter().map(|(setting, _)| setting);
        read(&on.iter().cloned().chain(settings).collect_vec()).0
    });
    for (setting, why) in settings(&arguments) {
        draft.notes.push(format!("`{}` {why}", setting.spelt("")));
        arguments.push(setting);
    }
    let (reading, files) = read(&arguments);
    let words = arguments.iter().map(|argument| argument.spelt(""));
    let goal = files[0].better_goals().filter(|_| arguments.iter().all(|it| it.value.is_some()));
    draft.build = vec![itertools::chain!([r#"make -j"$JOBS""#.into()], words, goal).join(" ")];
    draft.artifacts = reading.made.iter().unique().cloned().collect();
    draft.follows_archs = survey.mentions(regex!("CUDAARCHS"));
    draft.test = files[0].test_goal().map(|goal| {
        let variables = arguments.iter().filter(|it| it.value.is_some()).map(|it| it.spelt(""));
        itertools::chain!(["make".into()], variables, [goal]).join(" ")
    });
    if reading.mentions(regex!(r"\bcmake\b")) {
        draft.packages.insert("cmake".into());
    }
    reading
}
