//! Clang, for C and C++, as nvcc's host compiler, and as the CUDA compiler.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::json;

use super::{RunFiles, built_in, wrapper};
use crate::{
    base::{templates, version::Version},
    model::{axis::Axis, facts, file_report::FileReport, pins::Source, request::Role},
    parts::part::Part,
};

/// The wrappers and the LLVM tools, which come first on `PATH`.
pub(crate) const COMMANDS: &str = "/opt/matrix/clang/commands";

pub(super) fn run_files(parts: &[Arc<Part>], allows_any_host: bool) -> Result<RunFiles> {
    let request =
        |role| parts.iter().find(|it| *it.role() == role).map(|it| (&it.request, it.pin.source));
    let major = |role| Some(request(role)?.0.version.as_ref()?.parse::<Version>().ok()?.major());
    let family = request(Role::Os).and_then(|(os, _)| os.version.as_deref()).map(facts::family);
    let is_condas = |role| request(role).is_some_and(|(_, source)| source == Source::Conda);
    let context = json!({
        "gcc_is_condas": is_condas(Role::Gcc),
        "clang_is_condas": is_condas(Role::Clang),
        // Debian patches its libstdc++ to keep that type out of CUDA, which conda-forge does not.
        // The patch no longer suffices with GCC 14, and Clang 19 needs none.
        "hides_float128": matches!(family, Some("debian" | "ubuntu"))
            && matches!((major(Role::Gcc), major(Role::Clang)), (Some(..=13), Some(11..=18))),
        "allows_any_host": allows_any_host,
    });
    let options =
        templates::render(&templates::environment(None), "toolchain/clang.cfg.j2", context)?;
    let linker = ("clang-linker.sh", built_in("clang-linker.sh"));
    Ok(vec![wrapper("clang.sh"), ("clang.cfg", options), linker])
}

/// One program is the driver, the preprocessor and the assembler, under several names.
pub(crate) fn is_named(program: &str) -> bool {
    let name = program.trim_end_matches(|it: char| it.is_ascii_digit()).trim_end_matches('-');
    ["clang", "clang++", "clang-cpp"].contains(&name)
}

pub(super) fn has_own_mark(versions: &IndexMap<String, String>, file: &FileReport) -> bool {
    versions.get(Axis::Clang.name()).is_some_and(|own| file.clang.contains(own))
}

/// Unlike NVIDIA's, which names NVVM.
pub(super) fn is_llvms(ptx: &[u8]) -> bool {
    memchr::memmem::find(&ptx[..ptx.len().min(200)], b"LLVM NVPTX").is_some()
}

/// It holds the times of its headers, and Clang compares them.
pub(super) fn is_precompiled_header(bytes: &[u8]) -> bool {
    bytes.starts_with(b"CPCH")
}
