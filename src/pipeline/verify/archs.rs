//! Whether the artifacts have this build's kernels for every arch in `archs`.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use itertools::Itertools;

use super::{Subject, artifacts::Found, flaw, origin::Binary};
use crate::{
    base::text,
    model::{cause::Cause, file_report::FileReport},
    pipeline::judge::Flaw,
};

const MOST_NAMED: usize = 20;

/// Each pattern's files must have them all together. Bare cubins and PTX count as one pattern.
pub(super) fn check(subject: &Subject, found: &Found, own: &[&Binary]) -> Result<(), Flaw> {
    let named = found.values().flat_map(|place| place.patterns.iter().map(|it| (&place.real, it)));
    let patterns_of: HashMap<_, _> = named.unique().into_group_map();
    let mut by_pattern: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for binary in own.iter().filter(|binary| binary.report.has_kernels) {
        let patterns = patterns_of.get(&binary.file).into_iter().flatten();
        for pattern in patterns.map(Some).pad_using(1, |_| None) {
            by_pattern.entry(pattern).or_default().push(*binary);
        }
    }
    let is_bare = |binary: &&Binary| binary.report.kind.is_bare() && binary.wheel.is_none();
    let (bare, linked): (Vec<_>, Vec<_>) =
        by_pattern.into_iter().partition(|(_, files)| files.iter().all(is_bare));
    let all_bare = own.iter().copied().filter(|it| is_bare(it) && it.report.has_kernels);
    let bare = (!bare.is_empty()).then(|| (None, all_bare.collect_vec()));
    for (pattern, files) in linked.into_iter().chain(bare) {
        let reports = files.iter().map(|binary| &binary.report).collect_vec();
        let missing = lacking(subject, &reports);
        if !missing.is_empty() {
            let place = pattern.map_or("the artifacts".to_owned(), |it| format!("`{it}`"));
            let held = reports.iter().flat_map(|file| file.sass.iter().chain(&file.ptx));
            let reason = format!(
                "`archs` has {}, and this build's kernels in {place} are only for {}",
                missing.join(", "),
                held.unique().join(", ")
            );
            return flaw(Cause::ARCH_MISSING, reason);
        }
    }
    Ok(())
}

/// The archs in `archs` that none of `files` has.
pub(super) fn lacking(subject: &Subject, files: &[&FileReport]) -> Vec<String> {
    let names = files.iter().flat_map(|file| file.sass.iter().chain(&file.ptx));
    let held = names.filter_map(|name| Some(name.split_once('_')?.1)).collect_vec();
    let is_held = |arch: &String| {
        held.iter().any(|name| name == arch || name.trim_end_matches(['a', 'f']) == arch)
    };
    let is_asked = subject.spec.settings.runtime_kernels != Some(true);
    let wanted = subject.spec.cell.verdict.archs.iter().map(ToString::to_string);
    wanted.filter(|arch| is_asked && !is_held(arch)).collect()
}

/// A note for each set of archs that some files lack.
pub(super) fn gaps(subject: &Subject, own: &[&Binary]) -> Vec<String> {
    let mut by_gap: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in own.iter().map(|binary| &binary.report).filter(|file| file.has_kernels) {
        by_gap.entry(lacking(subject, &[file])).or_default().push(&file.path);
    }
    let note = |(archs, files): (Vec<String>, Vec<_>)| {
        format!("no kernel for {} in {}", archs.join(", "), text::some_of(&files, MOST_NAMED))
    };
    by_gap.into_iter().filter(|(archs, _)| !archs.is_empty()).map(note).collect()
}
