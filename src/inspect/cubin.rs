//! Cubins: ELF files of GPU machine code.

use anyhow::{Context, Result, ensure};
use object::{
    Endianness, FileKind,
    elf::{self, FileHeader32, FileHeader64},
    read::elf::{FileHeader, SectionHeader, Sym},
};

use super::{
    code::{Code, CodeArch, CodeTarget, Suffix, toolkit_in_banner},
    host,
    identity::Kernel,
};

/// In `st_other`: the function is a kernel.
const STO_ENTRY: u8 = 0x10;
/// The ELF ABI version of sm_100 and later, and of every arch from CUDA 13 on.
const NEW_ABI: u8 = 8;
/// The `a` suffix in `e_flags`. CUDA 13 keeps it in `.nv.compat` instead.
const OLD_EXACT_FLAG: u32 = 0x800;
const NEW_EXACT_FLAG: u32 = 0x8;

pub(crate) fn is_cubin(start: &[u8]) -> bool {
    start.starts_with(&elf::ELFMAG) && start.get(18..20) == Some(&elf::EM_CUDA.0.to_le_bytes())
}

/// Reads the cubin at the start of `bytes`; other data may follow it.
pub(crate) fn read(bytes: &[u8]) -> Result<Code> {
    ensure!(is_cubin(bytes), "a cubin has a damaged header");
    match FileKind::parse(bytes) {
        Ok(FileKind::Elf32) => read_as::<FileHeader32<Endianness>>(bytes),
        _ => read_as::<FileHeader64<Endianness>>(bytes),
    }
    .context("a cubin is cut off or damaged")
}

pub(crate) fn kernels(bytes: &[u8]) -> Result<Vec<Kernel>> {
    let arch = read(bytes)?.target.arch().number;
    let (_, endian, sections) = host::parse::<FileHeader64<Endianness>>(bytes)?;
    let symbols = sections.symbols(endian, bytes, elf::SHT_SYMTAB)?;
    let kernel = |(index, symbol)| {
        let section = symbols.symbol_section(endian, symbol, index)?.context("it has no code")?;
        let code = sections.section(section)?.data(endian, bytes)?;
        Ok(Kernel::new(symbols.symbol_name(endian, symbol)?, arch, code))
    };
    symbols.enumerate().filter(|(_, symbol)| is_kernel(*symbol, endian)).map(kernel).collect()
}

fn is_kernel(symbol: &impl Sym<Endian = Endianness>, endian: Endianness) -> bool {
    symbol.st_type() == elf::STT_FUNC
        && symbol.st_other().0 & STO_ENTRY != 0
        && !symbol.is_undefined(endian)
}

fn read_as<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Code> {
    let (header, endian, sections) = host::parse::<Elf>(bytes)?;
    let symbols = sections.symbols(endian, bytes, elf::SHT_SYMTAB)?;
    let has_kernel = symbols.iter().any(|symbol| is_kernel(symbol, endian));
    let section = |name: &[u8]| match sections.section_by_name(endian, name) {
        Some((_, section)) => section.data(endian, bytes),
        None => Ok(&[][..]),
    };

    let flags = header.e_flags(endian).0;
    let tool_note = section(b".note.nv.tkinfo")?;
    let mut toolkit = toolkit_in_banner(tool_note);
    let (number, exact) = if header.e_ident().abi_version >= NEW_ABI {
        let exact = flags & NEW_EXACT_FLAG != 0 || is_marked_exact(section(b".nv.compat")?);
        ((flags >> 8) & 0xff, exact)
    } else {
        // `e_version` is 126 for CUDA 12.6, and ELF's usual 1 where no release is recorded.
        let release = header.e_version(endian);
        if (10..1000).contains(&release) {
            toolkit.get_or_insert_with(|| format!("{}.{}", release / 10, release % 10));
        }
        (flags & 0xff, flags & OLD_EXACT_FLAG != 0)
    };
    // Only the recorded command line tells `f` code from plain code.
    let family = || memchr::memmem::find(tool_note, format!("sm_{number}f").as_bytes()).is_some();
    let suffix = match exact {
        true => Suffix::Exact,
        false if family() => Suffix::Family,
        false => Suffix::None,
    };
    Ok(Code { target: CodeTarget::Sass(CodeArch { number, suffix }), has_kernel, toolkit })
}

/// Each record is a format, an attribute and 16 bits: a value, or the length of what follows.
fn is_marked_exact(mut records: &[u8]) -> bool {
    const SIZED_FORMAT: u8 = 4;
    const EXACT_ATTRIBUTE: u8 = 9;
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        let value = usize::from(u16::from_le_bytes([low, high]));
        records = match (format, attribute) {
            (SIZED_FORMAT, _) => rest.get(value..).unwrap_or_default(),
            (_, EXACT_ATTRIBUTE) => return value != 0,
            _ => rest,
        };
    }
    false
}
