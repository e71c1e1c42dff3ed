//! Wheels, and other zip files.

use std::io::{self, Cursor, Read, Write};

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use rayon::prelude::*;
use zip::ZipArchive;

use super::{
    FileFormat, SNIFF_BYTES, budget::Budget, findings::Findings, identity::Sieve, inspect_within,
};
use crate::model::file_report::{FileReport, Kind};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";

/// A larger member is unpacked to a temporary file.
const LARGEST_IN_MEMORY: u64 = 64 << 20;

const DAMAGED: &str = "the zip file is cut off or damaged";

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub(crate) fn read(bytes: &[u8], found: &mut Findings) -> Result<()> {
    let zip = Zip::new(Cursor::new(bytes)).context(DAMAGED)?;
    // Otherwise the index is that of a zip file inside this one, which has lost its own.
    ensure!(zip.offset() == 0, DAMAGED);
    let (budget, sieve) = (found.budget, found.sieve);
    let members: Vec<_> = (0..zip.len())
        .into_par_iter()
        .map_with(zip, |zip, index| read_member(zip, index, budget, sieve))
        .collect();
    for member in members {
        if let Some(member) = member?.filter(|member| member.kind != Kind::Other) {
            found.report.absorb(&member);
            found.report.members.push(member);
        }
    }
    found.report.members.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(())
}

fn read_member(
    zip: &mut Zip,
    index: usize,
    budget: &Budget,
    sieve: Option<&dyn Sieve>,
) -> Result<Option<FileReport>> {
    let member = zip.by_index(index).context("cannot open a zip member")?;
    let name = String::from_utf8_lossy(member.name_raw()).into_owned();
    let failed = || format!("cannot unpack {name}");
    let size = member.size();
    // One byte more reaches the end, where the checksum is compared, and shows a false size.
    let mut member = member.take(size.saturating_add(1));

    let mut bytes = Vec::new();
    budget.spend(size.min(SNIFF_BYTES))?;
    let sniffed = (&mut member).take(SNIFF_BYTES).read_to_end(&mut bytes);
    sniffed.with_context(failed)?;
    if matches!(FileFormat::of(&bytes), None | Some(FileFormat::Zip)) {
        return Ok(None);
    }

    budget.spend(size.saturating_sub(SNIFF_BYTES))?;
    let spilled;
    let contents: &[u8] = if size <= LARGEST_IN_MEMORY {
        member.read_to_end(&mut bytes).with_context(failed)?;
        &bytes
    } else {
        spilled = spill(bytes.chain(member)).with_context(failed)?;
        &spilled
    };
    ensure!(contents.len() as u64 == size, DAMAGED);
    inspect_within(&name, contents, budget, sieve).map(Some)
}

fn spill(mut contents: impl Read) -> io::Result<Mmap> {
    let mut file = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
    io::copy(&mut contents, &mut file)?;
    file.flush()?;
    // SAFETY: the file has no name, so nothing else can change it.
    unsafe { Mmap::map(file.get_ref()) }
}
