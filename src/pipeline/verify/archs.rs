//! Whether the artifacts have this build's kernels for every arch in `archs`.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use itertools::Itertools;

use super::{Subject, artifacts::Found, flaw, origin::Binary};
use crate::{
    base::text,
    inspect,
    model::{cause::Cause, file_report::FileReport},
    pipeline::judge::Flaw,
};

const MOST_NAMED: usize = 20;
const MOST_KERNELS: usize = 3;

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
    // Others' kernels supply no arch beside this build's. Alone, they must at least run there.
    for binary in own {
        let patterns = patterns_of.get(&binary.file).map_or(&[][..], Vec::as_slice);
        let is_alone = patterns.iter().any(|it| !by_pattern.contains_key(&Some(it)));
        let Some(file) = binary.only_linked.as_ref().filter(|_| is_alone) else { continue };
        let runs_on = |arch: &String| {
            let capability = arch.trim_end_matches(['a', 'f']).parse();
            capability.is_ok_and(|it| inspect::runs_on_gpu(file, it).is_some())
        };
        let missing = lacking(subject, &[file]).into_iter().filter(|it| !runs_on(it)).join(", ");
        if !missing.is_empty() {
            let reason = format!(
                "`archs` has {missing}, which the kernels in {} cannot run on. This build compiled \
                 none of them",
                binary.report.path
            );
            return flaw(Cause::ARCH_MISSING, reason);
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

/// Notes on the archs that single files and kernels lack.
pub(super) fn gaps(subject: &Subject, own: &[&Binary]) -> Vec<String> {
    let mut by_gap: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in own.iter().map(|binary| &binary.report).filter(|file| file.has_kernels) {
        by_gap.entry(lacking(subject, &[file])).or_default().push(&file.path);
    }
    let note = |(archs, files): (Vec<String>, Vec<_>)| {
        format!("no kernel for {} in {}", archs.join(", "), text::some_of(&files, MOST_NAMED))
    };
    let of_files = by_gap.into_iter().filter(|(archs, _)| !archs.is_empty()).map(note);
    // Some kernels are meant for one arch, so this fails nothing.
    let of_kernels = subject.spec.cell.verdict.archs.iter().filter_map(|arch| {
        let number = arch.to_string().trim_end_matches(['a', 'f']).parse().ok()?;
        let names = subject.compiled.kernels_without(number).map(inspect::demangled).collect_vec();
        let is_news = !names.is_empty() && subject.spec.settings.runtime_kernels != Some(true);
        is_news.then(|| format!("not compiled for {arch}: {}", text::some_of(&names, MOST_KERNELS)))
    });
    let linked = own.iter().filter(|it| it.only_linked.is_some()).map(|it| &it.report.path);
    let linked = Some(linked.collect_vec()).filter(|files| !files.is_empty()).map(|files| {
        format!("this build compiled none of the kernels in {}", text::some_of(&files, MOST_NAMED))
    });
    of_files.chain(of_kernels).chain(linked).collect()
}
