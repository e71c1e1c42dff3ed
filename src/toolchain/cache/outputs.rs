//! What a compile made and printed, and how that is put in another compile's places.

use std::{
    fs::Permissions,
    io::{Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::shape::CallShape;
use crate::{base::files, toolchain::printed::Printed};

/// An entry that held more would push too many others out.
const LARGEST: usize = 1 << 30;

pub(super) struct Outputs<'a> {
    pub files: Vec<(OutputFile, Mmap)>,
    pub printed: &'a Printed,
}

/// One file. Numbers are places in [`CallShape::names`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OutputFile {
    place: OutputPlace,
    is_program: bool,
    /// A dependency file starts with this name, of this length, which is left out of the entry.
    target: Option<(usize, usize)>,
}

#[derive(Clone, Serialize, Deserialize)]
enum OutputPlace {
    Named(usize),
    /// The dependency file that `-MD` puts there.
    Beside(usize),
    At(String),
}

impl<'a> Outputs<'a> {
    pub(super) fn gather(shape: &CallShape, paths: &[&str], printed: &'a Printed) -> Result<Self> {
        let read = |path: &&str| {
            // SAFETY: the build does not touch a compile's output before that compile has ended.
            let bytes = unsafe { files::map(path.as_ref())? };
            let number = |is_it: &dyn Fn(&String) -> bool| shape.names.iter().position(is_it);
            let beside = number(&|name| Path::new(name).with_extension("d") == Path::new(path));
            let place = number(&|name| name == path)
                .map(OutputPlace::Named)
                .or(beside.map(OutputPlace::Beside));
            let target = number(&|name| {
                let rest = bytes.strip_prefix(name.as_bytes());
                rest.is_some_and(|rest| rest.starts_with(b":") || rest.starts_with(b" :"))
            });
            let output = OutputFile {
                place: place.unwrap_or(OutputPlace::At((*path).to_owned())),
                is_program: fs_err::metadata(path)?.mode() & 0o100 != 0,
                target: target.map(|number| (number, shape.names[number].len())),
            };
            anyhow::Ok((output, bytes))
        };
        let outputs = Self { files: paths.iter().map(read).collect::<Result<_>>()?, printed };
        ensure!(outputs.contents().map(<[u8]>::len).sum::<usize>() <= LARGEST, "it made too much");
        Ok(outputs)
    }

    /// The two streams, and then each file.
    pub(super) fn contents(&self) -> impl Iterator<Item = &[u8]> {
        let files = self.files.iter().map(|(it, bytes)| &bytes[it.target.map_or(0, |it| it.1)..]);
        [&self.printed.output[..], &self.printed.errors].into_iter().chain(files)
    }

    pub(super) fn hold(&self, text: &str) -> bool {
        self.contents().any(|bytes| memmem::find(bytes, text.as_bytes()).is_some())
    }

    pub(super) fn has_target(&self, number: usize) -> bool {
        self.files.iter().any(|(it, _)| it.target.is_some_and(|(target, _)| target == number))
    }

    pub(super) fn has_file(&self, number: usize) -> bool {
        self.files
            .iter()
            .any(|(it, _)| matches!(it.place, OutputPlace::Named(own) if own == number))
    }

    /// Its name may follow from the others in some way that is not known.
    pub(super) fn has_unnamed_file(&self) -> bool {
        self.files.iter().any(|(it, _)| matches!(it.place, OutputPlace::At(_)))
    }
}

impl OutputFile {
    /// Writes it beside its place, and gives that place.
    pub(super) fn stage(
        &self,
        shape: &CallShape,
        bytes: impl Read,
    ) -> Result<(NamedTempFile, PathBuf)> {
        let name = |number: usize| shape.names.get(number).context("it has too few names");
        let place = match &self.place {
            OutputPlace::Named(number) => name(*number)?.into(),
            OutputPlace::Beside(number) => Path::new(name(*number)?).with_extension("d"),
            OutputPlace::At(path) => path.into(),
        };
        let mut file = tempfile::Builder::new()
            .prefix(files::UNFINISHED)
            .permissions(Permissions::from_mode(if self.is_program { 0o777 } else { 0o666 }))
            .tempfile_in(place.parent().context("it is in no folder")?)?;
        // Some compilers write through a link and keep a mode, and some replace the file.
        let mode = file.as_file().metadata()?.mode();
        let is_plain = |old: std::fs::Metadata| old.nlink() == 1 && old.mode() == mode;
        ensure!(place.symlink_metadata().map_or(true, is_plain), "something is in its place");
        if let Some((number, _)) = self.target {
            file.write_all(name(number)?.as_bytes())?;
        }
        // Dropping a buffered writer would hide a failed last write, so the reader has the buffer.
        std::io::copy(&mut std::io::BufReader::with_capacity(1 << 18, bytes), &mut file)?;
        Ok((file, place))
    }
}
