//! The variables of a Makefile that take its author's machine for granted.

use std::path::Path;

use itertools::Itertools;

use super::makefile::Makefile;
use crate::{
    export::init::{is_plain, reading::Switch, regex, versions},
    model::arch::Arch,
};

const TOOLKIT: &str = "/usr/local/cuda";

/// Each with the value that fits a cell, and why.
pub(super) fn for_a_cell(files: &[Makefile]) -> Vec<(Switch, &'static str)> {
    let all = files.iter().flat_map(|file| {
        paths(file).chain(unset_toolkits(file)).chain(archs(file)).chain(strict_loops(file))
    });
    all.filter(|(it, _)| is_plain(it.name.trim_start_matches('.')))
        .unique_by(|(it, _)| it.name.clone())
        .collect()
}

fn paths<'a>(file: &'a Makefile) -> impl Iterator<Item = (Switch, &'static str)> + 'a {
    let toolkit =
        regex!(r"^/[\w/.+-]*?/(?i:cuda)[\w.-]*(?:/\d[\d.]*)?(/bin/nvcc|/bin|/include|/lib64)?/?$");
    let compiler = regex!(r"^(?:/[\w/.+-]*/)?(gcc|g\+\+|gfortran)-\d[\d.]*$");
    file.variables.as_written().filter_map(|(name, value)| {
        let value = value.known()?.trim();
        if let Some(found) = compiler.captures(value) {
            return Some((Switch::new(name, &found[1]), "names the cell's compiler"));
        }
        let found = toolkit.captures(value).filter(|_| !Path::new(value).starts_with(TOOLKIT))?;
        let path = format!("{TOOLKIT}{}", found.get(1).map_or("", |below| below.as_str()));
        Some((Switch::new(name, &path), "leads to the cell's toolkit"))
    })
}

/// Those that the user is expected to have in the environment.
fn unset_toolkits<'a>(file: &'a Makefile) -> impl Iterator<Item = (Switch, &'static str)> + 'a {
    let used = regex!(r"\$[({](CUDA\w*)[)}]/(?:bin|include|lib)").captures_iter(&file.lines);
    let unset = used.filter(|found| file.variables.value(&found[1]).possible.trim().is_empty());
    unset.map(|found| (Switch::new(&found[1], TOOLKIT), "leads to the cell's toolkit"))
}

/// Those that go into an arch flag, and are empty, ask a GPU, or name one that is too old.
fn archs<'a>(file: &'a Makefile) -> impl Iterator<Item = (Switch, &'static str)> + 'a {
    let in_a_flag =
        regex!(r"(?:sm|compute)_\$[({](\w+)[)}]|(?:-arch|--gpu-architecture)[= ]\$[({](\w+)[)}]");
    in_a_flag.captures_iter(&file.lines).filter_map(|found| {
        let (name, arch) =
            found.get(1).map_or_else(|| (&found[2], "sm_80"), |it| (it.as_str(), "80"));
        // A loop's variable stands for a list.
        let mut loops =
            regex!(r"foreach\s+(\w+)\s*,\s*(?:\$[({](\w+)[)}])?").captures_iter(&file.lines);
        let name = match loops.find(|it| &it[1] == name) {
            Some(found) => found.get(2)?.as_str(),
            None => Some(name).filter(|name| name.parse::<u8>().is_err())?,
        };
        let value = file.variables.value(name).possible;
        let named = regex!(r"\b(?:sm_|compute_)?\d+[af]?\b").find_iter(&value);
        let named = named.filter_map(|it| Arch::parse(it.as_str()).ok()).collect_vec();
        let is_too_old = |arch: &Arch| !versions::on_offer().iter().any(|it| arch.compiled_by(it));
        let why = match () {
            () if regex!(r"(?i)nvidia-smi|device_?query|get_device_capability")
                .is_match(&value) =>
            {
                "names the GPU to compile for, as a build has none to ask"
            }
            () if named.is_empty() && !regex!("nvcc|native|all").is_match(&value) => {
                "names the GPU to compile for"
            }
            () if named.iter().any(is_too_old) && !value.contains('$') => {
                "replaces a GPU that today's CUDA has dropped"
            }
            () => return None,
        };
        Some((Switch::new(name, arch), why))
    })
}

/// A shell loop gives only the status of its last round, which would hide a failed compile.
fn strict_loops(file: &Makefile) -> Option<(Switch, &'static str)> {
    let loops = regex!(r"(?m)^\t.*\bfor\s+\w+\s+in\b.*(?i:make|nvcc).*\bdone\b.*");
    let mut loops = loops.find_iter(&file.lines).map(|it| it.as_str());
    let is_lax = loops.any(|it| !regex!(r"\|\||\bexit\b|set -e|clean").is_match(it));
    is_lax
        .then(|| (Switch::new(".SHELLFLAGS", "-ec"), "makes the Makefile's loops stop at an error"))
}
