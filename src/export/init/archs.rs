//! The GPU architectures of a new matrix, and the CUDA releases that can compile them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Draft, regex, survey::Survey};
use crate::{base::version::Version, model::arch::Arch};

/// T4, A100 and H100, which every release on offer compiles.
const USUAL: [&str; 3] = ["75", "80", "90"];

pub(crate) fn named_in(survey: &Survey) -> BTreeSet<Arch> {
    let flags = survey.captures(regex!(r"\b(?:sm|compute)_(\d+[af]?)\b"));
    // `ARCH ?= 80`, `set(CMAKE_CUDA_ARCHITECTURES 75 80)`, `["TORCH_CUDA_ARCH_LIST"] = "8.0;9.0"`.
    let lists = survey.captures(regex!(concat!(
        r"(?i)\b(?:\w+_)?(?:(?:cuda)?arch(?:s|itectures?)?(?:_list|_bin)?",
        r"|compute(?:_cap(?:abilit(?:y|ies))?)?|sms?)",
        r#"["'\] \t]*(?:[:?+]?=|[\s,])[\s"'\[]*"#,
        r#"((?:\d+(?:\.\d)?[af]?(?:-real|-virtual|\+ptx)?\b[\s"';,]*)+)"#
    )));
    let listed = lists.flat_map(|list| list.split([' ', '\t', '\n', '"', '\'', ';', ',']));
    flags.chain(listed).filter_map(|name| Arch::parse(name).ok()).collect()
}

/// Settles `archs`, `cuda`, and whether nvcc has to be told the archs behind the build's back.
pub(crate) fn choose(named: &BTreeSet<Arch>, draft: &mut Draft) {
    let is_compiled = |arch: &Arch| draft.cuda.iter().any(|cuda| arch.compiled_by(cuda));
    let (own, others): (Vec<Arch>, Vec<Arch>) = named.iter().copied().partition(is_compiled);
    if !others.is_empty() {
        draft.notes.push(format!(
            "the build files name sm_{}, which no CUDA in this matrix compiles. If the build \
             insists on it, change that or choose another `cuda`",
            others.iter().join(", sm_")
        ));
    }
    draft.archs_are_its_own = !own.is_empty();
    // A build that uses such features as 90a's gives each file the archs that it can take.
    let picks_by_file = own.iter().any(|arch| arch.to_string().ends_with(['a', 'f']));
    draft.appends_archs = !draft.runtime_kernels
        && match draft.archs_are_its_own {
            true => !draft.follows_archs && !draft.one_arch_at_a_time && !picks_by_file,
            false => !draft.follows_archs,
        };
    let usual = USUAL.iter().take(if draft.one_arch_at_a_time { 1 } else { USUAL.len() });
    draft.archs = match draft.archs_are_its_own {
        true => own,
        false => usual.filter_map(|name| Arch::parse(name).ok()).collect(),
    };
    draft.cuda = releases(&draft.cuda, &draft.archs);
}

/// Of those that compile the most of `archs`: the oldest, and the newest of each major version.
fn releases(offered: &[Version], archs: &[Arch]) -> Vec<Version> {
    let able = (offered.iter())
        .max_set_by_key(|cuda| archs.iter().filter(|arch| arch.compiled_by(cuda)).count());
    let newest = able.chunk_by(|a, b| a.major() == b.major()).filter_map(<[_]>::last);
    able.first().into_iter().chain(newest).dedup().map(|cuda| (*cuda).clone()).collect()
}
