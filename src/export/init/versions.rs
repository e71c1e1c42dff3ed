//! The GPU architectures, CUDA releases and GCCs of a new matrix.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Draft, reading::Reading, regex};
use crate::{
    base::version::Version,
    model::{arch::Arch, facts},
};

/// The releases that a new matrix chooses from. conda-forge has each of them whole.
const CUDAS: [&str; 7] = ["12.4", "12.6", "12.8", "12.9", "13.0", "13.1", "13.2"];
/// The last that compiles for Kepler.
const OLD_CUDA: &str = "11.8";
/// T4, A100 and H100, which every release on offer compiles.
const USUAL: [&str; 3] = ["75", "80", "90"];

pub(crate) fn on_offer() -> Vec<Version> {
    CUDAS.iter().filter_map(|text| text.parse().ok()).collect()
}

pub(crate) fn archs_in(text: &str) -> BTreeSet<Arch> {
    let flags = regex!(r"\b(?:sm|compute)_(\d+[af]?)\b");
    let lists = regex!(concat!(
        r#"(?:CUDA_ARCHITECTURES|TORCH_CUDA_ARCH_LIST)["'\]\s=,]+"#,
        r#"((?:\d+(?:\.\d)?[af]?(?:-real|-virtual|\+PTX)?\b[ "';]*)+)"#
    ));
    let found = flags.captures_iter(text).chain(lists.captures_iter(text));
    let names =
        found.filter_map(|it| it.get(1)).flat_map(|it| it.as_str().split([' ', '"', '\'', ';']));
    names.filter_map(|name| Arch::parse(name).ok()).collect()
}

/// None is older than the instructions that the sources use.
pub(crate) fn usual_archs(least_capability: u32) -> Vec<Arch> {
    let names = if least_capability >= 90 { &["90a"][..] } else { &USUAL };
    let archs = names.iter().filter_map(|name| Arch::parse(name).ok());
    archs.filter(|arch| arch.capability >= least_capability).collect()
}

/// `own` are the archs that the build compiles for in any case, if it is told no others.
pub(crate) fn choose(own: &BTreeSet<Arch>, least_capability: u32, draft: &mut Draft) {
    if draft.follows_archs {
        let is_everywhere = |arch: &Arch| draft.cuda.iter().all(|cuda| arch.compiled_by(cuda));
        let is_new = |arch: &Arch| draft.cuda.last().is_some_and(|cuda| arch.compiled_by(cuda));
        draft.archs = own.iter().copied().filter(is_everywhere).collect();
        if draft.archs.is_empty() {
            draft.archs = own.iter().copied().filter(is_new).collect();
        }
        if draft.archs.is_empty() {
            draft.archs = usual_archs(least_capability);
        }
        draft.cuda.retain(|cuda| draft.archs.iter().all(|arch| arch.compiled_by(cuda)));
    } else {
        keep_cudas_for(own, draft);
    }
    let ends = draft.cuda.first().into_iter().chain(draft.cuda.last());
    draft.cuda = ends.dedup().cloned().collect();
    // Every CUDA gets the same GCCs, so that a failure can be put down to one or the other.
    let newest = draft.cuda.first().and_then(facts::cuda).map(|cuda| cuda.max_gcc.major());
    let older = newest.filter(|_| !draft.makes_wheels).map(|gcc| gcc - 2);
    draft.gcc = older.into_iter().chain(newest).map(|gcc| gcc.to_string()).collect();
}

/// With no GPU to ask, nvcc would take its oldest arch, for which much code does not compile.
pub(crate) fn replace_native(reading: &Reading, least_capability: u32, draft: &mut Draft) {
    let native = regex!(r"(-arch|--gpu-architecture)[= ;]native|CUDA_ARCHITECTURES [^\n]*\bnative");
    if !draft.follows_archs && reading.mentions(native) {
        let flag = format!("-arch=sm_{}", usual_archs(least_capability.max(80))[0]);
        draft.notes.push(format!("`{flag}` stands in for `native`, as a build has no GPU to ask"));
        draft.env.insert("NVCC_APPEND_FLAGS".into(), flag);
    }
}

fn keep_cudas_for(own: &BTreeSet<Arch>, draft: &mut Draft) {
    let compiles_all = |cuda: &Version| own.iter().all(|arch| arch.compiled_by(cuda));
    let is_limiting = |arch: &&Arch| !draft.cuda.iter().all(|cuda| arch.compiled_by(cuda));
    let limiting = own.iter().filter(is_limiting).map(|arch| format!("sm_{arch}")).join(", ");
    let mut able = draft.cuda.iter().filter(|cuda| compiles_all(cuda)).cloned().collect_vec();
    if able.is_empty() && !draft.makes_wheels {
        able.extend(OLD_CUDA.parse().ok().filter(compiles_all));
    }
    if able.is_empty() {
        return draft.notes.push(format!(
            "the build always compiles for {limiting}. No CUDA in this matrix can, so its cells \
             fail until that changes"
        ));
    }
    if !limiting.is_empty() {
        draft.notes.push(format!(
            "the build always compiles for {limiting}, so `cuda` has only releases that can"
        ));
    }
    draft.cuda = able;
}
