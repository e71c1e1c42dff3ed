//! A cell with its parts and a workspace, in which tasks can run.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use itertools::Itertools;

use super::{
    compiler_cache::CompilerCache,
    session::{LockedCell, Session},
};
use crate::{
    base::{files, machine},
    cell::{
        environment,
        log::Log,
        script::{self, Script, Task},
        workspace::Workspace,
    },
    engine::{Ending, Launch, Mount, Watch},
    model::{paths, request::Role},
    parts::store::Ready,
};

pub struct Container<'a> {
    pub session: &'a Session,
    pub cell: &'a LockedCell,
    pub parts: &'a [Arc<Ready>],
    pub workspace: &'a mut Workspace,
    /// The cell's share of the cores.
    pub jobs: usize,
}

impl Container<'_> {
    /// Starts again from the project's own files.
    pub async fn reset(&mut self) -> Result<()> {
        let inside = |mount: &Mount| {
            Some(
                mount
                    .target
                    .strip_prefix(paths::SOURCE)
                    .ok()
                    .filter(|_| mount.source.is_dir())?
                    .to_owned(),
            )
        };
        let (mount_points, snapshot) =
            (self.cell.mounts.iter().filter_map(inside).collect_vec(), self.cell.snapshot.clone());
        self.workspace.work(move |workspace| workspace.reset(&snapshot, &mount_points)).await
    }

    pub async fn run(&mut self, task: Task, command: &str, log: &mut Log) -> Result<Ending> {
        log.begin(task.title())?;
        let watch = Watch {
            log,
            time_limit: self.cell.settings.time_limit(),
            cancel: &self.session.cancel,
        };
        self.workspace.expect_changes();
        let cache = if task == Task::Build {
            CompilerCache::open(self.session, self.cell).await?
        } else {
            None
        };
        self.session
            .engine
            .run(&self.launch(task, command, task.needs_gpus(), cache.as_ref())?, watch)
            .await
    }

    pub async fn interact(&mut self, command: &str, gpus: bool) -> Result<i32> {
        self.workspace.expect_changes();
        self.session.engine.interact(&self.launch(Task::Shell, command, gpus, None)?).await
    }

    fn launch(
        &self,
        task: Task,
        command: &str,
        gpus: bool,
        cache: Option<&CompilerCache>,
    ) -> Result<Launch<'_>> {
        let LockedCell { cell, settings, parts, snapshot, .. } = self.cell;
        let network = task == Task::Fetch || settings.has_network();
        let mut variables = environment::of_the_run(self.jobs, gpus);
        variables.extend((!network).then(|| ("CARGO_NET_OFFLINE".to_owned(), "true".to_owned())));
        variables.extend(cache.iter().flat_map(|cache| cache.variables()));
        variables.extend(environment::of_the_cell(cell, settings, parts));
        variables.extend(environment::passed_on(settings));
        variables.extend(
            std::env::var("TERM")
                .ok()
                .filter(|_| task == Task::Shell)
                .map(|term| ("TERM".to_owned(), term)),
        );
        let run = self.workspace.folder.join("run");
        let script = Script {
            task,
            command,
            variables: &variables,
            folder: self.cell.folder(),
            builds_probe: task == Task::Build && settings.test.is_some(),
            allows_any_gcc: cell.verdict.gcc_is_too_new,
            library_folders: script::own_library_folders(parts),
        };
        script.write(&run)?;

        let mut mounts = vec![
            Mount::read_only(&run, paths::RUN),
            Mount::writable(self.workspace.source(), paths::SOURCE),
            Mount::writable(self.workspace.home(), paths::HOME),
            Mount::writable(self.workspace.tmp(), paths::TMP),
        ];
        let (user, group) = self.session.engine.user();
        for (name, text) in script::accounts(user, group) {
            fs_err::write(run.join(name), text)?;
            mounts.push(Mount::read_only(run.join(name), Path::new("/etc").join(name)));
        }
        let git = snapshot.git_objects().map(|(objects, target)| Mount::read_only(objects, target));
        for mount in git.chain(cache.iter().flat_map(|cache| cache.mounts.clone())) {
            // No engine can make a mount point in a folder that is read-only.
            fs_err::create_dir_all(run.join(mount.target.strip_prefix(paths::RUN)?))?;
            mounts.push(mount);
        }
        let mounted_parts = self
            .parts
            .iter()
            .filter(|ready| *ready.part.role() != Role::Os && self.cell.image.is_none());
        mounts.extend(
            mounted_parts.map(|ready| Mount::read_only(&ready.root, ready.part.role().prefix())),
        );
        mounts
            .extend(machine::ca_bundle().map(|bundle| Mount::read_only(bundle, paths::CA_BUNDLE)));
        mounts.extend(self.cell.mounts.iter().cloned());
        let scratch = self.workspace.folder.join("engine");
        files::fresh_folder(&scratch)?;
        Ok(Launch {
            name: &self.workspace.name,
            task,
            cell: Some(self.cell),
            os: &self.parts[0],
            mounts,
            network,
            gpus,
            scratch,
        })
    }
}
