//! Reads a trace for all that the compile depended on and made, or refuses it.

use std::{collections::HashSet, path::Path, sync::LazyLock};

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use regex::RegexSet;

use super::{
    question::Question,
    scope::is_fixed,
    search::is_folder_of_the_search,
    shape::{CallShape, last_component},
};
use crate::{
    model::paths,
    toolchain::{
        call::{Call, names_a_stream},
        compiles::Compile,
        gcc,
        nvcc::{CICC, NVCC, NVLINK, PTXAS},
        trace::{Act, TraceEvent, stamp_of},
    },
};

/// Cells differ in these, and only a compile that is taken literally depends on their values.
pub(super) const INCIDENTAL: [&str; 3] = ["PATH", "PWD", "MAKEFLAGS"];

/// What an option, given to any program of the compile, means for the cache.
#[derive(Clone, Copy)]
enum OptionEffect {
    /// The outputs may hold the names and folders in a form that no search finds.
    Literal,
    NamesTheFolder,
    /// It names the folder where a source has no absolute path.
    NamesTheSources,
    UsesTheProcessor,
    NotUnderstood,
}

const EFFECTS: [(&str, OptionEffect); 5] = [
    (
        "^(-v|--verbose|-###|--?dryrun|-flto|-gz|--compress-debug|-gsplit|-f(auto-)?profile|\
         -fbranch-prob|-ftest-cov|-frecord-gcc|-fverbose-asm|-save-temps|-fdump|-fopt-info|\
         -fsave-opt|-Wmissing-include|-Werror=missing-include|-Wpoison|-I-$|-remap|-MG|--?keep|\
         -MJ|-[fg]record-command|-fembed|-fgpu-rdc|-fcuda-rdc|-fcoverage|--coverage|--save-temps)",
        OptionEffect::Literal,
    ),
    (
        "^(-G|-g([0-3]?$|gdb|dwarf|stabs|btf|ctf|line|mlt|full)|--gdwarf|-fworking-dir)|\
         ^-[a-z-]*debug$",
        OptionEffect::NamesTheFolder,
    ),
    ("^-[a-z-]*line-?info", OptionEffect::NamesTheSources),
    ("^-m(arch|tune|cpu)=native$", OptionEffect::UsesTheProcessor),
    (
        "^(-fplugin|-fmodule|-fdeps|-wrapper|-ftime-report|-fmem-report|-time|--time|\
         --?fdevice-time|--build-id=uuid|--stats|-ftime-trace|-fproc-stat|-fpass-plugin|\
         -load$|--config[=-]|--?(gpu-architecture|arch|offload-arch|cuda-gpu-arch)=native$)",
        OptionEffect::NotUnderstood,
    ),
];

#[derive(Default)]
pub(super) struct TraceReading<'a> {
    /// In the order of asking, each with whether the compile found something there.
    pub questions: IndexMap<Question, Option<bool>>,
    /// In the order of writing.
    pub outputs: Vec<&'a str>,
    /// The paths that it read, with their stamps.
    pub stamps: Vec<(&'a str, &'a str)>,
    /// Only the very same arguments, in the same folder, can reuse it.
    pub is_literal: bool,
    written: IndexSet<&'a str>,
    names_its_sources: bool,
    /// The linker may take a static library as mere bytes, dates and all.
    links_data: bool,
}

impl<'a> TraceReading<'a> {
    pub(super) fn of(
        call: &Call,
        shape: &CallShape,
        events: &[TraceEvent<'a>],
        compiles: &[Compile],
    ) -> Result<Self> {
        let mut reading = Self::default();
        reading.find_outputs(call, shape, events)?;
        check_programs(call, events)?;
        let programs = std::env::var_os("PATH").unwrap_or_default();
        let on_path: Vec<_> = std::env::split_paths(&programs).collect();
        let mut seen = HashSet::new();
        let telling = events.iter().enumerate().filter(|(at, _)| !asks_for_usage(&events[..=*at]));
        for (_, event) in
            telling.filter(|(_, it)| seen.insert((it.act as u8, it.program, it.text, it.stamp)))
        {
            let (text, folder) = (event.text, Path::new(event.text).parent());
            match event.act {
                Act::Unknown => bail!("it used {text}"),
                Act::AskedTime => ensure!(!event.is_by_reader(), "it asked for the time"),
                Act::AskedVariable if !INCIDENTAL.contains(&text) => {
                    reading.ask(Question::Variable(text.to_owned()));
                }
                Act::Given => reading.take_argument(event)?,
                Act::Started if event.program == gcc::FORTRAN_FRONT_END => bail!("it is Fortran"),
                Act::Spawned if !text.contains('/') => {
                    reading.ask(Question::Program(text.to_owned()))
                }
                Act::Found | Act::NotFound | Act::Spawned
                    if !event.is_by_reader() && on_path.iter().any(|it| Some(&**it) == folder) =>
                {
                    reading.ask(Question::Program(last_component(text).to_owned()));
                }
                Act::AskedVariable | Act::Step | Act::Wrote | Act::Updated => {}
                _ => reading.take_path(call, shape, event)?,
            }
        }
        if reading.names_its_sources && !has_only_absolute_sources(events, compiles) {
            reading.ask(Question::WorkingFolder);
        }
        if reading.is_literal {
            INCIDENTAL.iter().for_each(|name| reading.ask(Question::Variable((*name).to_owned())));
            reading.ask(Question::WorkingFolder);
        }
        Ok(reading)
    }

    pub(super) fn ask(&mut self, question: Question) {
        self.questions.entry(question).or_default();
    }

    /// Call after answering the questions, so that the answers are what the compile saw.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        for (path, stamp) in &self.stamps {
            let file = fs_err::metadata(path)?;
            ensure!(file.is_dir() || file.is_file() && stamp_of(&file) == *stamp, "{path} changed");
        }
        Ok(())
    }

    fn find_outputs(
        &mut self,
        call: &Call,
        shape: &CallShape,
        events: &[TraceEvent<'a>],
    ) -> Result<()> {
        let mut read = HashSet::new();
        for TraceEvent { act, text, .. } in events.iter().filter(|it| it.text != "/dev/null") {
            match act {
                Act::Read => drop(read.insert(*text)),
                Act::Wrote | Act::Updated if !self.written.contains(text) => {
                    let is_new = *act == Act::Wrote && !read.contains(text);
                    let is_scratch = is_temporary(text) && !Path::new(text).exists();
                    ensure!(is_new || is_scratch || is_nvccs(call, text), "it added to {text}");
                    self.written.insert(text);
                }
                _ => {}
            }
        }
        for path in &self.written {
            let is_scratch = is_nvccs(call, path) && !shape.names.iter().any(|it| it == path);
            if let Some(file) = Path::new(path).symlink_metadata().ok().filter(|_| !is_scratch) {
                ensure!(file.is_file() && !is_kernels(path), "{path} is no plain file");
                self.outputs.push(path);
            }
        }
        Ok(())
    }

    fn take_argument(&mut self, event: &TraceEvent) -> Result<()> {
        let TraceEvent { program, text, .. } = *event;
        static OPTIONS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(EFFECTS.map(|(pattern, _)| format!("(?-u){pattern}")))
                .expect("valid patterns")
        });
        // nvcc runs its steps through a shell, which reads variables unseen.
        let expands = || text.replace("$CICC_PATH", "").replace("\\$", "").contains(['$', '`']);
        ensure!(program != "sh" || !expands(), "a shell expanded one of its arguments");
        ensure!(text != "-", "it read its standard input");
        let names_a_format = ["-b", "-format", "--format"].iter().any(|it| text.starts_with(it));
        self.links_data |= event.is_by_linker() && names_a_format;
        // GCC's steps are given what such a file holds. Clang has no steps.
        let listed = text.strip_prefix('@').or(text.ends_with(".cfg").then_some(text));
        let listed = listed.filter(|path| event.is_by_clang() && !is_fixed(path));
        let listed = listed.map(fs_err::read_to_string).transpose()?.unwrap_or_default();
        let words = listed.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        ensure!(!words.clone().any(|it| it.starts_with('@')), "an option file names another");
        for found in words.chain([text]).flat_map(|word| OPTIONS.matches(word)) {
            match EFFECTS[found].1 {
                OptionEffect::Literal => self.is_literal = true,
                OptionEffect::NamesTheFolder => self.ask(Question::WorkingFolder),
                OptionEffect::NamesTheSources => self.names_its_sources = true,
                OptionEffect::UsesTheProcessor => self.ask(Question::Processor),
                OptionEffect::NotUnderstood => bail!("it was given {text}"),
            }
        }
        Ok(())
    }

    fn take_path(&mut self, call: &Call, shape: &CallShape, event: &TraceEvent<'a>) -> Result<()> {
        let (act, path) = (event.act, event.text);
        let is_own = self.written.contains(path)
            || is_nvccs(call, path) && act != Act::Read
            || path == "/dev/null";
        let is_own_folder = || {
            path == "."
                || call.folder == Path::new(path)
                || std::env::var("PWD").is_ok_and(|it| it == path)
        };
        if is_own
            || is_fixed(path)
            || shape.absorbed.iter().any(|it| it == path)
            || is_folder_of_the_search(shape, event)
            || act == Act::Found && is_own_folder()
            || act == Act::Listed && std::env::temp_dir() == Path::new(path)
        {
            return Ok(());
        }
        if is_kernels(path) {
            // Compilers size up the machine, and take seeds for names, of which any will do.
            let is_harmless = match path.starts_with("/dev/") {
                true => {
                    path == "/dev/urandom" && (event.is_by_preprocessor() || !event.is_by_reader())
                }
                false => !event.is_by_reader() && !names_a_stream(path),
            };
            ensure!(act != Act::Read || is_harmless, "it read {path}");
            return Ok(());
        }
        let (question, is_there): (fn(String) -> Question, _) = match act {
            Act::Read if event.is_by_linker() && path.ends_with(".a") && !self.links_data => {
                (Question::Linked, Some(true))
            }
            Act::Read => (Question::Content, Some(true)),
            Act::Found => (Question::Kind, Some(true)),
            Act::NotFound | Act::Missed => (Question::Kind, Some(false)),
            Act::Resolved | Act::Started => (Question::RealPath, Some(true)),
            Act::Spawned => (Question::RealPath, None),
            // GCC clears away temporary files that it never came to write.
            Act::Deleted if is_temporary(path) => {
                return Ok(());
            }
            _ => bail!("it did more than read and write {path}: {act:?}"),
        };
        self.stamps.extend((act == Act::Read).then_some((path, event.stamp)));
        let earlier = self.questions.entry(question(path.to_owned())).or_default();
        ensure!(earlier.zip(is_there).is_none_or(|(a, b)| a == b), "{path} came or went");
        *earlier = earlier.or(is_there);
        Ok(())
    }
}

/// The last event is a `-v` for ptxas, which only makes it print what each kernel uses.
fn asks_for_usage(events: &[TraceEvent]) -> bool {
    let [.., before, last] = events else { return false };
    let is_passed_on =
        last.program == NVCC && ["-Xptxas", "--ptxas-options"].contains(&before.text);
    last.act == Act::Given
        && ["-v", "--verbose"].contains(&last.text)
        && (is_passed_on || last.program == PTXAS)
}

/// Each source in the line information is a file that the compile opened by that very path.
fn has_only_absolute_sources(events: &[TraceEvent], compiles: &[Compile]) -> bool {
    let read = events.iter().filter(|it| it.act == Act::Read && it.text.starts_with('/'));
    let read = read.filter(|it| !it.text.starts_with("/proc/"));
    let read: HashSet<_> = read.map(|event| event.text).collect();
    let is_read = |name: &String| read.contains(name.as_str());
    let mut steps = compiles.iter().filter(|compile| compile.tool == CICC).peekable();
    steps.peek().is_some()
        && compiles.iter().all(|compile| compile.tool != NVLINK)
        && steps.all(|step| step.line_files.as_ref().is_some_and(|all| all.iter().all(is_read)))
}

/// One of the temporary files of this call of nvcc.
fn is_nvccs(call: &Call, path: &str) -> bool {
    call.tool() == NVCC && path.contains("tmpxft_")
}

fn is_temporary(path: &str) -> bool {
    Path::new(path).parent() == Some(&std::env::temp_dir())
}

/// A device, or a table of the kernel's.
fn is_kernels(path: &str) -> bool {
    ["/proc/", "/sys/", "/dev/"].iter().any(|it| path.starts_with(it))
        && !["/dev/shm/", "/proc/self/cwd/"].iter().any(|it| path.starts_with(it))
}

/// Only the toolchain's own programs are known to do nothing that the trace misses.
fn check_programs(call: &Call, events: &[TraceEvent]) -> Result<()> {
    let texts = |act| events.iter().filter(move |it| it.act == act).map(|it| it.text);
    let started: HashSet<_> = texts(Act::Started).collect();
    for program in &started {
        let real = fs_err::canonicalize(program)?;
        ensure!(real.to_str().is_some_and(is_fixed), "it ran {program}");
    }
    let traced: HashSet<_> = started.into_iter().map(last_component).collect();
    let is_real = |path: &&str| {
        !path.starts_with(paths::RECORDER) && (!path.contains('/') || Path::new(path).exists())
    };
    for program in texts(Act::Spawned).filter(is_real).chain([call.tool()]) {
        ensure!(traced.contains(last_component(program)), "{program} could not be followed");
    }
    Ok(())
}
