//! GCC. The OS's `gcc` leads to its wrapper, which calls the recorder.

use anyhow::Result;
use indexmap::IndexMap;

use super::{RunFiles, built_in};
use crate::{
    base::templates,
    model::{axis::Axis, file_report::FileReport, platform::Platform},
};

pub(super) fn run_files(platform: Platform) -> Result<RunFiles> {
    let environment = templates::environment(None);
    let wrapper = templates::render(&environment, "toolchain/gcc.sh.j2", platform.names())?;
    Ok(vec![("gcc.sh", wrapper), ("parts.specs", built_in("parts.specs"))])
}

pub(super) fn other_mark(versions: &IndexMap<String, String>, file: &FileReport) -> Option<String> {
    let own = [Axis::Gcc, Axis::NvccGcc].map(|axis| versions.get(axis.name()));
    (!file.gcc.is_empty() && !file.gcc.iter().any(|mark| own.contains(&Some(mark))))
        .then(|| format!("GCC {}", file.gcc.join(" and ")))
}
