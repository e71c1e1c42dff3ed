//! Hashes by which code is known again after it was linked, packed, compressed or stripped.

use itertools::Itertools;
use object::{
    Endianness,
    elf::{self, FileHeader64},
    read::elf::SectionHeader,
};
use serde::{Deserialize, Serialize};

use super::{cubin, host, ptx};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CodeHash(u64);

/// One kernel, as PTX or as machine code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kernel {
    /// Mangled.
    pub name: String,
    /// 90 for `sm_90a` and `compute_90`.
    pub arch: u32,
    /// Of all three: the name, the arch and the code.
    pub hash: CodeHash,
}

/// Says which code counts.
pub(crate) trait Sieve: Sync {
    /// False spares reading any code for that arch.
    fn may_accept(&self, arch: u32) -> bool;
    fn accepts(&self, kernel: &Kernel) -> bool;
    fn accepts_host(&self, code: CodeHash) -> bool;
}

impl CodeHash {
    fn of<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for piece in pieces {
            hasher.update(piece);
        }
        Self(u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("32 bytes")))
    }
}

impl Kernel {
    pub(super) fn new(name: &[u8], arch: u32, code: &[u8]) -> Self {
        let hash = CodeHash::of([name, &arch.to_le_bytes(), code]);
        Self { name: String::from_utf8_lossy(name).into_owned(), arch, hash }
    }
}

/// Those of the cubin or the PTX that `bytes` starts with.
pub(crate) fn kernels(bytes: &[u8]) -> Vec<Kernel> {
    match cubin::is_cubin(bytes) {
        true => cubin::kernels(bytes).unwrap_or_default(),
        false => ptx::kernels(bytes),
    }
}

/// Of the instructions in an object, a program or a library for the CPU.
pub(crate) fn host_code(bytes: &[u8]) -> Option<CodeHash> {
    let (_, endian, sections) = host::parse::<FileHeader64<Endianness>>(bytes).ok()?;
    let code = sections.iter().filter(|it| it.sh_flags(endian).contains(elf::SHF_EXECINSTR));
    let code = code.filter_map(|section| section.data(endian, bytes).ok()).collect_vec();
    (!cubin::is_cubin(bytes) && code.iter().any(|it| !it.is_empty())).then(|| CodeHash::of(code))
}

/// A kernel's name as its source has it.
pub(crate) fn demangled(name: &str) -> String {
    // With -rdc, the name of a static kernel has that of its file in front.
    let own = name.rfind("__Z").filter(|_| name.starts_with("__nv_static_"));
    let symbol = cpp_demangle::Symbol::new(own.map_or(name, |at| &name[at + 1..])).ok();
    let demangled = symbol.filter(|_| name.contains("_Z")).and_then(|it| it.demangle().ok());
    demangled.unwrap_or_else(|| name.to_owned())
}
