//! Who made each binary among the artifacts.

use std::{
    collections::{HashMap, HashSet},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::{Subject, artifacts::Found};
use crate::{
    base::{files, text},
    inspect,
    model::file_report::{FileReport, Kind},
    parts::store::libraries_in,
    project::{
        hashes::{Content, Stamp},
        is_ptx,
    },
};

#[derive(Debug, PartialEq)]
pub enum Origin {
    /// This build made it, with the cell's compilers.
    Own,
    /// It was there before, or is a copy of something that was. It proves nothing and breaks nothing.
    Prebuilt,
    OtherCompiler(String),
}

pub struct Binary {
    /// Its path is the artifact's, and for a wheel's member the two joined.
    pub report: FileReport,
    /// From the copy's root.
    pub file: PathBuf,
    /// The names of all the binaries in the wheel that this is in.
    pub wheel: Option<Vec<String>>,
    pub origin: Origin,
}

/// Also gives a note for each file that could not be read.
pub fn sort_out(subject: &Subject, found: &Found) -> Result<(Vec<Binary>, Vec<String>)> {
    let distinct = found.iter().unique_by(|(_, file)| *file).collect_vec();
    let inspected: Vec<_> = distinct
        .into_par_iter()
        .map(|(name, file)| (name, file, inspect::inspect_file(&subject.source.join(file))))
        .collect();
    let made: HashMap<_, _> =
        subject.changes.made.iter().map(|(path, file)| (path, file)).collect();
    let fetched: HashSet<_> =
        subject.fetched.made.iter().map(|(_, file)| Stamp::of(file)).collect();
    let external = text::patterns(&subject.cell.settings.external_libs)?;
    let is_external = |path: &Path| {
        external.is_match(path) || path.file_name().is_some_and(|name| external.is_match(name))
    };
    let inputs = std::cell::LazyCell::new(|| inputs_by_size(subject));

    let (mut binaries, mut notes) = (Vec::new(), Vec::new());
    for (name, file, report) in inspected {
        let mut report = match report {
            Ok(report) if report.kind != Kind::Other => report,
            Ok(_) => continue,
            Err(error) => {
                notes.push(format!("{} is damaged: {}", name.display(), error.root_cause()));
                continue;
            }
        };
        report.path = name.to_string_lossy().into_owned();
        // Unpacking keeps a file's old time. The margin is for file servers whose clocks lag.
        let is_new = made.get(file).is_some_and(|made| {
            let is_old = made
                .modified()
                .is_ok_and(|time| time + std::time::Duration::from_secs(300) < subject.started);
            !fetched.contains(&Stamp::of(made))
                && (!is_old || other_compiler(subject, &report).is_none() && !report.gcc.is_empty())
        });
        let is_copy = || {
            let same_size = made.get(file).and_then(|made| inputs.get(&made.size()));
            same_size.is_some_and(|inputs| {
                let content = Content::of(&subject.source.join(file)).ok();
                // Compiling again gives the very bytes of a PTX or cubin that is checked in.
                let is_remade = |input: &Path| {
                    subject.nvcc_ran
                        && is_bare(&report)
                        && input == subject.cell.snapshot.root.join(file)
                };
                let is_other =
                    |input: &&PathBuf| **input != subject.source.join(file) && !is_remade(input);
                inputs.iter().filter(is_other).any(|input| Content::of(input).ok() == content)
            })
        };
        let is_prebuilt = !is_new || is_external(name) || is_copy();
        let is_assembled = !subject.nvcc_ran
            && is_bare(&report)
            && subject.cell.snapshot.binaries.iter().any(|(path, _)| is_ptx(path));
        // Other tools of the cell's write PTX, as rustc does, or assemble it.
        let needs_nvcc = |report: &FileReport| {
            !(is_assembled || report.sass.is_empty() && report.nvcc.is_empty())
        };
        let origin = |report: &FileReport| match other_compiler(subject, report) {
            _ if is_prebuilt || is_external(Path::new(&report.path)) => Origin::Prebuilt,
            Some(compiler) => Origin::OtherCompiler(compiler),
            // Packing, unpacking or linking old kernels makes a new file, and no new kernel.
            None if !subject.nvcc_ran && needs_nvcc(report) => Origin::Prebuilt,
            None => Origin::Own,
        };
        if report.kind != Kind::Wheel {
            binaries.push(Binary {
                origin: origin(&report),
                report,
                file: file.clone(),
                wheel: None,
            });
            continue;
        }
        let names = report
            .members
            .iter()
            .filter_map(|member| member.path.rsplit('/').next())
            .map(str::to_owned)
            .collect_vec();
        for mut member in report.members {
            member.path = format!("{}/{}", report.path, member.path);
            binaries.push(Binary {
                origin: origin(&member),
                report: member,
                file: file.clone(),
                wheel: Some(names.clone()),
            });
        }
    }
    Ok((binaries, notes))
}

fn is_bare(report: &FileReport) -> bool {
    matches!(report.kind, Kind::Ptx | Kind::Cubin | Kind::Fatbin)
}

/// Static libraries and start-up files leave their makers' marks too, so one mark of the cell's is enough.
fn other_compiler(subject: &Subject, report: &FileReport) -> Option<String> {
    let found = |name| subject.toolchain.get(name).map(String::as_str).unwrap_or_default();
    let is_ours = |gcc: &String| [found("gcc"), found("nvcc_gcc")].contains(&gcc.as_str());
    if !report.gcc.is_empty() && !report.gcc.iter().any(is_ours) {
        return Some(format!("GCC {}", report.gcc.join(" and ")));
    }
    let is_ours = |nvcc: &String| found("cuda").starts_with(&format!("{nvcc}."));
    (!report.nvcc.is_empty() && !report.nvcc.iter().any(is_ours))
        .then(|| format!("CUDA {}", report.nvcc.join(" and ")))
}

/// The files that the build could have copied.
fn inputs_by_size(subject: &Subject) -> HashMap<u64, Vec<PathBuf>> {
    let snapshot = &subject.cell.snapshot;
    let in_project = snapshot.binaries.iter().map(|(path, size)| (snapshot.root.join(path), *size));
    let in_parts = subject.parts.iter().flat_map(|ready| ready.libraries().iter().cloned());
    let in_mounts =
        subject.cell.mounts.iter().flat_map(|mount| walkdir::WalkDir::new(&mount.source)).flatten();
    let in_mounts =
        in_mounts.filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?.len())));
    let fetched = subject
        .fetched
        .made
        .iter()
        .filter(|(_, file)| file.is_file())
        .map(|(path, file)| (subject.source.join(path), file.len()));
    let is_still_inside = |(path, _): &(PathBuf, u64)| {
        path.canonicalize()
            .is_ok_and(|real| real.starts_with(files::real_path(&subject.source)) && real.is_file())
    };
    in_project
        .chain(fetched.filter(is_still_inside))
        .chain(in_parts)
        .chain(in_mounts)
        .chain(libraries_in(&subject.home.join(".local")))
        .map(|(path, size)| (size, path))
        .into_group_map()
}
