//! GPU code that a program holds as plain data, as `include_bytes!` and `include_str!` leave it.
//!
//! Nothing marks where such code starts or ends. A magic number counts only when whole, valid
//! code follows it, and is otherwise just data.

use anyhow::Result;
use memchr::memmem;
use rayon::prelude::*;

use super::{
    FileFormat,
    budget::TooLarge,
    code::{Code, toolkit_in_banner},
    cubin,
    fatbin::{self, Fatbin},
    findings::Findings,
    ptx,
};

const MARKS: [(FileFormat, &[u8]); 3] = [
    (FileFormat::Fatbin, fatbin::MAGIC),
    (FileFormat::Cubin, &object::elf::ELFMAG),
    (FileFormat::Ptx, ptx::VERSION),
];

/// Small enough to stay in the cache from one mark's search to the next.
const CHUNK: usize = 256 << 10;

/// How far before `.version` the compiler's banner may be.
const BANNER_REACH: usize = 256;

pub(crate) fn read(data: &[u8], found: &mut Findings) -> Result<()> {
    found.as_data(|found| read_marks(data, found))
}

fn read_marks(data: &[u8], found: &mut Findings) -> Result<()> {
    let mut read_up_to = 0;
    for (start, format) in marks(data) {
        if start < read_up_to {
            continue;
        }
        let rest = &data[start..];
        match format {
            FileFormat::Fatbin => read_up_to = start + read_fatbin(rest, found)?,
            FileFormat::Cubin if cubin::is_cubin(rest) => {
                if let Ok(code) = cubin::read(rest) {
                    found.add(code, rest);
                }
            }
            FileFormat::Ptx => {
                let (code, length) = ptx::read_embedded(rest);
                if let Some(code) = code {
                    let before = &data[start.saturating_sub(BANNER_REACH)..start];
                    let toolkit = toolkit_in_banner(before);
                    found.add(Code { toolkit, ..code }, rest);
                    read_up_to = start + length;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Gives the container's size, or 0 if there is none.
fn read_fatbin(data: &[u8], found: &mut Findings) -> Result<usize> {
    let Some(container) = Fatbin::parse(data) else {
        return Ok(0);
    };
    match container.read(found) {
        Err(error) if error.is::<TooLarge>() => Err(error),
        _ => Ok(container.size),
    }
}

/// Every offset at which GPU code may start, in order.
fn marks(data: &[u8]) -> Vec<(usize, FileFormat)> {
    let in_chunk = |index: usize| {
        let start = index * CHUNK;
        MARKS.iter().flat_map(move |&(format, mark)| {
            let end = data.len().min(start + CHUNK + mark.len() - 1);
            memmem::find_iter(&data[start..end], mark).map(move |at| (start + at, format))
        })
    };
    let chunks = (0..data.len().div_ceil(CHUNK)).into_par_iter();
    let mut marks: Vec<_> = chunks.flat_map_iter(in_chunk).collect();
    marks.sort_unstable_by_key(|&(start, _)| start);
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_near_the_edge_of_a_chunk_is_found_once() {
        for start in CHUNK - 10..CHUNK + 2 {
            let mut data = vec![0; start];
            data.extend(ptx::VERSION);
            assert!(marks(&data) == [(start, FileFormat::Ptx)], "at {start}");
        }
    }
}
