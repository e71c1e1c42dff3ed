//! What the user should know before the first build.

use std::path::Path;

use itertools::Itertools;

use super::{Draft, reading::Reading, regex, signs, sources::BuiltSources, survey, survey::Survey};
use crate::base::text;

const HPC_SDK: &str =
    "the build needs NVIDIA's HPC compilers, which no cell has. Add them with `image` or `mounts`";
const STATIC_BOOST: &str =
    "the build sets Boost_USE_STATIC_LIBS, and conda-forge has only a shared Boost. Turn that off";

/// Where the build would fail in every cell for want of an edit, it is written as a comment. Its
/// failure would pass for an incompatibility.
pub(crate) fn warn(survey: &Survey, reading: &Reading, built: &BuiltSources, draft: &mut Draft) {
    let (needed, wanted): (Vec<_>, Vec<_>) =
        signs::unknown_needs(reading).into_iter().partition(|name| reading.requires[*name]);
    let asks_for = |names: &[&String], how: &str| {
        let names = text::some_of(names, 6);
        format!(
            "the build {how} {names}, which `init` does not know. Add it to `packages` or `mounts`"
        )
    };
    let stops_with = |said: &String| {
        let said = text::printable(said);
        format!("by default the build stops with \"{said}\". Give it the options that it needs")
    };
    let needs_hpc_sdk =
        built.has_cuda_fortran || reading.mentions(regex!(r"(?m)^\s*(nvfortran|pgf\w+|nvc\+\+)\s"));
    let needs_static_boost =
        reading.mentions(regex!(r"(?i)Boost_USE_STATIC_LIBS .*\b(on|true|1)\b"));
    let obstacles = [
        reading.stop.as_ref().map(stops_with),
        (!needed.is_empty()).then(|| asks_for(&needed, "requires")),
        needs_hpc_sdk.then(|| HPC_SDK.into()),
        needs_static_boost.then(|| STATIC_BOOST.into()),
    ];
    draft.needs_an_edit = draft.build.is_empty() || obstacles.iter().any(Option::is_some);
    draft.notes.extend(obstacles.into_iter().flatten());
    draft.notes.extend((!wanted.is_empty()).then(|| asks_for(&wanted, "may need")));
    if let Some(names) = survey.empty_submodules() {
        draft.notes.push(format!("run `git submodule update --init --recursive` to fill {names}"));
    }
    if !draft.needs_an_edit {
        count_kernels(survey, reading, built, draft);
    }
}

fn count_kernels(survey: &Survey, reading: &Reading, built: &BuiltSources, draft: &mut Draft) {
    if built.with_kernels.is_empty() || !reading.calls_nvcc() {
        let is_in_a_script = survey.has("Cargo.toml") || draft.makes_wheels;
        draft.runtime_kernels = (!survey.has_kernels() || is_in_a_script && !reading.calls_nvcc())
            && survey.mentions(regex!(r"(?i)nvrtc|cudarc|\b(cupy|triton|numba|pycuda)\b"));
        let note = match &draft.options_left_off[..] {
            _ if draft.runtime_kernels => return,
            _ if !survey.has_kernels() => {
                "no GPU kernel was found, and a cell fails unless it builds one".into()
            }
            [] => {
                "the default build may compile no kernel. If so, add its option for CUDA to `build`"
                    .into()
            }
            options => format!(
                "the default build may compile no kernel. If so, try {} in `build`",
                text::some_of(options, 5)
            ),
        };
        return draft.notes.push(note);
    }
    let is_left_out = |path: &&Path| {
        let is_main_work = survey::is_own(path) && !survey::is_side_work(path);
        is_main_work
            && path.extension().is_some_and(|it| it == "cu")
            && !built.with_kernels.contains(*path)
    };
    let left_out = survey.sources.keys().map(|path| path.as_path()).filter(is_left_out);
    let left_out =
        left_out.map(|path| text::printable(&path.to_string_lossy()).into_owned()).collect_vec();
    if !left_out.is_empty() {
        draft
            .notes
            .push(format!("this build seems not to compile {}", text::some_of(&left_out, 3)));
    }
}
