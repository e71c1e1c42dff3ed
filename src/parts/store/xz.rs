//! Reads an xz stream with jumps, by its index of blocks.
//!
//! Debian's CUDA package is 2.7 GB of static libraries that no cell uses, with a few files between
//! them. Jumping over whole blocks saves nine tenths of the work.

use std::io::{self, Chain, Read, Seek, SeekFrom};

use liblzma::bufread::XzDecoder;

const HEADER: usize = 12;
const FOOTER: usize = 12;

pub(crate) struct SeekableXz<'a> {
    stream: &'a [u8],
    /// Where each block starts, and the last one ends: in the stream, and in what it unpacks to.
    blocks: Vec<(usize, u64)>,
    size: u64,
    decoder: Option<XzDecoder<Chain<&'a [u8], &'a [u8]>>>,
    position: u64,
}

impl<'a> SeekableXz<'a> {
    /// Nothing, unless `stream` is one stream with a sound index.
    pub(crate) fn new(stream: &'a [u8]) -> Option<Self> {
        let footer_start = stream.len().checked_sub(FOOTER)?;
        let index_size =
            (u32::from_le_bytes(*stream[footer_start + 4..].first_chunk()?) as usize + 1) * 4;
        let index_start = footer_start.checked_sub(index_size)?;
        let mut index = stream[index_start..].strip_prefix(&[0])?;
        let (mut packed, mut size) = (HEADER, 0u64);
        let mut blocks = Vec::new();
        for _ in 0..number(&mut index)? {
            blocks.push((packed, size));
            packed = packed.checked_add(
                usize::try_from(number(&mut index)?).ok()?.checked_next_multiple_of(4)?,
            )?;
            size = size.checked_add(number(&mut index)?)?;
        }
        blocks.push((packed, size));
        (packed == index_start).then_some(Self { stream, blocks, size, decoder: None, position: 0 })
    }

    fn block_at(&self, position: u64) -> usize {
        self.blocks.partition_point(|(_, start)| *start <= position).saturating_sub(1)
    }
}

/// xz's numbers have seven bits in each byte, the lowest first.
fn number(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1;
    let digits = bytes.split_off(..length)?;
    Some(digits.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

impl Read for SeekableXz<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let block = self.block_at(self.position);
        let (packed, start) = self.blocks[block];
        let (packed_end, end) = self.blocks[block + 1];
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None => {
                // Any block can follow the stream's header.
                let mut decoder =
                    XzDecoder::new(self.stream[..HEADER].chain(&self.stream[packed..packed_end]));
                io::copy(&mut decoder.by_ref().take(self.position - start), &mut io::sink())?;
                self.decoder.insert(decoder)
            }
        };
        let count = decoder.take(end - self.position).read(buffer)?;
        self.position += count as u64;
        if self.position == end {
            self.decoder = None;
        }
        Ok(count)
    }
}

impl Seek for SeekableXz<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(target) => Some(target),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
        };
        let target = target.ok_or(io::ErrorKind::InvalidInput)?;
        if target >= self.position && self.block_at(target) == self.block_at(self.position) {
            let ahead = target - self.position;
            io::copy(&mut self.by_ref().take(ahead), &mut io::sink())?;
        } else {
            self.decoder = None;
        }
        self.position = target;
        Ok(target)
    }
}
