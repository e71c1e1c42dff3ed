//! Static libraries.

use anyhow::{Context, Result, ensure};
use object::{
    archive::{MAGIC, THIN_MAGIC},
    read::archive::ArchiveFile,
};

use super::{FileFormat, findings::Findings};

const DAMAGED: &str = "the archive is cut off or damaged";

pub(crate) fn is_archive(start: &[u8]) -> bool {
    start.starts_with(&MAGIC) || start.starts_with(&THIN_MAGIC)
}

/// A thin archive only names its members, so it holds no code itself.
pub(crate) fn read(bytes: &[u8], found: &mut Findings) -> Result<()> {
    let archive = ArchiveFile::parse(bytes).context(DAMAGED)?;
    // Only the index shows a cut that falls between two members.
    for symbol in archive.symbols().context(DAMAGED)?.into_iter().flatten() {
        let offset = symbol.context(DAMAGED)?.offset().0;
        ensure!(offset < bytes.len() as u64, DAMAGED);
    }
    for member in archive.members() {
        let member = member.context(DAMAGED)?;
        let data = member.data(bytes).context(DAMAGED)?;
        if let Some(format) =
            FileFormat::of(data).filter(|f| ![FileFormat::Archive, FileFormat::Zip].contains(f))
        {
            let name = || format!("in {}", String::from_utf8_lossy(member.name()));
            format.read(data, found).with_context(name)?;
        }
    }
    Ok(())
}
