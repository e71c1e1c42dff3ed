//! The stages up to a kept build: `fetch`, `build`, verify and `check`.

use std::sync::Arc;

use anyhow::Result;

use super::{
    built::BuiltTree,
    container::{Container, Extras},
    failed_command::FailedCommand,
    failed_tree::FailureKeeper,
    judge,
    kept::{BuildRecord, KeptBuild, Scrutiny},
    log::Log,
    sharing::Shared,
    trail::Trail,
    verify::{self, Subject},
    wheels::{InstallReport, Wheels},
    workspace::{Changes, ProjectCopy},
};
use crate::{
    base::files,
    model::{request::Role, results::Stage},
    parts::store::Ready,
    spec::{
        CellSpec, loader,
        script::{Script, Task},
    },
    toolchain::compiles::{self, Compiled},
};

pub(crate) struct Builder<'a> {
    pub spec: &'a Arc<CellSpec>,
    pub parts: &'a [Arc<Ready>],
    pub container: Container<'a>,
    pub shared: &'a Shared,
    pub kept: &'a KeptBuild,
    pub failures: &'a FailureKeeper<'a>,
    pub trail: &'a mut Trail,
}

/// What to run ahead of a build that will have no network. Cargo would otherwise fetch as it
/// builds.
pub(crate) fn fetch_command(spec: &CellSpec) -> Option<String> {
    let is_crate = spec.snapshot.entries.contains_key(&spec.snapshot.project.join("Cargo.toml"));
    let has_cargo = spec.parts.iter().any(|part| *part.role() == Role::Rust);
    spec.settings.fetch.clone().or((is_crate && has_cargo).then(|| "cargo fetch".to_owned()))
}

impl Builder<'_> {
    /// Keeps what `command` leaves, for a build on another machine.
    pub(crate) async fn fetch_ahead(mut self, command: &str) -> Result<()> {
        BuiltTree::untouched(self.spec).restore(self.container.workspace).await?;
        self.trail.enter(Stage::Build);
        if self.run(Task::Fetch, command, Extras::default()).await? {
            self.kept.fetched().clear()?;
            let record = BuildRecord { key: self.spec.build_key(), ..BuildRecord::default() };
            self.keep(self.kept.fetched(), record).await?;
        }
        Ok(())
    }

    /// Nothing, if a stage did not succeed. The trail has the evidence.
    pub(crate) async fn build(mut self) -> Result<Option<BuildRecord>> {
        let Some(fetched) = self.fetch().await? else { return Ok(None) };
        let Some(mut record) = self.compile(fetched).await? else { return Ok(None) };
        self.trail.adopt(&record);
        if !self.try_wheels(&mut record).await? {
            return Ok(None);
        }
        if let Some(check) = &self.spec.settings.check {
            self.trail.enter(Stage::Check);
            if !self.run(Task::Check, check, self.shared.extras(Task::Check)).await? {
                return Ok(None);
            }
            self.keep_compiles(Task::Check)?;
        }
        self.trail.wait(async {}).await;
        record.times = self.trail.result.times.clone();
        record.times.retain(|time| time.stage != Stage::Provision);
        self.keep(self.kept.clone(), record).await.map(Some)
    }

    /// Gives what `fetch` changed in a fresh copy of the project, here or ahead.
    async fn fetch(&mut self) -> Result<Option<Arc<Changes>>> {
        let (spec, workspace, ahead) = (self.spec, self.container.workspace, self.kept.fetched());
        let fetched = ahead.find(&spec.build_key(), Scrutiny::Content).await.ok();
        fetched.iter().for_each(|record| self.trail.narrow_unused(&record.unused));
        let tree = fetched.as_ref().map(|record| ahead.built_tree(spec, record));
        tree.unwrap_or_else(|| BuiltTree::untouched(spec)).restore(workspace).await?;
        let stale = self.kept.clone();
        files::blocking(move || stale.clear()).await?;
        self.failures.tree.clear().await?;
        self.trail.enter(Stage::Build);
        match (fetched, &spec.settings.fetch) {
            (None, None) => return Ok(Some(Arc::default())),
            (None, Some(fetch)) if !self.run(Task::Fetch, fetch, Extras::default()).await? => {
                return Ok(None);
            }
            _ => {}
        }
        workspace.work(|copy| copy.changes()).await.map(Some)
    }

    /// `build`, and then verifying.
    async fn compile(&mut self, fetched: Arc<Changes>) -> Result<Option<BuildRecord>> {
        let command = self.spec.settings.build.as_deref().unwrap_or_default();
        let has_built = self.run(Task::Build, command, self.shared.extras(Task::Build)).await?;
        let seen = self.trail.evidence.steps.last().expect("it has just run").clone();
        self.trail.result.toolchain.clone_from(&seen.versions);
        if !has_built {
            self.diagnose().await;
            return Ok(None);
        }
        self.trail.enter(Stage::Verify);
        let listing = files::read_plain(&self.container.record().join("loader"));
        let searched = loader::folders_in(&String::from_utf8_lossy(&listing.unwrap_or_default()));
        self.keep_compiles(Task::Build)?;
        let mut wheels = self.find_wheels(&fetched, &seen.compiled).await?;
        if let Some((script, extras)) = wheels.repair(self.spec, self.parts) {
            if !self.run(script.task, &script.command, extras).await? {
                return Ok(None);
            }
            wheels = self.find_wheels(&fetched, &seen.compiled).await?;
        }
        let (spec, parts, kept) = (self.spec.clone(), self.parts.to_vec(), self.kept.artifacts());
        let view = spec.view(&parts, &self.container.workspace.folder, &searched);
        let verify = move |copy: &mut ProjectCopy| {
            let subject = Subject {
                spec: &spec,
                parts: &parts,
                view,
                versions: &seen.versions,
                compiled: &seen.compiled,
                source: copy.source(),
                home: copy.home(),
                changes: copy.changes()?,
                fetched,
            };
            Ok(verify::verify(&subject, &kept)?.map(|verified| BuildRecord {
                key: spec.build_key(),
                versions: seen.versions.clone(),
                compiles: seen.compiled.counts,
                loader_folders: searched,
                notes: verified.notes,
                files: verified.files,
                with_kernels: verified.with_kernels,
                wheels,
                ..BuildRecord::default()
            }))
        };
        match self.container.workspace.work(verify).await? {
            Ok(record) => Ok(Some(record)),
            Err(flaw) => {
                self.trail.evidence.flaw = Some(flaw);
                let whole = FailedCommand::whole(command);
                self.failures.keep(&self.container, Task::Build.title(), whole, false).await;
                Ok(None)
            }
        }
    }

    async fn find_wheels(
        &self,
        fetched: &Arc<Changes>,
        compiled: &Arc<Compiled>,
    ) -> Result<Wheels> {
        let (spec, fetched, compiled) = (self.spec.clone(), fetched.clone(), compiled.clone());
        self.container
            .workspace
            .work(move |copy| Wheels::find(&spec, copy, &fetched, &compiled))
            .await
    }

    /// In a manylinux cell, installs and imports them. Whether nothing failed.
    async fn try_wheels(&mut self, record: &mut BuildRecord) -> Result<bool> {
        let is_offline = self.container.runner.provider.sources.web.offline;
        let install = |_| record.wheels.install(self.spec, self.parts, true, is_offline);
        let Some((script, extras)) = self.spec.parts[0].policy().and_then(install) else {
            return Ok(true);
        };
        self.trail.enter(Stage::Check);
        if !self.run(script.task, &script.command, extras).await? {
            return Ok(false);
        }
        let InstallReport { need_driver, mut notes } =
            InstallReport::read(&self.container.record())?;
        let deferred = |it| format!("`{it}` needs the driver, so each GPU test tries it first");
        notes.extend(need_driver.iter().map(deferred));
        self.trail.result.notes.extend_from_slice(&notes);
        record.notes.extend(notes);
        (record.wheels.are_installed, record.wheels.need_driver) = (true, need_driver);
        Ok(true)
    }

    /// Whether it succeeded.
    async fn run(&mut self, task: Task, command: &str, extras: Extras) -> Result<bool> {
        self.trail.show(Some(task.title()));
        let script = Script::new(task, command);
        let seen = self.container.observe(&script, extras, self.trail.log()).await?;
        let succeeded = seen.succeeded();
        for why in &seen.compiled.not_kept {
            tracing::debug!("{}: a compile is not kept: {why}", self.spec.cell.id);
        }
        self.trail.narrow_unused(&seen.untouched);
        if !succeeded && seen.has_started {
            let failed = seen.failed_command.clone().unwrap_or(FailedCommand::whole(command));
            self.failures.keep(&self.container, task.title(), failed, false).await;
        }
        self.trail.evidence.steps.push(seen);
        Ok(succeeded)
    }

    /// Tells a toolchain that can compile nothing from a project that does not compile.
    async fn diagnose(&mut self) {
        if !judge::wants_diagnosis(&self.trail.evidence) {
            return;
        }
        let script = Script::new(Task::Diagnose, "");
        if let Ok(mut log) = Log::create(&self.container.workspace.folder.join("diagnosis"), None) {
            let seen = self.container.observe(&script, Extras::default(), &mut log).await;
            self.trail.evidence.diagnosis = seen.ok();
        }
    }

    fn keep_compiles(&self, task: Task) -> Result<()> {
        let record = files::read_plain(&self.container.record().join(compiles::FILE));
        record.map_or(Ok(()), |bytes| files::write_whole(&self.kept.compiles(task), bytes))
    }

    async fn keep(&mut self, place: KeptBuild, mut record: BuildRecord) -> Result<BuildRecord> {
        let log = self.trail.log().path().to_owned();
        record.unused = self.trail.unused.clone().unwrap_or_default();
        let keep = move |copy: &mut _| place.keep(copy, &mut record, &log).map(|()| record);
        self.container.workspace.work(keep).await
    }
}
