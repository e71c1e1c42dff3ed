//! `test`: one command, or several with names.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::{
    commands::script,
    file::{WrittenTest, WrittenTests},
    settings::{Reader, pattern, timeout},
    shapes::{CommandsOr, Text},
};
use crate::{
    base::mistake::{Mistake, choices, mistake},
    model::tests::{ONLY_TEST, SanitizerTool, TestSpec},
};

const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, Serialize)]
pub struct TestSetting {
    pub spec: TestSpec,
    /// Nothing stands for the cell's.
    pub gpu_proof: Option<bool>,
}

pub(super) fn read(written: &WrittenTests, reader: &mut Reader) -> Option<Vec<TestSetting>> {
    let tests = match written {
        CommandsOr::Commands(commands) => vec![plain(ONLY_TEST, script(commands)?)],
        CommandsOr::Keys(named) => {
            named.entries.iter().filter_map(|(name, test)| one(name, test, reader)).collect()
        }
    };
    Some(tests).filter(|tests| !tests.is_empty())
}

fn plain(name: &str, run: String) -> TestSetting {
    let spec = TestSpec { name: name.to_owned(), run, ..TestSpec::default() };
    TestSetting { spec, gpu_proof: None }
}

fn one(name: &Text, test: &CommandsOr<WrittenTest>, reader: &mut Reader) -> Option<TestSetting> {
    let run = match test {
        CommandsOr::Commands(commands) => script(commands),
        CommandsOr::Keys(keys) => script(&keys.run),
    };
    let run = run.ok_or_else(|| {
        mistake(
            format!("the test `{}` has no command", name.text),
            "give it one, as in `run: ctest`",
        )
    });
    let checked = check_name(&name.text).and(run);
    let mut setting = plain(&name.text, reader.problems.check(name.at, checked)?);
    if let CommandsOr::Keys(keys) = test {
        let spec = &mut setting.spec;
        spec.gpus = reader.one(&keys.gpus, gpus).flatten();
        spec.timeout = reader.one(&keys.timeout, timeout);
        spec.results = reader.each(&keys.results, pattern);
        spec.sanitize = reader.each(&keys.sanitize, sanitizer_tool);
        setting.gpu_proof = keys.gpu_proof;
        if let (Some(tool), false) = (keys.sanitize.first(), spec.uses_gpus()) {
            reader.problems.add(tool.at, "`sanitize` needs a GPU", "remove it, or `gpus: 0`");
        }
    }
    Some(setting)
}

/// A name becomes part of its log's.
pub(crate) fn is_test_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.len() <= LONGEST_NAME
        && name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter))
}

fn check_name(name: &str) -> Result<(), Mistake> {
    const KEYS: [&str; 4] = ["gpus", "timeout", "results", "gpu_proof"];
    if KEYS.contains(&name) {
        return Err(mistake(
            format!("`{name}` is a key of one test, and cannot name one"),
            format!("name the test, as in `test: {{unit: {{run: ctest, {name}: ...}}}}`"),
        ));
    }
    is_test_name(name).then_some(()).ok_or_else(|| {
        mistake(
            format!("`{name}` cannot name a test"),
            "use up to 64 letters, digits, `-`, `_` and `.`. Put a command that holds `: ` in \
             quotes",
        )
    })
}

fn gpus(typed: &str) -> Result<Option<u32>, Mistake> {
    (!typed.eq_ignore_ascii_case("all")).then(|| typed.parse()).transpose().map_err(|_| {
        mistake(format!("`{typed}` is not a number of GPUs"), "write a number, or `all`")
    })
}

fn sanitizer_tool(typed: &str) -> Result<SanitizerTool, Mistake> {
    let name = typed.to_lowercase();
    serde_json::from_value(json!(name)).map_err(|_| {
        let help = choices(&name, &["memcheck", "racecheck", "initcheck", "synccheck"]);
        mistake(format!("compute-sanitizer has no tool `{typed}`"), help)
    })
}
