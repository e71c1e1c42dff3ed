//! Gathers what the readers find in one file.

use std::collections::HashSet;

use super::{
    budget::Budget,
    code::{Code, CodeTarget},
    identity::Sieve,
    kernels,
};
use crate::model::file_report::{FileReport, Kind};

/// So much of a file's GPU code is read even where it can add no arch. An ordinary project is
/// thus checked whole, and every toolkit in it is seen, while a huge library stays quick.
const READ_IN_FULL: u64 = 8 << 20;

pub(crate) struct Findings<'a> {
    pub report: FileReport,
    pub budget: &'a Budget,
    pub sieve: Option<&'a dyn Sieve>,
    /// The targets known to hold a kernel, each with the `in_data` of its finding.
    with_kernels: HashSet<(CodeTarget, bool)>,
    in_data: bool,
    bytes_read: u64,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(budget: &'a Budget, sieve: Option<&'a dyn Sieve>) -> Self {
        Self {
            report: FileReport::default(),
            budget,
            sieve,
            with_kernels: HashSet::new(),
            in_data: false,
            bytes_read: 0,
        }
    }

    /// Whether `size` bytes of code for `target` are worth reading.
    pub(crate) fn wants(&mut self, target: CodeTarget, size: u64) -> bool {
        if self.sieve.is_some_and(|sieve| !sieve.may_accept(target.arch().number)) {
            return false;
        }
        self.bytes_read = self.bytes_read.saturating_add(size);
        self.bytes_read <= READ_IN_FULL || !self.with_kernels.contains(&(target, self.in_data))
    }

    /// `bytes` starts with the code.
    pub(crate) fn add(&mut self, code: Code, bytes: &[u8]) {
        let passes = |sieve: &dyn Sieve| kernels(bytes).iter().any(|kernel| sieve.accepts(kernel));
        if code.has_kernel && self.sieve.is_none_or(passes) {
            self.with_kernels.insert((code.target, self.in_data));
            self.report.nvcc.extend(code.toolkit);
        }
    }

    /// Counts what `read` finds as embedded in plain data.
    pub(crate) fn as_data<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        self.in_data = true;
        let result = read(self);
        self.in_data = false;
        result
    }

    pub(crate) fn into_report(self, path: &str, kind: Kind) -> FileReport {
        let mut report = self.report;
        report.path = path.into();
        report.kind = kind;
        let in_sections: HashSet<_> = (self.with_kernels.iter())
            .filter(|(_, in_data)| !in_data)
            .map(|(target, _)| target.to_string())
            .collect();
        for (target, _) in self.with_kernels {
            let name = target.to_string();
            if !in_sections.contains(&name) {
                report.embedded.push(name.clone());
            }
            match target {
                CodeTarget::Sass(_) => report.sass.push(name),
                CodeTarget::Ptx { isa, .. } => {
                    report.ptx.push(name);
                    report.ptx_isa.push(format!("{}.{}", isa.0, isa.1));
                }
            }
        }
        report.tidy();
        report
    }
}
