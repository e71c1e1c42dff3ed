//! How each status looks and reads, and what it is evidence of.

use itertools::Itertools;
use serde::Serialize;

use crate::{
    base::text,
    model::{
        results::{CellResult, Status, was_tested, works},
        tests::Coverage,
    },
};

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Look {
    pub status: Status,
    pub word: &'static str,
    /// Tells statuses apart without colour.
    pub sign: &'static str,
    pub meaning: &'static str,
}

/// The most pressing first. A square of the grid shows the first of these that it holds.
pub(crate) const LOOKS: [Look; 7] = [
    Look { status: Status::Failed, word: "failed", sign: "✗", meaning: "does not work" },
    Look {
        status: Status::Error,
        word: "error",
        sign: "!",
        meaning: "the machine's fault, so no answer",
    },
    Look {
        status: Status::NotRun,
        word: "not run",
        sign: "?",
        meaning: "planned, but never finished",
    },
    Look {
        status: Status::Built,
        word: "built",
        sign: "○",
        meaning: "compiled and verified, not tested on a GPU",
    },
    Look {
        status: Status::ExpectedFailure,
        word: "expected failure",
        sign: "≈",
        meaning: "failed, as matrix.yaml says it will",
    },
    Look {
        status: Status::Passed,
        word: "passed",
        sign: "✓",
        meaning: "built, and the tests passed on a GPU",
    },
    Look {
        status: Status::Unsupported,
        word: "unsupported",
        sign: "–",
        meaning: "a rule says that it cannot work",
    },
];

pub(crate) fn urgency(status: Status) -> usize {
    LOOKS.iter().position(|look| look.status == status).expect("every status has a look")
}

pub(crate) fn look(status: Status) -> Look {
    LOOKS[urgency(status)]
}

/// What became of a cell, to follow its id or a count of cells.
pub(crate) fn outcome(cell: &CellResult) -> String {
    let stage = cell.stage.map_or_default(|stage| format!(" at {stage}"));
    match cell.status {
        Status::Failed => format!("failed{stage}"),
        Status::ExpectedFailure => format!("failed{stage}, as expected"),
        Status::Error => format!("met an error{stage}"),
        Status::Built => "built, not tested".into(),
        status => look(status).word.into(),
    }
}

/// What the known-good program showed, after a failed build.
pub(crate) fn toolchain_verdict(cell: &CellResult) -> Option<&'static str> {
    cell.toolchain_works.map(|works| match works {
        true => "a small known-good CUDA program compiles in this cell",
        false => "even a small known-good CUDA program does not compile in this cell",
    })
}

/// The line that shows the cause, unless the excerpt has it.
pub(crate) fn line_apart(cell: &CellResult) -> Option<&str> {
    let is_shown = |line: &&str| cell.excerpt.as_ref().is_some_and(|it| it.contains(line));
    cell.line.as_deref().filter(|line| !is_shown(line))
}

/// What else a reader should know of a cell.
pub(crate) fn remarks(cell: &CellResult) -> Vec<String> {
    let has_built = works(cell.status) || was_tested(cell.status, cell.stage);
    let rule = cell.tried_despite.iter().map(|rule| match has_built {
        true => format!(
            "built although a rule calls it unsupported, so the rule is too strict here: {rule}"
        ),
        false => format!("tried although a rule calls it unsupported: {rule}"),
    });
    let others =
        cell.tests.iter().filter(|test| test.reason.is_some() && test.reason != cell.reason);
    let others = others.map(|test| {
        let reason = test.reason.as_deref().unwrap_or_default();
        format!("the test `{}` is {}: {reason}", test.name, look(test.status).word)
    });
    let unused = cell.unused.iter().map(|axis| {
        format!("{axis} is unused: no stage used it, so the verdict says nothing about it")
    });
    let older = cell.source.iter().zip(cell.started).map(|(source, started)| {
        let commit = source.commit.iter().map(|commit| format!("commit {commit:.10}, ")).join("");
        format!("from older sources ({commit}{})", started.strftime("%Y-%m-%d %H:%M UTC"))
    });
    older
        .chain(rule)
        .chain(others)
        .chain(unused)
        .chain(cell.notes.iter().cloned())
        .chain(cell.kernels.iter().map(coverage))
        .collect()
}

fn coverage(Coverage { launched, built, not_launched }: &Coverage) -> String {
    const MOST_NAMED: usize = 8;
    let named =
        not_launched.iter().take(MOST_NAMED).map(|name| format!("{name:.120}")).collect_vec();
    let rest = match built.saturating_sub(launched + named.len()) {
        _ if named.is_empty() => String::new(),
        0 => format!(", and not {}", named.join("; ")),
        more => format!(", and not {}; nor {more} more", named.join("; ")),
    };
    format!(
        "the tests launched {launched} of the build's {}{rest}",
        text::counted(*built, "kernel")
    )
}

/// Stages that were reused or skipped took no time.
pub(crate) fn seconds(cell: &CellResult) -> f64 {
    cell.times.iter().fold(0.0, |sum, time| sum + time.seconds)
}

pub(crate) fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1} s"),
        whole @ 10..60 => format!("{whole} s"),
        whole @ 60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}
