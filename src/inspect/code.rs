//! One piece of GPU code: a cubin or a PTX module.

use std::{fmt, sync::LazyLock};

use regex::bytes::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Suffix {
    None,
    /// `a`: this compute capability alone.
    Exact,
    /// `f`: this one and the later ones of its family.
    Family,
}

/// An arch without its `sm_` or `compute_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CodeArch {
    pub number: u32,
    pub suffix: Suffix,
}

impl CodeArch {
    /// Reads `sm_90a` or `compute_80`.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let text = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
        let (digits, suffix) = match (text.strip_suffix('a'), text.strip_suffix('f')) {
            (Some(digits), _) => (digits, Suffix::Exact),
            (_, Some(digits)) => (digits, Suffix::Family),
            _ => (text, Suffix::None),
        };
        let number = digits.parse().ok()?;
        Some(Self { number, suffix })
    }
}

impl fmt::Display for CodeArch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Exact => "a",
            Suffix::Family => "f",
        };
        write!(f, "{}{suffix}", self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CodeTarget {
    Sass(CodeArch),
    Ptx { arch: CodeArch, isa: (u16, u16) },
}

impl CodeTarget {
    pub(crate) fn arch(self) -> CodeArch {
        let (Self::Sass(arch) | Self::Ptx { arch, .. }) = self;
        arch
    }
}

impl fmt::Display for CodeTarget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sass(arch) => write!(f, "sm_{arch}"),
            Self::Ptx { arch, .. } => write!(f, "compute_{arch}"),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Code {
    pub target: CodeTarget,
    pub has_kernel: bool,
    /// The toolkit's release, such as `12.6`.
    pub toolkit: Option<String>,
}

/// The release in the banner that NVIDIA's tools put in PTX comments and cubin notes.
pub(crate) fn toolkit_in_banner(text: &[u8]) -> Option<String> {
    static BANNER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Cuda compilation tools, release ([0-9]+\.[0-9]+)").expect("a valid pattern")
    });
    Some(String::from_utf8_lossy(&BANNER.captures(text)?[1]).into_owned())
}
