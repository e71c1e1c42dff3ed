//! Fatbins: containers that hold the same code as cubins and PTX for several archs.

use std::{borrow::Cow, io::Read};

use anyhow::{Context, Result, ensure};

use super::{
    budget::{Budget, TooLarge},
    code::{Code, CodeArch, CodeTarget, Suffix},
    cubin,
    findings::Findings,
    ptx,
};

pub(crate) const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();

/// The most that one entry may unpack to, since it is held in memory.
const LARGEST_ENTRY: u64 = 1 << 30;

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
const KIND_LTO: u16 = 8;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_EXACT: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

/// Reads a fatbin file or section: containers, with zeros between them for alignment.
pub(crate) fn read_all(mut bytes: &[u8], found: &mut Findings) -> Result<()> {
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        let container = Fatbin::parse(&bytes[start..]);
        let container = container.context("a fatbin is cut off or damaged")?;
        container.read(found)?;
        bytes = &bytes[start + container.size..];
    }
    Ok(())
}

pub(crate) struct Fatbin<'a> {
    entries: Vec<FatbinEntry<'a>>,
    pub size: usize,
}

impl<'a> Fatbin<'a> {
    /// The container at the start of `bytes`, if its entries fill it exactly.
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header_size = usize::from(u16::from_le_bytes(field(bytes, 6)?));
        let version = u16::from_le_bytes(field(bytes, 4)?);
        if !bytes.starts_with(MAGIC) || version != 1 || header_size < 16 {
            return None;
        }
        let body_size = usize::try_from(u64::from_le_bytes(field(bytes, 8)?)).ok()?;
        let mut body = bytes.get(header_size..)?.get(..body_size)?;
        let mut entries = Vec::new();
        while !body.is_empty() {
            entries.push(FatbinEntry::take(&mut body)?);
        }
        let size = header_size + body_size;
        Some(Self { entries, size })
    }

    pub(crate) fn read(&self, found: &mut Findings) -> Result<()> {
        for entry in &self.entries {
            let FatbinEntry { arch, isa, .. } = *entry;
            let target = match entry.kind {
                KIND_CUBIN => CodeTarget::Sass(arch),
                KIND_PTX => CodeTarget::Ptx { arch, isa },
                KIND_LTO => {
                    found.report.lto.push(format!("lto_{arch}"));
                    continue;
                }
                _ => continue,
            };
            if found.wants(target, entry.unpacked_size) {
                let read = entry.code(found.budget);
                let (code, bytes) =
                    read.with_context(|| format!("in the fatbin entry for sm_{arch}"))?;
                // The driver picks code by what the entry says, not by what the payload says.
                found.add(Code { target, ..code }, &bytes);
            }
        }
        Ok(())
    }
}

struct FatbinEntry<'a> {
    kind: u16,
    arch: CodeArch,
    isa: (u16, u16),
    flags: u64,
    payload: &'a [u8],
    unpacked_size: u64,
}

impl<'a> FatbinEntry<'a> {
    /// Takes the first entry off `body`.
    fn take(body: &mut &'a [u8]) -> Option<Self> {
        let header_size = u32::from_le_bytes(field(body, 4)?);
        let header = body.split_off(..header_size as usize)?;
        let u16_at = |offset| field(header, offset).map(u16::from_le_bytes);
        let u32_at = |offset| field(header, offset).map(u32::from_le_bytes);
        let u64_at = |offset| field(header, offset).map(u64::from_le_bytes);

        let stored = body.split_off(..usize::try_from(u64_at(8)?).ok()?)?;
        let flags = u64_at(40)?;
        let (payload, unpacked_size) = match flags & (FLAG_LZ4 | FLAG_ZSTD) {
            0 => (stored, stored.len() as u64),
            _ => (stored.get(..u32_at(16)? as usize)?, u64_at(56)?),
        };
        let suffix = match flags & (FLAG_EXACT | FLAG_FAMILY) {
            0 => Suffix::None,
            FLAG_FAMILY => Suffix::Family,
            _ => Suffix::Exact,
        };
        let number = u32_at(28)?;
        Some(Self {
            kind: u16_at(0)?,
            arch: CodeArch { number, suffix },
            isa: (u16_at(26)?, u16_at(24)?),
            flags,
            payload,
            unpacked_size,
        })
    }

    fn code(&self, budget: &Budget) -> Result<(Code, Cow<'a, [u8]>)> {
        let read = match self.kind {
            KIND_PTX => ptx::read,
            _ => cubin::read,
        };
        let bytes = match self.flags & (FLAG_LZ4 | FLAG_ZSTD) {
            0 => Cow::Borrowed(self.payload),
            _ => self.unpack(budget)?.into(),
        };
        Ok((read(&bytes)?, bytes))
    }

    fn unpack(&self, budget: &Budget) -> Result<Vec<u8>> {
        const DAMAGED: &str = "the compressed code is damaged";
        let size = self.unpacked_size;
        ensure!(size <= LARGEST_ENTRY, TooLarge(LARGEST_ENTRY));
        budget.spend(size)?;
        let mut bytes = Vec::new();
        if self.flags & FLAG_ZSTD != 0 {
            let decoder = zstd::Decoder::with_buffer(self.payload)?.single_frame();
            let unpacked = decoder.take(size + 1).read_to_end(&mut bytes);
            unpacked.context(DAMAGED)?;
        } else {
            // LZ4 cannot do better than 255 to 1, so a larger claim needs no buffer.
            ensure!(size <= 255 * self.payload.len() as u64, DAMAGED);
            bytes = lz4_flex::block::decompress(self.payload, size as usize).context(DAMAGED)?;
        }
        ensure!(bytes.len() as u64 == size, DAMAGED);
        Ok(bytes)
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
