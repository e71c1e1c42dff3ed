//! GPU architectures.

use std::fmt;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::facts::{self, RELEASES};
use crate::base::{
    mistake::{Mistake, mistake},
    version::Version,
};

/// `90a` is capability 90 with the suffix `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "String")]
pub struct Arch {
    pub capability: u32,
    suffix: Option<char>,
}

impl Arch {
    /// Takes `80`, `8.0`, `sm_80`, `compute_80`, `80-real` and `8.0+PTX`.
    pub fn parse(typed: &str) -> Result<Self, Mistake> {
        let lower = typed.trim().to_lowercase();
        let bare = lower
            .trim_start_matches("sm")
            .trim_start_matches("compute")
            .trim_start_matches(['_', '-']);
        let bare =
            bare.trim_end_matches("+ptx").trim_end_matches("-real").trim_end_matches("-virtual");
        let suffix = bare.chars().last().filter(|last| ['a', 'f'].contains(last));
        let digits = bare.trim_suffix(['a', 'f']).replacen('.', "", 1);
        let known = || RELEASES.archs.iter().flat_map(|group| &group.names);
        let newest = known().filter_map(|name| name.parse::<u32>().ok()).max();
        (digits.parse().ok())
            .map(|capability| Self { capability, suffix })
            .filter(|arch| {
                facts::arch(&arch.to_string()).is_some()
                    || Some(arch.capability) > newest && arch.capability < 300
            })
            .ok_or_else(|| {
                mistake(
                    format!("`{typed}` is not a GPU architecture"),
                    format!("the known ones are {}", known().join(", ")),
                )
            })
    }

    /// An arch newer than the data is tried with any CUDA that is newer too.
    pub fn compiled_by(self, cuda: &Version) -> bool {
        match facts::arch(&self.to_string()) {
            Some(group) => group.compiled_by(cuda),
            None => facts::cuda(cuda).is_none(),
        }
    }

    pub fn compiled_by_clang(self, clang: &Version) -> bool {
        let first = facts::arch(&self.to_string()).and_then(|group| group.clang.as_ref());
        first.is_none_or(|first| clang >= first)
    }

    /// As PyTorch spells it: `9.0a`.
    pub fn dotted(self) -> String {
        format!("{}.{}{}", self.capability / 10, self.capability % 10, self.suffix.iter().join(""))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.capability, self.suffix.iter().format(""))
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}
