//! What broke, was fixed or is new since a baseline, and what changed in those cells.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::{cases, gpu_axis, status::look};
use crate::model::{
    pins::package,
    results::{CellResult, Results, Revision, Status, fails, was_tested, works},
    tests::{ONLY_TEST, TestNames},
};

/// How many packages are named for one cell.
const MOST_PACKAGES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChangeKind {
    Broke,
    Fixed,
    New,
}

/// Cells that changed in the same way.
#[derive(Serialize)]
pub(crate) struct Change<'a> {
    pub kind: ChangeKind,
    /// Such as `passed → failed`.
    pub transition: String,
    /// The named tests that fail now and did not then, where no case tells more.
    pub tests: Vec<String>,
    /// The cases that fail now and did not then.
    pub cases: Vec<String>,
    /// What differs from the baseline. Empty for new cells.
    pub differences: Vec<String>,
    pub ids: Vec<&'a str>,
}

/// Each cell with its counterpart in the baseline, whether or not either side has the GPU axis.
fn pairs<'a, 'b>(
    results: &'a Results,
    baseline: &'b Results,
) -> impl Iterator<Item = (&'a CellResult, Option<&'b CellResult>)> {
    let (axis, old_axis) = (gpu_axis::find(&results.cells), gpu_axis::find(&baseline.cells));
    let mut earlier: HashMap<_, Vec<_>> = HashMap::new();
    for old in &baseline.cells {
        let (id, model) = gpu_axis::split(old, old_axis);
        earlier.entry(id.to_owned()).or_default().push((model, old));
    }
    results.cells.iter().map(move |cell| {
        let (id, model) = gpu_axis::split(cell, axis);
        let counterpart = earlier.get(id).into_iter().flatten().find(|(old_model, old)| {
            let models = (model.or(gpu_axis::model(cell)), old_model.or(gpu_axis::model(old)));
            old.id == cell.id || models.0 == models.1 || models.0.is_none() || models.1.is_none()
        });
        (cell, counterpart.map(|(_, old)| *old))
    })
}

/// The ids of the cells that are `failed` now and were not in the baseline.
pub fn regressions<'a>(results: &'a Results, baseline: Option<&Results>) -> Vec<&'a str> {
    let nothing = Results::default();
    let is_failed = |cell: &CellResult| cell.status == Status::Failed;
    let pairs = pairs(results, baseline.unwrap_or(&nothing));
    pairs
        .filter(|(cell, old)| is_failed(cell) && !old.is_some_and(is_failed))
        .map(|(cell, _)| cell.id.as_str())
        .collect()
}

/// Broken cells come first.
pub(crate) fn changes<'a>(results: &'a Results, baseline: &Results) -> Vec<Change<'a>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    let mut packages = HashMap::new();
    let has_run = |cell: &&CellResult| works(cell.status) || fails(cell.status);
    for (cell, old) in pairs(results, baseline).filter(|(cell, _)| has_run(cell)) {
        let now = look(cell.status).word;
        let broken = old.map_or_default(|old| Broken::between(old, cell));
        let key = match old.filter(has_run) {
            None => (ChangeKind::New, now.to_owned(), Vec::new()),
            Some(old) => {
                let has_broken_more = cell.status == Status::Failed && broken != Broken::default();
                let Some(kind) = kind(old, cell).or(has_broken_more.then_some(ChangeKind::Broke))
                else {
                    continue;
                };
                let packages = packages.entry((&old.parts, &cell.parts));
                let packages = packages.or_insert_with(|| {
                    package_changes(&archives(baseline, old), &archives(results, cell))
                });
                let before = old.source.as_ref().unwrap_or(&baseline.source);
                let after = cell.source.as_ref().unwrap_or(&results.source);
                let settings = before.changed_settings(after).into_iter();
                let source = source_change(before, after);
                let mut differences = source
                    .into_iter()
                    .chain(settings.map(|name| format!("the setting `{name}`")))
                    .chain(packages.clone())
                    .chain(machine_changes(old, cell))
                    .collect_vec();
                if differences.is_empty() {
                    differences.push("nothing that the results record".into());
                }
                (kind, format!("{} → {now}", look(old.status).word), differences)
            }
        };
        groups
            .entry((key.0, cell.status != Status::Failed, key.1, key.2, broken))
            .or_default()
            .push(cell.id.as_str());
    }
    groups.sort_by_key(|key, _| (key.0, key.1));
    groups
        .into_iter()
        .map(|((kind, _, transition, differences, Broken { tests, cases }), ids)| Change {
            tests,
            cases,
            kind,
            transition,
            differences,
            ids,
        })
        .collect()
}

#[derive(Default, PartialEq, Eq, Hash)]
struct Broken {
    tests: Vec<String>,
    cases: Vec<String>,
}

impl Broken {
    fn between(old: &CellResult, new: &CellResult) -> Self {
        let mut broken = Self::default();
        // A baseline that failed and names no test cannot tell what is new.
        if old.status != Status::Passed && old.tests.is_empty() {
            return broken;
        }
        for test in new.tests.iter().filter(|test| !old.tests_left_out.contains(&test.name)) {
            let before = old.tests.iter().find(|it| it.name == test.name);
            let had_passed = before.is_none_or(|it| it.status == Status::Passed);
            let known: HashSet<_> = before.into_iter().flat_map(cases::failed_in).collect();
            let cases = cases::failed_in(test).filter(|case| !known.contains(case)).collect_vec();
            let is_named_failure = test.status == Status::Failed && test.name != ONLY_TEST;
            if had_passed && is_named_failure && cases.is_empty() {
                broken.tests.push(test.name.clone());
            } else if had_passed || !known.is_empty() {
                broken.cases.extend(cases);
            }
        }
        broken
    }
}

fn kind(old: &CellResult, new: &CellResult) -> Option<ChangeKind> {
    // A build alone cannot show that a test was mended.
    let were_run_again = || {
        let names = TestNames::of(old).zip(TestNames::of(new));
        names.is_some_and(|(then, now)| then.were_run_again(&[&now]))
    };
    let reaches_the_fault =
        new.status == Status::Passed && were_run_again() || !was_tested(old.status, old.stage);
    if new.status == Status::Failed && old.status != Status::Failed {
        Some(ChangeKind::Broke)
    } else {
        (fails(old.status) && works(new.status) && reaches_the_fault).then_some(ChangeKind::Fixed)
    }
}

fn source_change(old: &Revision, new: &Revision) -> Option<String> {
    match (&old.commit, &new.commit) {
        (Some(old), Some(new)) if old != new => Some(format!("commit {old:.10} → {new:.10}")),
        _ => (old.digest != new.digest).then(|| "the project's files".into()),
    }
}

fn machine_changes(old: &CellResult, new: &CellResult) -> impl Iterator<Item = String> {
    let facts = |cell: &CellResult| {
        let gpu = cell.gpu.as_ref();
        [
            gpu.map(|gpu| gpu.name.clone()),
            gpu.and_then(|gpu| gpu.driver.clone()),
            cell.engine.clone(),
        ]
    };
    itertools::izip!(["GPU", "driver", "engine"], facts(old), facts(new)).filter_map(
        |(name, old, new)| {
            old.zip(new)
                .filter(|(old, new)| old != new)
                .map(|(old, new)| format!("{name} {old} → {new}"))
        },
    )
}

/// File names with their hashes.
type Archives<'a> = BTreeMap<&'a str, &'a str>;

fn archives<'a>(results: &'a Results, cell: &CellResult) -> Archives<'a> {
    let files = cell.parts.iter().filter_map(|part| results.pins.get(part)).flatten();
    files.map(|(name, hash)| (name.as_str(), hash.as_str())).collect()
}

fn package_changes(old: &Archives, new: &Archives) -> Vec<String> {
    // A side without pins, such as a run on the host, says nothing about packages.
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let mut versions: BTreeMap<_, [Vec<_>; 2]> = BTreeMap::new();
    for (side, (ours, theirs)) in [(old, new), (new, old)].into_iter().enumerate() {
        for (file, _) in ours.iter().filter(|&(file, hash)| theirs.get(file) != Some(hash)) {
            let (name, version) = package(file);
            versions.entry(name).or_default()[side].push(version);
        }
    }
    let describe = |(name, [old, new]): (&&str, &[Vec<&str>; 2])| {
        let words = match (old.join(", "), new.join(", ")) {
            (_, version) if old.is_empty() => format!("{name} {version} added"),
            (version, _) if new.is_empty() => format!("{name} {version} removed"),
            (version, _) if old == new => format!("{name} {version} has a new SHA-256"),
            (old, new) => format!("{name} {old} → {new}"),
        };
        words.split_whitespace().join(" ")
    };
    let mut lines = versions.iter().map(describe).take(MOST_PACKAGES).collect_vec();
    if versions.len() > MOST_PACKAGES {
        lines.push(format!("{} more in the lock", versions.len() - MOST_PACKAGES));
    }
    lines
}
