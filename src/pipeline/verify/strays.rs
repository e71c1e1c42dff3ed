//! Code that this build compiled with another family of compilers than the cell's.

use std::{collections::BTreeSet, path::Path, sync::OnceLock};

use rayon::prelude::*;

use super::Subject;
use crate::{
    inspect,
    model::{axis::Axis, file_report::FileReport, request::Role},
    toolchain::{
        clang,
        compiles::{CudaCompiler, SomeKernels},
    },
};

pub(super) struct Strays<'a> {
    subject: &'a Subject<'a>,
    kernels: Option<SomeKernels<'a>>,
    clangs: OnceLock<BTreeSet<String>>,
}

impl<'a> Strays<'a> {
    pub(super) fn new(subject: &'a Subject) -> Self {
        let own = match subject.spec.cell.has_clang_for_cuda() {
            true => CudaCompiler::Clang,
            false => CudaCompiler::Nvcc,
        };
        Self { subject, kernels: subject.compiled.kernels_not_by(own), clangs: OnceLock::new() }
    }

    /// A report with only the other CUDA compiler's kernels, if that compiled any.
    pub(super) fn kernels_in(&self, path: &Path) -> Option<FileReport> {
        inspect::inspect_through(path, Some(self.kernels.as_ref()?)).ok()
    }

    /// What the file holds that it must not, and what to do about it.
    pub(super) fn in_file(&self, file: &FileReport, has_stray_kernels: bool) -> Option<String> {
        let versions = self.subject.versions;
        let own_clang = versions.get(Axis::Clang.name());
        if has_stray_kernels {
            return Some(
                match self.subject.spec.cell.has_clang_for_cuda() {
                    true => {
                        "CUDA that nvcc compiled, and the cell's CUDA compiler is Clang. Have the \
                         build call $CUDACXX"
                    }
                    false => {
                        "CUDA that Clang compiled, and the cell's CUDA compiler is nvcc. Set \
                          `cuda_compiler: clang`, or have the build call nvcc"
                    }
                }
                .to_owned(),
            );
        }
        if file.has_stray_gcc_code && own_clang.is_some() {
            return Some(
                "C or C++ that GCC compiled, and the cell's compiler is Clang. Have the build \
                 call $CC and $CXX, and give nvcc no -ccbin but $CUDAHOSTCXX"
                    .to_owned(),
            );
        }
        let is_stray = |it: &&String| Some(*it) != own_clang && self.clangs().contains(*it);
        let other = file.clang.iter().find(is_stray)?;
        Some(format!(
            "code that Clang {other} compiled, which is not the cell's compiler. Have the build \
             call $CC and $CXX, and choose Clang with the `clang` axis"
        ))
    }

    /// The versions that this build had or ran. A mark of any other came with a library.
    fn clangs(&self) -> &BTreeSet<String> {
        self.clangs.get_or_init(|| {
            let Subject { spec, source, changes, fetched, .. } = self.subject;
            let packages = spec.parts.iter().filter(|part| *part.role() == Role::Packages);
            let packages = packages.flat_map(|part| part.pin.versions());
            let had =
                packages.filter(|(name, _)| clang::is_named(name)).map(|(_, version)| version);
            let fetched: BTreeSet<_> = fetched.made.iter().map(|(path, _)| path).collect();
            let objects = changes.made.par_iter().filter(|(path, file)| {
                let is_copy = spec.snapshot.binaries.iter().any(|(_, size)| *size == file.len());
                path.extension().is_some_and(|it| it == "o") && !fetched.contains(path) && !is_copy
            });
            let objects =
                objects.filter_map(|(it, _)| inspect::inspect_file(&source.join(it)).ok());
            let ran: Vec<_> = objects.flat_map(|object| object.clang).collect();
            had.chain(ran).collect()
        })
    }
}
