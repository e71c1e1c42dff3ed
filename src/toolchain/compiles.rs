//! The record of compiles: a zstd frame of JSON for each call of a compiler.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io::Write,
    path::Path,
};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    call::Call,
    clang,
    nvcc::{CICC, NVLINK},
};
use crate::{
    inspect::{CodeHash, Kernel, Sieve},
    model::results::CompileCounts,
};

/// Its name, among a task's evidence and in a kept build.
pub(crate) const FILE: &str = "compiles";

/// Paths are as the cell sees them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Compile {
    pub tool: String,
    /// The name of the part that the tool is from.
    pub part: String,
    pub folder: String,
    /// Another compiler called it.
    pub is_step: bool,
    /// A build system was trying the compiler out.
    pub is_probe: bool,
    /// It was only asked for its version, or the like.
    pub is_query: bool,
    pub has_failed: bool,
    /// The cache gave its outputs, and this record with them.
    pub is_reused: bool,
    /// Why the cache did not keep it.
    pub not_kept: Option<String>,
    /// It compiled for this very processor.
    pub is_native: bool,
    /// Sources, headers, objects and libraries, without the call's own temporary files.
    pub read: Vec<String>,
    pub wrote: Vec<String>,
    pub kernels: Vec<Kernel>,
    /// For ptxas: those of its input, if LLVM wrote that. Clang keeps no PTX file to look at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assembled: Vec<Kernel>,
    /// The names of those that it left to link-time optimisation.
    pub lto_kernels: Vec<String>,
    pub host_code: Vec<CodeHash>,
    /// For cicc: the sources that the line information in its PTX names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_files: Option<Vec<String>>,
}

/// The code that a task's compiles made.
#[derive(Clone, Debug, Default)]
pub(crate) struct Compiled {
    pub counts: CompileCounts,
    /// Why the cache did not keep some.
    pub not_kept: BTreeSet<String>,
    /// Mangled.
    pub kernel_names: BTreeSet<String>,
    pub has_native_code: bool,
    /// For each `.cu` file, whether its last compile failed.
    has_failed: BTreeMap<String, bool>,
    /// Those that hold a file which any of them read.
    folders_read: HashSet<String>,
    archs: HashSet<u32>,
    archs_by_name: HashMap<String, Vec<u32>>,
    kernels: HashSet<CodeHash>,
    host_code: HashSet<CodeHash>,
    /// The kernels that each compiled from CUDA.
    kernels_by: HashMap<CudaCompiler, HashSet<CodeHash>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CudaCompiler {
    Nvcc,
    Clang,
}

/// A sieve for some of a task's kernels.
pub(crate) struct SomeKernels<'a>(&'a Compiled, HashSet<CodeHash>);

impl Compile {
    /// Fills in where and how it was called.
    pub(super) fn place(&mut self, call: &Call) {
        (self.part, self.folder) = (call.part.clone(), call.folder.display().to_string());
        (self.is_step, self.is_probe) = (call.is_step(), call.is_probe());
        self.is_query = !call.has_input();
    }
}

/// In one write, as other compiles add theirs at the same time.
pub(super) fn append(compiles: &[Compile], record: &Path) -> std::io::Result<()> {
    let mut text = Vec::new();
    compiles.iter().try_for_each(|compile| serde_json::to_writer(&mut text, compile))?;
    let frame = zstd::bulk::compress(&text, 1)?;
    fs_err::File::options().append(true).create(true).open(record)?.write_all(&frame)
}

pub(crate) fn all_in(
    record: &Path,
) -> Result<impl Iterator<Item = serde_json::Result<Compile>> + use<>> {
    let text = std::io::BufReader::new(zstd::Decoder::new(fs_err::File::open(record)?)?);
    Ok(serde_json::Deserializer::from_reader(text).into_iter())
}

impl Compiled {
    /// Empty, if there is no record.
    pub(crate) fn read(record: &Path) -> Result<Self> {
        if !record.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            return Ok(Self::default());
        }
        let compiles = all_in(record)?;
        compiles.process_results(|all| Self::of(all)).context("the record of compiles is damaged")
    }

    fn of(compiles: impl Iterator<Item = Compile>) -> Self {
        let mut all = Self::default();
        let (mut linked, mut lto) = (Vec::new(), HashSet::new());
        let mut archs_of: HashMap<String, Vec<u32>> = HashMap::new();
        let (mut maker, mut makers_of) = (None, HashMap::<String, Vec<CudaCompiler>>::new());
        for mut compile in compiles {
            // The steps of a call follow it.
            if compile.tool == CICC {
                maker = Some(CudaCompiler::Nvcc);
            } else if !compile.is_step {
                maker = clang::is_named(&compile.tool).then_some(CudaCompiler::Clang);
            }
            let counts = &mut all.counts;
            *if compile.is_reused { &mut counts.reused } else { &mut counts.ran } +=
                usize::from(!compile.is_step && !compile.is_query);
            all.not_kept.extend(compile.not_kept);
            for (folder, _) in compile.read.iter().filter_map(|path| path.rsplit_once('/')) {
                if !all.folders_read.contains(folder) {
                    all.folders_read.insert(folder.to_owned());
                }
            }
            if compile.is_probe {
                continue;
            }
            let sources =
                compile.read.into_iter().filter(|it| it.ends_with(".cu") && !compile.is_step);
            all.has_failed.extend(sources.map(|source| (source, compile.has_failed)));
            all.has_native_code |= compile.is_native;
            all.host_code.extend(compile.host_code);
            if maker == Some(CudaCompiler::Clang) {
                compile.kernels.append(&mut compile.assembled);
            }
            let has_kernels = !compile.kernels.is_empty() || !compile.lto_kernels.is_empty();
            if let Some(maker) = maker.filter(|_| has_kernels && compile.tool != NVLINK) {
                let names = compile.kernels.iter().map(|it| &it.name).chain(&compile.lto_kernels);
                names.for_each(|name| makers_of.entry(name.clone()).or_default().push(maker));
                let hashes = compile.kernels.iter().map(|kernel| kernel.hash);
                all.kernels_by.entry(maker).or_default().extend(hashes);
            }
            lto.extend(compile.lto_kernels);
            for kernel in compile.kernels {
                if compile.tool == NVLINK {
                    linked.push(kernel);
                } else {
                    archs_of.entry(kernel.name.clone()).or_default().push(kernel.arch);
                    all.add(kernel);
                }
            }
        }
        // nvlink rewrites each kernel, those of a library too, so its work is told apart by name.
        for kernel in linked {
            let runs_there = |arch: &u32| *arch <= kernel.arch && arch / 10 == kernel.arch / 10;
            let archs = archs_of.get(&kernel.name);
            if lto.contains(&kernel.name) || archs.is_some_and(|archs| archs.iter().any(runs_there))
            {
                for maker in makers_of.get(&kernel.name).into_iter().flatten() {
                    all.kernels_by.entry(*maker).or_default().insert(kernel.hash);
                }
                all.add(kernel);
            }
        }
        all
    }

    pub(crate) fn failed_sources(&self) -> impl Iterator<Item = &String> {
        self.has_failed.iter().filter_map(|(source, has_failed)| has_failed.then_some(source))
    }

    /// Those that only the other compiler made, if there are any.
    pub(crate) fn kernels_not_by(&self, own: CudaCompiler) -> Option<SomeKernels<'_>> {
        let (_, others) = self.kernels_by.iter().find(|(maker, _)| **maker != own)?;
        let others = self.kernels_by.get(&own).map_or(others.clone(), |own| others - own);
        (!others.is_empty()).then_some(SomeKernels(self, others))
    }

    pub(crate) fn kernels_without(&self, arch: u32) -> impl Iterator<Item = &str> {
        let names = self.kernel_names.iter().map(String::as_str);
        names.filter(move |name| !self.archs_by_name[*name].contains(&arch))
    }

    pub(crate) fn has_read(&self, below: &Path) -> bool {
        self.folders_read.iter().any(|folder| Path::new(folder).starts_with(below))
    }

    fn add(&mut self, kernel: Kernel) {
        self.archs.insert(kernel.arch);
        self.kernels.insert(kernel.hash);
        self.archs_by_name.entry(kernel.name.clone()).or_default().push(kernel.arch);
        self.kernel_names.insert(kernel.name);
    }
}

impl Sieve for Compiled {
    fn may_accept(&self, arch: u32) -> bool {
        self.archs.contains(&arch)
    }

    fn accepts(&self, kernel: &Kernel) -> bool {
        self.kernels.contains(&kernel.hash)
    }

    fn accepts_host(&self, code: CodeHash) -> bool {
        self.host_code.contains(&code)
    }
}

impl Sieve for SomeKernels<'_> {
    fn may_accept(&self, arch: u32) -> bool {
        self.0.may_accept(arch)
    }

    fn accepts(&self, kernel: &Kernel) -> bool {
        self.1.contains(&kernel.hash)
    }

    fn accepts_host(&self, _: CodeHash) -> bool {
        false
    }
}
