//! What GPU code a file holds and what it needs to run, read without a CUDA toolkit.

mod archive;
mod budget;
mod code;
mod cubin;
mod describe;
mod embedded;
mod fatbin;
mod findings;
mod gcc_lto;
mod host;
mod identity;
mod ptx;
mod runs_on;
mod wheel;

use std::{io::Read, path::Path};

use anyhow::{Context, Result};
use memmap2::Mmap;

pub(crate) use self::identity::demangled;
pub(crate) use self::runs_on::newest_gcc_runtime_need;
use self::{budget::Budget, findings::Findings};
pub use self::{
    describe::describe,
    runs_on::{predict, runs_on_gpu},
};
pub(crate) use self::{
    host::links,
    identity::{CodeHash, Kernel, Sieve, host_code, kernels},
};
use crate::model::file_report::{FileReport, Kind};

/// Reads the file at `path`.
///
/// A file of no known kind gives an empty report. One that is cut off or damaged is an error.
pub fn inspect_file(path: &Path) -> Result<FileReport> {
    inspect_through(path, None)
}

/// The same, where only the kernels that `sieve` accepts count.
pub(crate) fn inspect_through(path: &Path, sieve: Option<&dyn Sieve>) -> Result<FileReport> {
    let inspect = |name: &str, bytes: &[u8]| {
        inspect_within(name, bytes, &Budget::for_input(bytes.len()), sieve)
    };
    let name = path.to_string_lossy();
    let mut file = fs_err::File::open(path)?;
    if file.metadata()?.is_file() {
        // SAFETY: the map is only read, and every read is checked against its length. As with
        // any linker, the file must not be rewritten meanwhile.
        if let Ok(map) = unsafe { Mmap::map(file.file()) } {
            return inspect(&name, &map);
        }
    }
    // Pipes and some file systems cannot be mapped.
    let mut bytes = Vec::new();
    (&mut file).take(SNIFF_BYTES).read_to_end(&mut bytes)?;
    if FileFormat::of(&bytes).is_some() {
        file.read_to_end(&mut bytes)?;
    }
    inspect(&name, &bytes)
}

/// Like [`inspect_file`], for a file in memory. `name` only labels the report.
pub fn inspect_bytes(name: &str, bytes: &[u8]) -> Result<FileReport> {
    inspect_within(name, bytes, &Budget::for_input(bytes.len()), None)
}

fn inspect_within(
    name: &str,
    bytes: &[u8],
    budget: &Budget,
    sieve: Option<&dyn Sieve>,
) -> Result<FileReport> {
    let mut found = Findings::new(budget, sieve);
    let kind = match FileFormat::of(bytes) {
        Some(format) => format.read(bytes, &mut found),
        None => Ok(Kind::Other),
    };
    let kind = kind.with_context(|| format!("cannot inspect {name}"))?;
    Ok(found.into_report(name, kind))
}

/// How much of a stream is enough for [`FileFormat::of`]; PTX may open with a long licence.
const SNIFF_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum FileFormat {
    HostElf,
    Cubin,
    Archive,
    Zip,
    Fatbin,
    Ptx,
}

impl FileFormat {
    fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            _ if cubin::is_cubin(start) => Self::Cubin,
            _ if start.starts_with(&object::elf::ELFMAG) => Self::HostElf,
            _ if archive::is_archive(start) => Self::Archive,
            _ if start.starts_with(wheel::MAGIC) => Self::Zip,
            _ if start.starts_with(fatbin::MAGIC) => Self::Fatbin,
            _ if ptx::is_ptx(start) => Self::Ptx,
            _ => return None,
        })
    }

    fn read(self, bytes: &[u8], found: &mut Findings) -> Result<Kind> {
        match self {
            Self::HostElf => host::read(bytes, found),
            Self::Archive => archive::read(bytes, found).map(|()| Kind::StaticLibrary),
            Self::Zip => wheel::read(bytes, found).map(|()| Kind::Wheel),
            Self::Fatbin => fatbin::read_all(bytes, found).map(|()| Kind::Fatbin),
            Self::Cubin => {
                found.add(cubin::read(bytes)?, bytes);
                Ok(Kind::Cubin)
            }
            Self::Ptx => {
                found.add(ptx::read(bytes)?, bytes);
                Ok(Kind::Ptx)
            }
        }
    }
}
