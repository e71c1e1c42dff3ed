//! A cell's log, and the facts that its script reports there.

use std::{
    io::{BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;

use crate::{
    base::{files, progress, secret},
    explain::{self, LogReading, excerpt},
};

/// Starts each `key=value` line that the script prints.
const FACT: &[u8] = excerpt::FACT.as_bytes();
/// After this one, the output is the user's command's.
const READY: &str = "ready";
const LONGEST_LINE: usize = 64 << 10;
const LONGEST_SECRET: usize = 16 << 10;
const TAIL_BYTES: u64 = 16 << 10;

pub(crate) struct Log {
    path: PathBuf,
    file: BufWriter<fs_err::File>,
    unfinished_line: Vec<u8>,
    /// What commands print is shown on standard error too.
    pub is_streamed: bool,
    size: u64,
    stage_start: u64,
    /// What the script has reported in this stage.
    facts: IndexMap<String, String>,
}

impl Log {
    /// Carries on from `earlier`, the log of a build that is being reused.
    pub(crate) fn create(path: &Path, earlier: Option<&Path>) -> Result<Self> {
        files::create_parent(path)?;
        files::remove(path)?;
        let mut file = fs_err::File::create(path)?;
        let size = earlier.map_or(Ok(0), |earlier| {
            std::io::copy(fs_err::File::open(earlier)?.file_mut(), file.file_mut())
        })?;
        Ok(Self {
            path: path.to_owned(),
            file: BufWriter::new(file),
            unfinished_line: Vec::new(),
            is_streamed: false,
            size,
            stage_start: size,
            facts: IndexMap::new(),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn begin(&mut self, stage: &str) -> Result<()> {
        self.finish()?;
        self.facts.clear();
        self.note(&format!("--- {stage}"))?;
        self.stage_start = self.size;
        Ok(())
    }

    /// A line of our own.
    pub(crate) fn note(&mut self, line: &str) -> Result<()> {
        self.finish()?;
        self.write(format!("{line}\n").as_bytes())
    }

    /// Whole lines at a time, so that no credential slips through in two halves.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let mut text = std::mem::take(&mut self.unfinished_line);
        text.extend_from_slice(bytes);
        let whole = match memchr::memrchr2(b'\n', b'\r', &text) {
            Some(end) => end + 1,
            None if text.len() > LONGEST_LINE => {
                text = secret::redact(&text).into_owned();
                text.len().saturating_sub(LONGEST_SECRET)
            }
            None => 0,
        };
        self.unfinished_line = text.split_off(whole);
        let had_started = self.has_started();
        for start in memchr::memmem::find_iter(&text, FACT) {
            self.read_fact(&text[start + FACT.len()..]);
        }
        let text = secret::redact(&text);
        if self.is_streamed && self.has_started() {
            stream(&String::from_utf8_lossy(&text), had_started);
        }
        self.size += text.len() as u64;
        self.file.write_all(&text)?;
        // So that `tail -f` shows it.
        Ok(self.file.flush()?)
    }

    fn read_fact(&mut self, text: &[u8]) {
        let line = String::from_utf8_lossy(
            &text[..memchr::memchr(b'\n', text).unwrap_or(text.len()).min(200)],
        );
        if let Some((key, value)) = line.split_once('=')
            && !self.has_started()
        {
            self.facts.insert(key.to_owned(), value.trim().to_owned());
        }
    }

    pub(crate) fn finish(&mut self) -> Result<()> {
        if self.unfinished_line.is_empty() { Ok(()) } else { self.write(b"\n") }
    }

    /// Whether the script got as far as the command. If not, the fault is the engine's.
    pub(crate) fn has_started(&self) -> bool {
        self.facts.contains_key(READY)
    }

    /// The `key=value` lines that the script printed before the command.
    pub(crate) fn facts(&self) -> IndexMap<String, String> {
        let stated = self.facts.iter().filter(|(key, value)| *key != READY && !value.is_empty());
        stated.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The last lines of this stage.
    pub(crate) fn last_lines(&self, count: usize) -> Result<Vec<String>> {
        let mut bytes = Vec::new();
        let start = self.size.saturating_sub(TAIL_BYTES).max(self.stage_start);
        read_from(&self.path, start)?.take(TAIL_BYTES).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter(|line| !line.as_bytes().starts_with(FACT));
        Ok(lines.tail(count).map(str::to_owned).collect())
    }

    /// The first error of this stage, and its cause.
    pub(crate) async fn explain(&self) -> Result<LogReading> {
        let stage = read_from(&self.path, self.stage_start)?;
        files::blocking(move || Ok(explain::explain(stage)?)).await
    }

    /// The end of a log, and how many bytes come before it.
    pub(crate) fn tail_of(path: &Path) -> Result<(String, u64)> {
        let mut start = fs_err::metadata(path)?.len().saturating_sub(TAIL_BYTES);
        let mut bytes = Vec::new();
        read_from(path, start)?.take(TAIL_BYTES).read_to_end(&mut bytes)?;
        if let Some(end) =
            memchr::memchr(b'\n', &bytes).filter(|end| start > 0 && end + 1 < bytes.len())
        {
            bytes.drain(..=end);
            start += end as u64 + 1;
        }
        Ok((String::from_utf8_lossy_owned(bytes), start))
    }
}

/// Of a progress bar, only the state in which it ends.
fn stream(text: &str, had_started: bool) {
    let ready = format!("{}{READY}=yes\n", excerpt::FACT);
    let output = text.split_once(&ready).filter(|_| !had_started).map_or(text, |(_, rest)| rest);
    let lines = output.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    progress::say_all(lines.filter_map(|line| line.trim_end_matches('\r').rsplit('\r').next()));
}

fn read_from(path: &Path, start: u64) -> Result<fs_err::File> {
    let mut file = fs_err::File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file)
}
