//! The `verify` stage: proves that the cell's compilers made a file holding GPU kernels.

mod archs;
mod artifacts;
mod libraries;
mod origin;
mod strays;

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

pub(crate) use self::artifacts::name_in;
use self::origin::{Binary, Origin};
use super::{judge::Flaw, kept::KeptFile, workspace::Changes};
use crate::{
    base::{hash, machine, text, version::Version},
    inspect,
    model::{
        axis::Axis, cause::Cause, facts, paths, request::Role, results::Artifact, runs_on::RunsOn,
    },
    parts::store::Ready,
    spec::{CellSpec, loader::CellView},
    toolchain::compiles::Compiled,
};

/// A cell just after its build.
pub(crate) struct Subject<'a> {
    pub spec: &'a CellSpec,
    pub parts: &'a [Arc<Ready>],
    pub view: CellView,
    /// Those found inside it.
    pub versions: &'a IndexMap<String, String>,
    pub compiled: &'a Compiled,
    /// The copy of the project and the home folder, on this machine.
    pub source: PathBuf,
    pub home: PathBuf,
    pub changes: Arc<Changes>,
    /// Those changes that `fetch` made.
    pub fetched: Arc<Changes>,
}

pub(crate) struct Verified {
    pub files: Vec<KeptFile>,
    pub with_kernels: Vec<Artifact>,
    pub notes: Vec<String>,
}

fn flaw<T>(cause: Cause, reason: String) -> Result<T, Flaw> {
    Err(Flaw { cause, reason, line: None, advice: None })
}

/// If all is well, the artifacts are also put in `keep_in`.
pub(crate) fn verify(subject: &Subject, keep_in: &Path) -> Result<Result<Verified, Flaw>> {
    let found = match check_versions(subject).and_then(|()| artifacts::find(subject)) {
        Ok(found) => found,
        Err(flaw) => return Ok(Err(flaw)),
    };
    let (binaries, damaged) = origin::sort_out(subject, &found)?;
    // Among all that a build creates, there may be half-written leftovers.
    if let Some(first) = damaged.first().filter(|_| subject.spec.settings.artifacts.is_some()) {
        return Ok(flaw(Cause::ARTIFACT_DAMAGED, first.clone()));
    }
    let mut notes = damaged;
    let own = binaries.iter().filter(|binary| binary.origin == Origin::Own).collect_vec();
    let checked = check_origins(subject, &binaries)
        .and_then(|()| archs::check(subject, &found, &own))
        .and_then(|()| libraries::check(subject, &found, &binaries));
    if let Err(flaw) = checked {
        return Ok(Err(flaw));
    }
    let files = artifacts::keep(subject, &found, keep_in)?;
    notes.extend(archs::gaps(subject, &own));
    notes.extend(remarks(subject, &own));
    let mut own = own.into_iter().filter(|binary| binary.report.has_kernels).collect_vec();
    // Programs and libraries say more than the objects that they were linked from.
    own.sort_by_key(|binary| binary.report.needed.is_empty());
    let hashed = |file: &'_ PathBuf| Ok((file.clone(), hash::sha256(&keep_in.join(file))?));
    let distinct: BTreeSet<_> = own.iter().map(|binary| &binary.file).collect();
    let hashes: HashMap<_, _> = distinct.into_par_iter().map(hashed).collect::<Result<_>>()?;
    let cpu_features =
        if subject.compiled.has_native_code { machine::cpu_features() } else { Vec::new() };
    if !cpu_features.is_empty() {
        let features = cpu_features.join(", ");
        notes.push(format!("the build used -march=native, so it may need a CPU with {features}"));
    }
    let artifact = |binary: &Binary| Artifact {
        file: binary.report.clone(),
        sha256: hashes.get(&binary.file).cloned(),
        lacks: archs::lacking(subject, &[&binary.report]),
        runs_on: RunsOn { cpu_features: cpu_features.clone(), ..inspect::predict(&binary.report) },
    };
    Ok(Ok(Verified { files, with_kernels: own.into_iter().map(artifact).collect(), notes }))
}

/// A part of the user's own may not be the version that it stands for.
fn check_versions(subject: &Subject) -> Result<(), Flaw> {
    let system = subject
        .spec
        .cell
        .text(&Axis::Os)
        .and_then(facts::system)
        .filter(|system| !system.is_rolling);
    if let Some((system, glibc)) = system.zip(subject.versions.get("glibc"))
        && *glibc != system.glibc.to_string()
    {
        let reason = format!(
            "the cell is named for {}, which has glibc {}, and its image has {glibc}. Give this \
             OS a name of its own",
            system.title, system.glibc
        );
        return flaw(Cause::WRONG_TOOLCHAIN, reason);
    }
    for value in subject.spec.cell.values.iter().filter(|value| value.axis.has_versions()) {
        let Some(named) = &value.version else { continue };
        let found = subject.versions.get(value.axis.name());
        // NVIDIA's third number is a release label, which nvcc does not report.
        let named = if value.axis == Axis::Cuda { named.cut(2) } else { named.cut(3) };
        if !found
            .and_then(|found| found.parse::<Version>().ok())
            .is_some_and(|found| found.starts_with(&named))
        {
            let found = found.map_or("none that works", String::as_str);
            return flaw(
                Cause::WRONG_TOOLCHAIN,
                format!(
                    "the cell is named for {} {}, and has {found}",
                    value.axis.title(),
                    value.text
                ),
            );
        }
    }
    Ok(())
}

fn check_origins(subject: &Subject, binaries: &[Binary]) -> Result<(), Flaw> {
    let settings = &subject.spec.settings;
    let is_proven = settings.runtime_kernels == Some(true)
        || binaries.iter().any(|binary| binary.origin == Origin::Own && binary.report.has_kernels);
    for binary in binaries {
        if let Origin::Stray(what) = &binary.origin {
            return flaw(Cause::WRONG_TOOLCHAIN, format!("{} holds {what}", binary.report.path));
        }
        // Among all that a build creates, and inside wheels, there may be downloads of any make.
        let was_named = settings.artifacts.is_some() && binary.wheel.is_none();
        if let Origin::OtherCompiler(compiler) = &binary.origin
            && (was_named || !is_proven && binary.has_any_kernel)
        {
            let reason = format!(
                "{} was made by {compiler}, which is not the cell's. If it is a third party's, \
                 list it in `external_libs`",
                binary.report.path
            );
            return flaw(Cause::WRONG_TOOLCHAIN, reason);
        }
    }
    if is_proven {
        return Ok(());
    }
    if let Some(binary) = binaries.iter().find(|binary| !binary.report.lto.is_empty()) {
        return Err(Flaw {
            cause: Cause::NO_GPU_CODE,
            reason: format!(
                "{} holds only link-time IR, which is not yet GPU code",
                binary.report.path
            ),
            line: None,
            advice: Some("Also build a program that links it, and name that in `artifacts`."),
        });
    }
    let compiled = subject.compiled.kernel_names.len();
    if compiled > 0 {
        let kernels = text::counted(compiled, "kernel");
        return Err(Flaw {
            cause: Cause::NO_GPU_CODE,
            reason: format!("the build compiled {kernels}, and no artifact holds any of them"),
            line: None,
            advice: Some(
                "Only files in the project's folder count, and none in /tmp, in the home folder or \
                 in a tar or a thin archive. Build or copy them there, and check that \
                 `artifacts` names them.",
            ),
        });
    }
    let reason = match binaries.iter().find(|binary| binary.has_any_kernel) {
        Some(binary) => format!(
            "{} holds GPU kernels, and this build compiled none of them",
            binary.report.path
        ),
        None if binaries.is_empty() => "the artifacts hold no compiled code".to_owned(),
        None => format!(
            "no artifact holds a GPU kernel; looked in {}",
            binaries.iter().take(5).map(|binary| &binary.report.path).join(", ")
        ),
    };
    let advice = subject.spec.setup_py.advice();
    Err(Flaw { cause: Cause::NO_GPU_CODE, reason, line: None, advice })
}

/// What is true of a cell that is fine, and that its name does not say.
fn remarks(subject: &Subject, own: &[&Binary]) -> Vec<String> {
    let mut notes = Vec::new();
    if subject.spec.settings.runtime_kernels == Some(true) {
        notes.push(
            "the project compiles its kernels at run time, so only its tests can show that they \
             work"
                .to_owned(),
        );
    }
    // A build may try a file on purpose, so this fails nothing.
    let failed = subject.compiled.failed_sources().map(Path::new);
    let failed = failed.filter_map(|it| it.strip_prefix(paths::SOURCE).ok());
    let failed = failed.filter(|it| subject.spec.snapshot.entries.contains_key(*it));
    let failed = failed.map(Path::display).collect_vec();
    if !failed.is_empty() {
        notes.push(format!("{} did not compile, and the build went on", text::some_of(&failed, 5)));
    }
    if let Some(system) = subject.spec.cell.text(&Axis::Os).and_then(facts::system) {
        let needs = own.iter().filter_map(|binary| {
            Some((inspect::newest_gcc_runtime_need(&binary.report)?, &binary.report.path))
        });
        if let Some(((_, needed), path)) = needs.max().filter(|((it, _), _)| *it > system.glibcxx) {
            notes.push(format!(
                "{path} needs {needed}, and the libraries of {} end at GLIBCXX_{}: it runs in the \
                 cell only through GCC's own",
                system.title, system.glibcxx
            ));
        }
    }
    let from_pip = subject
        .parts
        .iter()
        .filter(|ready| *ready.part.role() == Role::Pip)
        .flat_map(|ready| ready.libraries().to_vec());
    let from_pip = from_pip
        .chain(crate::parts::store::libraries_in(&subject.home.join(".local")))
        .collect_vec();
    for (stem, title) in [("libcudart", "CUDA runtime"), ("libcudnn.", "cuDNN")] {
        let is_it = |path: &&PathBuf| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with(stem) && name.contains(".so"))
        };
        if let Some(path) = from_pip.iter().map(|(path, _)| path).find(is_it) {
            let inside = path
                .iter()
                .skip_while(|name| *name != "site-packages")
                .skip(1)
                .collect::<PathBuf>();
            notes.push(format!(
                "a pip package brings its own {title} ({}), which Python loads in place of the \
                 cell's",
                inside.display()
            ));
        }
    }
    notes
}
