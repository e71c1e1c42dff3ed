//! The programs that unpack the parts and enter a cell, in Nix's sandbox.

use crate::model::{platform::Platform, request::Request};

pub(crate) struct NixTool {
    pub conda: &'static str,
    pub nixpkgs: &'static str,
}

const fn same(name: &'static str) -> NixTool {
    NixTool { conda: name, nixpkgs: name }
}

pub(crate) const PROGRAMS: [NixTool; 11] = [
    same("bash"),
    same("bubblewrap"),
    same("bzip2"),
    same("coreutils"),
    same("findutils"),
    same("gzip"),
    NixTool { conda: "sed", nixpkgs: "gnused" },
    NixTool { conda: "tar", nixpkgs: "gnutar" },
    same("unzip"),
    same("xz"),
    same("zstd"),
];

/// They run on this glibc, which comes with them. With an older one, `cp` cannot copy a read-only
/// folder.
const GLIBC: &str = "2.34";

/// The environment that tools.nix takes.
pub fn request() -> Request {
    Request {
        specs: PROGRAMS.map(|program| program.conda.to_owned()).into(),
        glibc: GLIBC.parse().ok(),
        ..Request::tool(&format!("sysroot_{}", Platform::HOST.names().conda), GLIBC)
    }
}
