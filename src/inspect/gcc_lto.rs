//! Objects for GCC's link-time optimisation, in which nvcc's fatbin is still assembly text.

use std::io::Read;

use anyhow::{Context, Result};
use memchr::memmem;

use super::{fatbin, findings::Findings};

/// Starts the name of the section that holds a file's top-level `asm` statements, compressed.
pub(super) const SECTION: &[u8] = b".gnu.lto_.asm.";
const BLOCK: u64 = 1 << 20;

pub(super) fn read(section: &[u8], found: &mut Findings) -> Result<()> {
    let mut packed: Box<dyn Read> = match section {
        [0x28, 0xb5, ..] => Box::new(zstd::Decoder::new(section)?),
        [0x78, ..] => Box::new(flate2::read::ZlibDecoder::new(section)),
        _ => Box::new(section),
    };
    let mut text = Vec::new();
    while (&mut packed).take(BLOCK).read_to_end(&mut text).context("its link-time IR is damaged")?
        > 0
    {
        found.budget.spend(BLOCK)?;
    }
    for start in memmem::find_iter(&text, b"fatbinData:\n") {
        let lines = text[start..].split(|byte| *byte == b'\n').skip(1);
        let rows = lines.map_while(|line| str::from_utf8(line).ok()?.trim().strip_prefix(".quad "));
        let words = rows.flat_map(|row| row.split(','));
        let words =
            words.map_while(|it| u64::from_str_radix(it.trim().strip_prefix("0x")?, 16).ok());
        fatbin::read_all(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>(), found)?;
    }
    Ok(())
}
