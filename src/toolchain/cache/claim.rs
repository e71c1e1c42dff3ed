//! Lets cells that want the same compile at once run it once.
//!
//! What a compile reads is known only as it runs. So its cell says what it has read so far, and a
//! cell that has other files or variables stops waiting.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{lookout::Lookout, reading::INCIDENTAL, scope::is_fixed, shape::CallShape};
use crate::{
    base::{file_lock::FileLock, hash, text},
    toolchain::trace::{Act, Trace},
};

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct CompileClaim {
    path: PathBuf,
    _lock: FileLock,
}

/// What a compile has used.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct InputsSoFar {
    files: Vec<String>,
    /// The names by which it found some of them in the folders that it was given.
    headers: Vec<String>,
    variables: Vec<String>,
}

impl InputsSoFar {
    pub(super) fn files<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        Self { files: paths.map(str::to_owned).collect(), ..Self::default() }
    }

    /// The same in cells that have the same. The files of parts go by their size, as reading one
    /// would count as using it.
    pub(super) fn likeness(&self, shape: &CallShape) -> String {
        let look =
            |path: &String| match Path::new(path).metadata().ok().filter(|it| it.is_file())? {
                file if path.starts_with("/opt/matrix/") => Some(file.len().to_string()),
                _ => hash::of_file(path.as_ref()).ok(),
            };
        let looks = self.files.iter().map(look).collect_vec();
        let mut lookout = Lookout::default();
        let found = self.headers.iter().map(|name| {
            let mut places = shape.folders.iter().map(|(_, folder)| format!("{folder}/{name}"));
            places.find(|place| lookout.status(place).is_some())
        });
        let values = self.variables.iter().map(std::env::var_os).collect_vec();
        text::digest(&(
            looks.contains(&None).then_some(&shape.folders),
            &looks,
            found.collect_vec(),
            values,
        ))
    }
}

impl CompileClaim {
    /// Nothing, once another cell has had its try: it has made the entry, or none that fits can be
    /// made.
    pub(super) fn take(folder: &Path, mut name: String, shape: &CallShape) -> Result<Option<Self>> {
        let (started, mut has_waited, mut heard) = (Instant::now(), false, Vec::new());
        loop {
            let path = folder.join(&name).with_extension("lock");
            if let Some(lock) = FileLock::attempt(&path)? {
                return Ok((!has_waited).then_some(Self { path, _lock: lock }));
            }
            has_waited = true;
            let said = std::fs::read(&path).unwrap_or_default();
            if said != heard
                && let Ok((theirs, inputs)) = serde_json::from_slice::<(String, InputsSoFar)>(&said)
            {
                let ours = inputs.likeness(shape);
                if ours != theirs {
                    (name, has_waited) = (text::digest(&(name, ours)), false);
                    continue;
                }
            }
            heard = said;
            std::thread::sleep((started.elapsed() / 16).min(LONGEST_PAUSE) + LONGEST_PAUSE / 100);
        }
    }

    pub(super) fn announce(&self, so_far: &Trace, shape: &CallShape) {
        let own = so_far.texts(Act::Wrote).chain(shape.absorbed.iter().map(String::as_str));
        let own: HashSet<_> = own.collect();
        let is_input =
            |path: &&str| !is_fixed(path) && !own.contains(path) && Path::new(path).is_file();
        let files = so_far.texts(Act::Read).unique().filter(is_input).collect_vec();
        let below = |(file, (_, folder)): (&&str, &(String, String))| {
            Some(Path::new(file).strip_prefix(folder).ok()?.to_str()?.to_owned())
        };
        let asked = so_far.texts(Act::AskedVariable).filter(|name| !INCIDENTAL.contains(name));
        let inputs = InputsSoFar {
            headers: files.iter().cartesian_product(&shape.folders).filter_map(below).collect(),
            files: files.into_iter().map(str::to_owned).collect(),
            variables: asked.unique().map(str::to_owned).collect(),
        };
        let said = serde_json::json!([inputs.likeness(shape), inputs]);
        std::fs::write(&self.path, said.to_string()).ok();
    }
}

impl Drop for CompileClaim {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}
