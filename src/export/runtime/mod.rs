//! What a cell's artifacts need at run time: the one answer that `pack` and `publish` share.

mod built;
mod contents;
mod gather;
mod leftovers;
mod os;
pub(super) mod secrets;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;

use self::gather::Gatherer;
pub(crate) use self::{
    built::LaidOut,
    contents::{Contents, Node, header},
    gather::{file_name, is_the_systems, links_of},
};
use crate::{
    base::{progress, secret, text},
    model::{mount::Mount, packaging::GCC_PROGRAMS, paths, request::Role},
    project::Entry,
    spec::{
        loader::{self, is_driver_library, listed_in},
        variables::{COMPILER_VARIABLES, Variables},
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Running the artifacts.
    Run,
    /// Also running `test`, with the project's own files.
    Test,
    /// Also compiling, with every part whole.
    Develop,
}

pub(crate) struct Runtime {
    pub contents: Contents,
    /// That share of it which is the same for every cell with this OS.
    pub os: Contents,
    /// The libraries that the loader finds only by the cell's own paths, in the order of need.
    pub libraries: Vec<PathBuf>,
    pub variables: Variables,
    /// The names of the programs and built files, and the mounts, that the cell had and this lacks.
    pub left_out: BTreeSet<String>,
}

struct Collector<'a> {
    built: &'a LaidOut,
    gatherer: Gatherer,
    variables: Variables,
}

/// Where `pip install` in a build puts things.
pub(crate) fn user_packages() -> PathBuf {
    Path::new(paths::HOME).join(".local")
}

/// Python's caches go by times that a copy does not keep.
fn is_needed_to_run(path: &Path) -> bool {
    let name = file_name(path);
    let is_stub =
        name.contains(".so") && path.parent().is_some_and(|folder| folder.ends_with("stubs"));
    !(name == "__pycache__" || is_stub || is_driver_library(name))
}

impl Runtime {
    pub(crate) fn of(built: &LaidOut, purpose: Purpose, allows_env_values: bool) -> Result<Self> {
        let cell = &built.spec;
        let mut job = Collector {
            built,
            gatherer: Gatherer::new(built.view()),
            variables: cell.interior.public_variables(),
        };
        os::take_basics(&mut job.gatherer)?;
        if purpose == Purpose::Develop {
            // The mount points stay, so that the OS is the same whichever parts a cell has.
            let parts = cell.parts[1..].iter().map(|part| part.role().prefix());
            let mounted =
                parts.chain([paths::SOURCE, paths::HOME].map(PathBuf::from)).collect_vec();
            let is_wanted = |path: &Path| {
                !mounted.iter().any(|folder| path.parent() == Some(folder))
                    && !cell.user_mounts().any(|mount| mount.target == path)
            };
            job.gatherer.take_tree(Path::new("/"), &is_wanted);
        }
        let os = job.gatherer.contents.clone();

        for artifact in &built.artifacts {
            job.gatherer.take_with_needs(artifact)?;
        }
        job.take_listed()?;
        job.take_python()?;
        match purpose {
            Purpose::Run => {}
            Purpose::Test => job.take_test(allows_env_values)?,
            Purpose::Develop => {
                for part in &cell.parts[1..] {
                    job.gatherer.take_tree(&part.role().prefix(), &|_| true);
                }
            }
        }
        job.gatherer.take(&cell.interior.folder);

        let left_out = if purpose == Purpose::Test { job.left_out() } else { BTreeSet::new() };
        let Collector {
            gatherer: Gatherer { mut contents, searched_for, .. }, mut variables, ..
        } = job;
        let is_needed = |name| purpose == Purpose::Develop || name == loader::SETTINGS;
        for (name, text) in cell.interior.run_files.iter().filter(|(name, _)| is_needed(*name)) {
            contents.insert(Path::new(paths::RUN).join(name), Node::Text(text.clone()));
        }
        contents
            .0
            .retain(|path, _| !(path.starts_with(paths::SOURCE) && secrets::is_private(path)));
        if !allows_env_values {
            secrets::check_none_in(&contents, &cell.interior.folder)?;
        }
        variables.retain(|name, _| {
            purpose == Purpose::Develop || !COMPILER_VARIABLES.contains(&name.as_str())
        });
        Ok(Self {
            contents,
            os,
            libraries: searched_for.into_iter().collect(),
            variables,
            left_out,
        })
    }
}

impl Collector<'_> {
    fn warn(&self, what: impl std::fmt::Display) {
        progress::say(format!("warning: {}: {what}", self.built.spec.cell.id));
    }

    fn has(&self, role: &Role) -> bool {
        self.built.spec.parts.iter().any(|part| part.role() == role)
    }

    /// All of a folder of packages, whose programs and modules read files that no header names.
    fn take_whole(&mut self, folder: &Path) -> Result<()> {
        let for_building =
            ["include", "share/doc", "share/info", "share/man"].map(|name| folder.join(name));
        let wants = |path: &Path| {
            let is_archive = path.extension().is_some_and(|ending| ending == "a")
                && !path.iter().contains(std::ffi::OsStr::new("site-packages"));
            is_needed_to_run(path)
                && !is_archive
                && !for_building.iter().any(|unused| unused == path)
        };
        let files = self.gatherer.take_tree(folder, &wants);
        let may_be_linked = |path: &&PathBuf| {
            path.extension().is_none()
                || file_name(path).contains(".so")
                || path.starts_with(folder.join("bin"))
        };
        files.iter().filter(may_be_linked).try_for_each(|file| self.gatherer.take_with_needs(file))
    }

    fn take_python(&mut self) -> Result<()> {
        if self.has(&Role::Python) {
            for role in [Role::Python, Role::Pip, Role::Packages] {
                self.take_whole(&role.prefix())?;
            }
            self.take_whole(&user_packages())?;
            for program in ["/usr/bin/python", "/usr/bin/python3"] {
                self.gatherer.take_with_needs(Path::new(program))?;
            }
        }
        Ok(())
    }

    /// The programs that the cell's shell would find, one for each name.
    fn programs(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let folders = self.variables.get("PATH").into_iter().flat_map(|path| path.split(':'));
        let found = folders
            .flat_map(|folder| self.gatherer.list(&self.built.spec.interior.folder.join(folder)));
        found
            .filter(|path| is_wanted(file_name(path)) && self.gatherer.has_file(path))
            .unique_by(|path| file_name(path).to_owned())
            .collect()
    }

    fn left_out(&self) -> BTreeSet<String> {
        let taken: BTreeSet<_> = self.gatherer.contents.0.keys().map(|it| file_name(it)).collect();
        let made = leftovers::of(self.built).into_iter().map(|(path, _)| path);
        let private = self.gatherer.contents.0.keys().filter(|it| secrets::is_private(it)).cloned();
        let lacking =
            made.chain(self.programs(|_| true)).filter(|it| !taken.contains(file_name(it)));
        let names = lacking.chain(private).map(|path| file_name(&path).to_owned());
        let mounts = self.built.spec.user_mounts().flat_map(|Mount { target, .. }| {
            let relative = pathdiff::diff_paths(&target, &self.built.spec.interior.folder);
            relative.into_iter().chain([target]).map(|path| path.to_string_lossy().into_owned())
        });
        names.chain(mounts).filter(|name| secret::redacted(name) == *name).collect()
    }

    fn take_program(&mut self, program: &Path) -> Result<()> {
        let packages = self
            .built
            .spec
            .parts
            .iter()
            .map(|part| part.role())
            .filter(|role| matches!(role, Role::Packages | Role::Own(_)));
        match packages.map(Role::prefix).find(|prefix| program.starts_with(prefix)) {
            Some(prefix) => self.take_whole(&prefix),
            None => self.gatherer.take_with_needs(program),
        }
    }

    /// The `runtime` setting: libraries, programs, and files in the project that are no artifacts.
    fn take_listed(&mut self) -> Result<()> {
        let cell = &self.built.spec;
        let off_the_path = [Role::Packages, Role::Gcc].map(|role| role.prefix().join("lib"));
        for pattern in &cell.settings.runtime {
            let (is_listed, globs) =
                (listed_in(std::slice::from_ref(pattern)), text::patterns([pattern])?);
            let has_library = self.gatherer.take_by_name(&is_listed, &off_the_path)?;
            let programs = self.programs(|name| globs.is_match(name));
            programs.iter().try_for_each(|program| self.take_program(program))?;
            let project = self.built.workspace.source().join(&cell.snapshot.project);
            let entries =
                walkdir::WalkDir::new(&project).follow_root_links(false).into_iter().flatten();
            let names = entries
                .filter_map(|entry| Some(entry.path().strip_prefix(&project).ok()?.to_owned()));
            let files = names.filter(|name| globs.is_match(name)).collect_vec();
            files.iter().try_for_each(|name| {
                self.gatherer.take_with_needs(&cell.interior.folder.join(name))
            })?;
            if !has_library && programs.is_empty() && files.is_empty() {
                self.warn(format!("nothing in the cell matches `{pattern}` of `runtime`"));
            }
        }
        Ok(())
    }

    fn take_test(&mut self, allows_env_values: bool) -> Result<()> {
        let cell = &self.built.spec;
        for part in &cell.test_parts {
            self.take_whole(&part.role().prefix())?;
        }
        // It can hold the login of a package index.
        let matrix_file = cell.snapshot.matrix_file.strip_prefix(&cell.snapshot.root).ok();
        for (path, entry) in
            cell.snapshot.entries.iter().filter(|(it, _)| Some(it.as_path()) != matrix_file)
        {
            let taken = self.gatherer.take_entry(&Path::new(paths::SOURCE).join(path));
            if let (Some(real), Entry::File { is_executable: true, .. }) = (taken, entry) {
                self.gatherer.take_with_needs(&real)?;
            }
        }
        let command = self.built.cell.tests.iter().map(|test| &test.run).join("\n");
        let words = command
            .split(|letter: char| letter.is_whitespace() || ";&|()`'\"".contains(letter))
            .collect_vec();
        self.take_leftovers(&words, allows_env_values)?;
        for program in self.programs(|name| words.contains(&name)) {
            let is_compiler = [Role::Cuda, Role::Clang, Role::Rust]
                .iter()
                .any(|role| program.starts_with(role.prefix()))
                || GCC_PROGRAMS.contains(&file_name(&program));
            match is_compiler {
                true => self.warn(format!(
                    "`test` names {}, and a bundle has no toolchain. Have `build` make the test \
                     programs",
                    file_name(&program)
                )),
                false => self.take_program(&program)?,
            }
        }
        if !cell.mounts.is_empty() {
            self.warn("of `mounts`, a bundle holds only the libraries that the artifacts link");
        }
        Ok(())
    }
}
