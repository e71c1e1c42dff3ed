//! The compile cache. An entry holds every question that its compile asked of the cell, with the
//! answers, and is used where they are all the same. No source is read for its meaning.
//!
//! Whatever goes wrong here only means that the compiler runs.

mod claim;
mod conditions;
mod entry;
mod lookout;
mod outputs;
mod question;
mod reading;
mod scope;
mod search;
mod shape;

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Result, ensure};
use itertools::Itertools;
use memchr::memmem;

pub(crate) use self::scope::CacheScope;
use self::{
    claim::{CompileClaim, InputsSoFar},
    conditions::Conditions,
    outputs::Outputs,
    question::{Oracle, Question},
    reading::TraceReading,
    shape::CallShape,
};
use super::{
    call::{Call, PRELOAD},
    clang,
    compiles::Compile,
    nvcc::{self, PTXAS},
    printed::{self, Printed},
    rustc::RUSTC,
    trace::{self, Act, Trace, TraceEvent},
};
use crate::{
    base::{files, secret, secret_search, text},
    model::paths,
};

/// For one command line. The least recently used go first.
const MOST_ENTRIES: usize = 64;
/// The C library and the loader read these, which the trace does not see.
const READ_UNSEEN: [&str; 8] = [
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LOCPATH",
    "GCONV_PATH",
    "LD_LIBRARY_PATH",
];

pub(super) struct CachedCall<'a> {
    call: &'a Call,
    scope: &'a CacheScope,
    shape: CallShape,
    /// Holds the entries of all calls of this shape.
    folder: PathBuf,
}

pub(super) enum Lookup<'a> {
    Hit(Reused),
    Miss(Miss<'a>),
}

/// Its files are in place.
pub(super) struct Reused {
    pub compiles: Vec<Compile>,
    pub printed: Printed,
    /// What the compiler that this is a step of must know of it.
    pub trace: Trace,
}

/// Other cells that want the same wait for as long as this is held.
pub(super) struct Miss<'a> {
    cached: &'a CachedCall<'a>,
    /// What the last such compile used.
    pub memory: Option<u64>,
    claim: Option<CompileClaim>,
}

impl<'a> CachedCall<'a> {
    /// Nothing for a call that is never kept.
    pub(super) fn of(call: &'a Call, scope: &'a CacheScope) -> Option<Self> {
        let is_ptxas = call.tool() == PTXAS;
        let preloaded = std::env::var(PRELOAD).unwrap_or_default();
        let has_own_preload =
            preloaded.split_whitespace().any(|it| !it.starts_with(paths::RECORDER));
        if call.is_step() && !is_ptxas
            || call.tool() == RUSTC
            || call.is_one_off()
            || has_own_preload
        {
            return None;
        }
        let shape = CallShape::of(call)?;
        let tools = if is_ptxas { &scope.toolkit } else { &scope.toolchain };
        let program = (env!("VERIFIER"), tools, call.called_as.to_str()?, call.real.to_str()?);
        let setting = (READ_UNSEEN.map(std::env::var_os), printed::is_merged());
        let key = text::digest(&(program, setting, &shape.words));
        Some(Self { call, scope, shape, folder: Path::new(paths::COMPILE_CACHE).join(key) })
    }

    pub(super) fn look_up(&'a self) -> Lookup<'a> {
        let newest = match self.search() {
            Ok(hit) => return Lookup::Hit(hit),
            Err(newest) => newest,
        };
        let questions = newest.iter().flat_map(|it| it.questions());
        let read =
            questions.filter(|it| matches!(it, Question::Content(_))).flat_map(Question::path);
        let name = InputsSoFar::files(read).likeness(&self.shape);
        let claim = CompileClaim::take(&self.folder, name, &self.shape).ok().flatten();
        let memory = newest.map(|it| it.memory).filter(|memory| *memory > 0);
        // Another cell may have made the entry meanwhile.
        self.search().map_or(Lookup::Miss(Miss { cached: self, memory, claim }), Lookup::Hit)
    }

    /// Failing that, the conditions of the entry that was used last.
    fn search(&self) -> Result<Reused, Option<Box<Conditions>>> {
        let (mut oracle, mut newest) = (Oracle::new(self.call, self.scope), None);
        for path in self.entries() {
            let Ok(conditions) = entry::conditions(&path) else { continue };
            if conditions.hold(&mut oracle, &self.shape)
                && let Ok(hit) = self.use_entry(&path, &conditions)
            {
                return Ok(hit);
            }
            newest.get_or_insert(Box::new(conditions));
        }
        Err(newest)
    }

    /// The last used come first.
    fn entries(&self) -> Vec<PathBuf> {
        let listed = self.folder.read_dir().into_iter().flatten().flatten();
        let named =
            listed.filter(|it| it.file_name().as_encoded_bytes().iter().all(u8::is_ascii_hexdigit));
        let dated = named.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())));
        dated.sorted_by_key(|(time, _)| Reverse(*time)).map(|(_, path)| path).collect()
    }

    fn use_entry(&self, path: &Path, conditions: &Conditions) -> Result<Reused> {
        let entry::Restored { mut compiles, printed, files } = entry::restore(path, &self.shape)?;
        std::fs::File::open(path).and_then(|it| it.set_modified(SystemTime::now())).ok();
        for compile in &mut compiles {
            (compile.is_reused, compile.is_probe) = (true, self.call.is_probe());
        }
        let mut trace = Trace::default();
        if let Some(own) = compiles.first_mut() {
            own.place(self.call);
            own.wrote =
                files.iter().map(|it| self.call.folder.join(it).display().to_string()).collect();
        }
        if self.call.is_step() {
            self.retrace(conditions, &files, &mut trace)?;
        }
        Ok(Reused { compiles, printed, trace })
    }

    /// The events that running the step would have logged, as far as its caller's entry needs them.
    fn retrace(&self, conditions: &Conditions, files: &[PathBuf], trace: &mut Trace) -> Result<()> {
        let program = self.call.tool();
        let absorbed = self.shape.absorbed.iter().cloned().map(Question::Content).collect_vec();
        for question in conditions.questions().chain(&absorbed) {
            match question {
                Question::Variable(name) => trace.add(Act::AskedVariable, program, name),
                Question::Content(text) => {
                    let stamp = &trace::stamp_of(&fs_err::metadata(text)?);
                    trace.add_event(TraceEvent { act: Act::Read, program, stamp, text });
                }
                Question::Kind(path) if Path::new(path).exists() => {
                    trace.add(Act::Found, program, path)
                }
                Question::Kind(path) => trace.add(Act::NotFound, program, path),
                // The caller has the options that lead to this in its own trace.
                Question::WorkingFolder => {}
                other => {
                    trace.add(Act::Unknown, program, &format!("a step that asks for {other:?}"))
                }
            }
        }
        files.iter().for_each(|file| trace.add(Act::Wrote, program, &file.to_string_lossy()));
        Ok(())
    }

    fn store(
        &self,
        trace: &Trace,
        compiles: &[Compile],
        printed: &Printed,
        memory: u64,
    ) -> Result<()> {
        let events = trace.events().collect_vec();
        let reading = TraceReading::of(self.call, &self.shape, &events, compiles)?;
        ensure!(
            CallShape::of(self.call).as_ref() == Some(&self.shape),
            "its option file has changed"
        );
        let outputs = Outputs::gather(&self.shape, &reading.outputs, printed)?;
        self.check_contents(trace, &reading, &outputs)?;
        let oracle = &mut Oracle::new(self.call, self.scope);
        let conditions = Conditions::of(oracle, &self.shape, &events, reading, &outputs, memory)?;
        entry::write(&self.folder, &conditions, &outputs, compiles)?;
        self.entries().iter().skip(MOST_ENTRIES).try_for_each(|old| files::remove(old))
    }

    /// A fatbin is compressed, so the inputs are searched as well as the outputs.
    fn check_contents(
        &self,
        trace: &Trace,
        reading: &TraceReading,
        outputs: &Outputs,
    ) -> Result<()> {
        secret::hide_all(&self.scope.secrets);
        let inputs = reading.stamps.iter().map(|(path, _)| Path::new(*path)).unique();
        let is_own = |path: &&Path| {
            path.is_file() && !self.scope.parts.keys().any(|it| path.starts_with(it))
        };
        for input in inputs.filter(is_own) {
            let bytes = fs_err::read(input)?;
            ensure!(!secret_search::is_in(&bytes)?, "it read a secret");
            ensure!(!clang::is_precompiled_header(&bytes), "it read a header that Clang compiled");
            let compares_times = memmem::find(&bytes, b"GCC dependency").is_some();
            ensure!(!compares_times, "{} has #pragma GCC dependency", input.display());
        }
        for bytes in outputs.contents().chain([trace.as_bytes()]) {
            ensure!(!secret_search::is_in(bytes)?, "it met a secret");
            ensure!(!clang::is_precompiled_header(bytes), "Clang put times in its output");
            ensure!(!nvcc::is_named_by_process(bytes), "nvcc named its module by chance");
        }
        Ok(())
    }
}

impl Miss<'_> {
    /// Tells the cells that wait for it.
    pub(super) fn announce(&self, so_far: &Trace) {
        self.claim.iter().for_each(|claim| claim.announce(so_far, &self.cached.shape));
    }

    /// Gives why the compile is not kept, if it is not.
    pub(super) fn store(
        self,
        trace: &Trace,
        compiles: &[Compile],
        printed: &Printed,
        memory: u64,
    ) -> Option<String> {
        self.cached.store(trace, compiles, printed, memory).err().map(|why| format!("{why:#}"))
    }
}
