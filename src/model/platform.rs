//! The processor that a cell is for, under each of the names that others give it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Platform {
    /// Also what a stored file means where it names none.
    #[default]
    #[serde(rename = "linux-x86_64")]
    X86_64,
    #[serde(rename = "linux-aarch64")]
    Aarch64,
}

#[derive(Serialize)]
pub struct PlatformNames {
    /// As `uname -m`, wheels and Nix have it.
    pub cpu: &'static str,
    pub conda: &'static str,
    /// Also that of OCI images.
    pub debian: &'static str,
    /// The name of Debian's folders for headers and libraries.
    pub multiarch: &'static str,
    /// The key in the manifests of NVIDIA's archive.
    pub nvidia: &'static str,
    /// The folder below the toolkit's `targets`.
    pub cuda_target: &'static str,
    pub loader: &'static str,
    /// The number in a SIF's header.
    pub sif: u8,
}

impl Platform {
    /// Cells run on this machine's own processor.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    pub const fn names(self) -> PlatformNames {
        match self {
            Self::X86_64 => PlatformNames {
                cpu: "x86_64",
                conda: "linux-64",
                debian: "amd64",
                multiarch: "x86_64-linux-gnu",
                nvidia: "linux-x86_64",
                cuda_target: "x86_64-linux",
                loader: "/lib64/ld-linux-x86-64.so.2",
                sif: 2,
            },
            Self::Aarch64 => PlatformNames {
                cpu: "aarch64",
                conda: "linux-aarch64",
                debian: "arm64",
                multiarch: "aarch64-linux-gnu",
                nvidia: "linux-sbsa",
                cuda_target: "sbsa-linux",
                loader: "/lib/ld-linux-aarch64.so.1",
                sif: 4,
            },
        }
    }

    /// Only x86-64 cells have been run.
    pub fn can_run_here(self) -> bool {
        self == Self::X86_64 && self.names().cpu == std::env::consts::ARCH
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
