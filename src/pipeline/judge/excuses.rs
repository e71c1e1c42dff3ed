//! Failures of a test that come from where it ran, and so are not the project's.

use std::path::Path;

use itertools::Itertools;

use super::{evidence::Evidence, gpu, untested};
use crate::{
    engine::launch::Ending,
    explain::last_words,
    model::{cause::Cause, outcome::Outcome, packaging::GCC_PROGRAMS, paths, results::Status},
    pipeline::observation::Observation,
};

const SOURCES: [&str; 9] = ["c", "cc", "cpp", "cxx", "cu", "cuh", "h", "hpp", "rs"];

/// The same failure with a new enough driver or glibc would be the project's.
pub(super) fn excused(stop: &Outcome, run: &Observation, evidence: &Evidence) -> Option<Outcome> {
    if let Some(stop) = gpu::too_old_a_glibc(run, &evidence.code) {
        return Some(stop);
    }
    if let Some(lacked) = lacked(run, evidence).filter(|_| stop.status == Status::Failed) {
        return Some(Outcome { line: stop.line.clone(), ..untested(lacked) });
    }
    let cause = stop.cause.as_ref()?;
    let why = if *cause == Cause::GLIBC_TOO_OLD && run.uncontained.is_some() {
        "the tests need a newer glibc than this machine has".to_owned()
    } else {
        let is_drivers = [Cause::DRIVER_TOO_OLD, Cause::PTX_TOO_NEW].contains(cause);
        let lag = gpu::driver_lag(evidence.gpu()?, &evidence.code);
        let (cuda, driver) = lag.filter(|_| is_drivers)?;
        format!("the tests need a driver for CUDA {cuda}, and this one is for {driver}")
    };
    let Outcome { status, stage, reason, .. } = untested(why);
    Some(Outcome { status, stage, reason, ..stop.clone() })
}

/// What the test ended for want of, and would have had where it was built.
fn lacked(run: &Observation, evidence: &Evidence) -> Option<String> {
    const ILLEGAL_INSTRUCTION: Ending = Ending::Exited(132);
    let Evidence { code, cpu_features, .. } = evidence;
    let is_illegal = run.ending == ILLEGAL_INSTRUCTION
        || run.finding.as_ref().is_some_and(|it| &*it.cause == "illegal-instruction");
    let features = code.cpu_features.iter().filter(|it| !cpu_features.contains(it)).join(", ");
    if is_illegal && !features.is_empty() {
        return Some(format!("the build used -march=native, and this CPU lacks {features}"));
    }
    let last_missing = |lines: &[String]| {
        (0..lines.len()).rev().find_map(|at| {
            let mut names = last_words::missing_files(&lines[at..=at]);
            Some((at, names.find_map(|name| why_missing(name, run, evidence))?))
        })
    };
    // One case's missing file does not excuse another's wrong answer.
    if run.has_failed_case() {
        let of_cases = run.failure_texts.iter().map(|lines| {
            let (at, why) = last_missing(lines)?;
            (!last_words::has_own_fault_after(lines, at)).then_some(why)
        });
        return of_cases.collect::<Option<Vec<_>>>()?.into_iter().next();
    }
    let lines = &run.last_lines;
    let (at, why) = last_missing(lines)?;
    // A shell that ends for want of a program gives 127, and make gives 2.
    let went_on = lines[at].ends_with("not found") && run.ending == Ending::Exited(1);
    (last_words::ended_on(lines, at) && !went_on).then_some(why)
}

/// Nothing, if the file would have been missing in the cell too.
fn why_missing(name: &str, run: &Observation, evidence: &Evidence) -> Option<String> {
    let path = Path::new(name);
    let mut names = path.ancestors().map(Path::as_os_str).chain(path.file_name());
    if names.any(|name| name.to_str().is_some_and(|name| evidence.code.left_out.contains(name))) {
        let remedy = match GCC_PROGRAMS.iter().chain(&["nvcc"]).any(|it| path.ends_with(it)) {
            true => "It has no compiler, so have `test` build nothing",
            false => "List it in `runtime`, and pack again",
        };
        return Some(format!("the bundle lacks {name}. {remedy}"));
    }
    let is_cells = [paths::SOURCE, paths::HOME].iter().any(|folder| path.starts_with(folder));
    // Messages of any kind name the source that they come from.
    let is_source = path.extension().is_some_and(|it| SOURCES.iter().any(|ending| it == *ending));
    (is_cells && !is_source && run.uncontained.is_some()).then(|| {
        format!("the test holds the path {name}, which exists only under Docker or Apptainer")
    })
}
