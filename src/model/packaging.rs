//! How each source packages the toolchains, read from `data/sources.yaml`.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::Result;
use globset::GlobSet;
use rattler_conda_types::{MatchSpec, ParseStrictness};
use serde::Deserialize;

use super::{axis::Axis, facts, pins::Source};
use crate::base::{text, version::Version};

/// In `packages`, it asks for the Fortran compiler of the cell's GCC.
pub(crate) const FORTRAN: &str = "gfortran";
/// The names under which a cell has the compilers of GCC.
pub(crate) const GCC_PROGRAMS: [&str; 5] = ["cc", "c++", "gcc", "g++", FORTRAN];

pub(crate) static DATA: LazyLock<Data> =
    LazyLock::new(|| facts::embedded(include_str!("../../data/sources.yaml")));

#[derive(Deserialize)]
pub(crate) struct Data {
    pub conda: CondaData,
    pub debian: DebianData,
    pub nvidia: NvidiaData,
    pub cuda_libraries: Vec<CudaLibrary>,
    pub unused: Vec<Unused>,
}

#[derive(Deserialize)]
pub(crate) struct CondaData {
    pub axes: BTreeMap<String, Vec<String>>,
    pub cuda_extras: Vec<String>,
    pub clang_extras: Vec<String>,
    pub root: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct DebianData {
    pub cuda: Vec<DebianCuda>,
    pub cuda_packages: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct DebianCuda {
    pub label: Version,
    pub suite: String,
    pub packages: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct NvidiaData {
    pub required: Vec<String>,
    pub optional: Vec<String>,
    pub earlier_in: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub(crate) struct CudaLibrary {
    pub name: String,
    pub nvidia: Vec<String>,
    pub debian: Option<Vec<String>>,
    pub first: Option<Version>,
    #[serde(default)]
    files: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct Unused {
    pub archive: String,
    pub source: Option<Source>,
    pub part: Option<String>,
    pub unless: Option<String>,
    pub paths: Vec<String>,
}

/// The part of the toolkit that an entry of `packages` names, if it names one.
pub(crate) fn cuda_library(spec: &str) -> Option<&'static CudaLibrary> {
    let name = package_name(spec).trim_end_matches("-dev").trim_end_matches("-static");
    DATA.cuda_libraries.iter().find(|library| library.name == name)
}

/// The one that has this header or shared library, by the name that a build asks for.
pub(crate) fn cuda_library_with(file: &str) -> Option<&'static CudaLibrary> {
    let has_it = |it: &&CudaLibrary| text::patterns(&it.files).is_ok_and(|all| all.is_match(file));
    DATA.cuda_libraries.iter().find(has_it)
}

impl CudaLibrary {
    /// Whether this entry of `packages` brings its headers.
    pub(crate) fn is_wholly_in(&self, package: &str) -> bool {
        let holds_it = |other: &Self| self.nvidia.iter().all(|it| other.nvidia.contains(it));
        (package.ends_with("-dev") || package == "cuda-toolkit")
            && cuda_library(package).is_some_and(holds_it)
    }
}

static AXIS_PACKAGES: LazyLock<Vec<(Axis, GlobSet)>> = LazyLock::new(|| {
    let entry = |(axis, names): (&String, &Vec<String>)| {
        Some((Axis::standard(axis)?, text::patterns(names).ok()?))
    };
    DATA.conda.axes.iter().map(entry).collect::<Option<_>>().expect("the built-in data is valid")
});

pub(crate) fn axis_that_supplies(package: &str) -> Option<&'static Axis> {
    AXIS_PACKAGES.iter().find(|(_, names)| names.is_match(package)).map(|(axis, _)| axis)
}

pub(crate) fn match_spec(spec: &str) -> Result<MatchSpec> {
    Ok(MatchSpec::from_str(spec, ParseStrictness::Lenient)?)
}

/// The name at the start of a conda or pip requirement.
pub(crate) fn package_name(spec: &str) -> &str {
    let in_name =
        |letter: char| letter.is_ascii_alphanumeric() || ['-', '_', '.'].contains(&letter);
    spec.split(|letter| !in_name(letter)).next().unwrap_or(spec)
}
