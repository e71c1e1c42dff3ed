//! One cell's way from its parts to its status.

use std::{sync::Arc, time::Instant};

use anyhow::Result;
use indicatif::ProgressBar;

use super::{
    Sweep,
    builds::{Build, Record, Shelf},
    container::Container,
    gpu,
    outcome::Stop,
    session::LockedCell,
};
use crate::{
    base::progress,
    cell::{
        log::{Log, NVCC_RAN},
        script::Task,
    },
    engine::Ending,
    model::{
        request::Role,
        results::{CellResult, Stage, StageTime, Status},
    },
    verify::{self, Subject},
};

pub struct Stages<'a> {
    pub sweep: &'a Sweep<'a>,
    pub cell: &'a Arc<LockedCell>,
    pub result: &'a mut CellResult,
    /// Where the cell is now, and since when.
    pub stage: (Stage, Instant),
    pub log: Option<Log>,
    pub shown: Option<ProgressBar>,
}

impl Stages<'_> {
    /// `Ok` is `built` or `passed`, whichever the sweep is after.
    pub async fn run(&mut self, shelf: &Shelf) -> Result<Status, Stop> {
        let (sweep, cell, build) = (self.sweep, self.cell, &shelf.build);
        let cached = build.record(&cell.key);
        let log_path = sweep.session.state.join("logs").join(format!("{}.log", cell.cell.id));
        self.log = Some(Log::create(&log_path, cached.as_ref().map(|_| build.log()).as_deref())?);
        if let Some(record) = &cached {
            self.adopt(record);
            self.result.cached = true;
        }
        let test = cell.settings.test.as_deref().filter(|_| sweep.options.tests);
        if cached.is_none() || test.is_some() {
            let parts = sweep.unless_cancelled(sweep.session.provision(cell)).await?;
            if sweep.options.only_fetches && (cached.is_some() || self.fetch_ahead().is_none()) {
                return Ok(Status::NotRun);
            }
            self.enter(Stage::Provision);
            let mut job = sweep.unless_cancelled(sweep.take_job()).await?;
            self.stage.1 = Instant::now();
            let mut container = Container {
                session: sweep.session,
                cell,
                parts: &parts,
                jobs: job.cores,
                workspace: job.workspace(),
            };
            let record = match cached {
                None if sweep.options.only_fetches => {
                    return self.only_fetch(&mut container, build).await.map(|()| Status::NotRun);
                }
                Some(record) => record,
                None => self.build(&mut container, build).await?,
            };
            if let Some(test) = test {
                return self
                    .test(&mut container, build, record, test)
                    .await
                    .map(|()| Status::Passed);
            }
        }
        match sweep.options.tests {
            true => {
                Err(Stop::new(Status::Built, Stage::Test, "not tested: there is no `test` command"))
            }
            false => Ok(Status::Built),
        }
    }

    fn adopt(&mut self, record: &Record) {
        self.result.toolchain.clone_from(&record.toolchain);
        self.result.artifacts.clone_from(&record.artifacts);
        self.result.notes.extend_from_slice(&record.notes);
        self.result.times.clone_from(&record.times);
    }

    /// Closes the time of the stage that the cell was in.
    pub fn enter(&mut self, next: Stage) {
        let (stage, since) = std::mem::replace(&mut self.stage, (next, Instant::now()));
        let seconds = super::seconds_since(since);
        match self.result.times.iter_mut().find(|time| time.stage == stage) {
            Some(time) => time.seconds += seconds,
            None => self.result.times.push(StageTime { stage, seconds }),
        }
    }

    fn show(&mut self, what: &str) {
        self.shown = Some(progress::activity(format!("{}: {what}", self.cell.cell.id)));
    }

    fn log(&mut self) -> &mut Log {
        self.log.as_mut().expect("the log is opened first")
    }

    async fn task(
        &mut self,
        container: &mut Container<'_>,
        task: Task,
        command: &str,
    ) -> Result<(), Stop> {
        self.show(task.title());
        let (stage, log) = (self.stage.0, self.log());
        let ending = container.run(task, command, log).await?;
        let found = log.findings();
        let mut stop = Stop::after(ending, stage, task.title(), log).await?;
        if task == Task::Fetch || task == Task::Build && container.cell.settings.has_network() {
            stop = stop.map(|stop| stop.unless_offline(log));
        }
        if task == Task::Build {
            self.result.toolchain = found;
        }
        stop.map_or(Ok(()), Err)
    }

    /// What to run ahead of a build that will have no network. Cargo would otherwise fetch as it builds.
    fn fetch_ahead(&self) -> Option<String> {
        let is_crate =
            self.cell.snapshot.entries.contains_key(&self.cell.snapshot.project.join("Cargo.toml"));
        let has_cargo = self.cell.parts.iter().any(|part| *part.role() == Role::Rust);
        self.cell
            .settings
            .fetch
            .clone()
            .or((is_crate && has_cargo).then(|| "cargo fetch".to_owned()))
    }

    async fn only_fetch(
        &mut self,
        container: &mut Container<'_>,
        build: &Build,
    ) -> Result<(), Stop> {
        container.reset().await?;
        self.enter(Stage::Build);
        self.task(container, Task::Fetch, &self.fetch_ahead().unwrap_or_default()).await?;
        let (fetched, key, log) =
            (build.fetched(), self.cell.key.clone(), self.log().path().to_owned());
        let kept = container.workspace.work(move |copy| {
            fetched.clear()?;
            fetched.finish(
                &Record { key, removed: fetched.keep_changes(copy)?, ..Record::default() },
                &log,
            )
        });
        Ok(kept.await?)
    }

    async fn build(
        &mut self,
        container: &mut Container<'_>,
        build: &Build,
    ) -> Result<Record, Stop> {
        let (cell, settings) = (self.cell.clone(), &self.cell.settings);
        container.reset().await?;
        let (stale, key) = (build.clone(), cell.key.clone());
        let was_fetched = container.workspace.work(move |copy| {
            let restored = stale
                .fetched()
                .record(&key)
                .map(|record| stale.fetched().restore(&record, copy))
                .transpose()?;
            stale.clear().map(|()| restored.is_some())
        });
        let was_fetched = was_fetched.await?;

        self.enter(Stage::Build);
        if let Some(fetch) = settings.fetch.as_ref().filter(|_| !was_fetched) {
            self.task(container, Task::Fetch, fetch).await?;
        }
        let fetched = match was_fetched || settings.fetch.is_some() {
            true => container.workspace.work(|copy| copy.changes()).await?,
            false => Arc::default(),
        };
        let started = std::time::SystemTime::now();
        if let Err(stop) =
            self.task(container, Task::Build, settings.build.as_deref().unwrap_or_default()).await
        {
            if stop.status == Status::Failed {
                self.diagnose(container).await;
            }
            return Err(stop);
        }

        self.enter(Stage::Verify);
        let nvcc_ran = self.log().facts.contains_key(NVCC_RAN);
        let (parts, toolchain, kept) =
            (container.parts.to_vec(), self.result.toolchain.clone(), build.artifacts());
        let verified = container.workspace.work(move |copy| {
            let subject = Subject {
                cell: &cell,
                parts: &parts,
                toolchain: &toolchain,
                source: copy.source(),
                home: copy.home(),
                changes: copy.changes()?,
                fetched,
                started,
                nvcc_ran,
            };
            verify::verify(&subject, &kept)
        });
        let verified = match verified.await? {
            Ok(verified) => verified,
            Err(fault) => {
                self.log().note(&format!("--- verify\n{}", fault.reason))?;
                return Err(
                    Stop::new(Status::Failed, Stage::Verify, fault.reason).because(fault.cause)
                );
            }
        };
        self.result.notes.extend_from_slice(&verified.notes);
        self.result.artifacts.clone_from(&verified.artifacts);

        if let Some(check) = &settings.check {
            self.enter(Stage::Check);
            self.task(container, Task::Check, check).await?;
        }
        self.enter(self.stage.0);
        let times = self
            .result
            .times
            .iter()
            .filter(|time| time.stage != Stage::Provision)
            .cloned()
            .collect();
        let mut record = Record {
            key: self.cell.key.clone(),
            toolchain: self.result.toolchain.clone(),
            notes: verified.notes,
            artifacts: verified.artifacts,
            times,
            removed: Vec::new(),
        };
        let (build, log, has_tests) =
            (build.clone(), self.log().path().to_owned(), settings.test.is_some());
        let kept = container.workspace.work(move |copy| {
            if has_tests {
                record.removed = build.keep_changes(copy)?;
            }
            if copy.is_torn {
                record.key.clear();
            }
            build.finish(&record, &log).map(|()| record)
        });
        Ok(kept.await?)
    }

    /// Tells a toolchain that can compile nothing from a project that does not compile.
    async fn diagnose(&mut self, container: &mut Container<'_>) {
        let Ok(mut log) = Log::create(&container.workspace.folder.join("diagnosis"), None) else {
            return;
        };
        let ending = container.run(Task::Diagnose, "", &mut log).await;
        let is_machine = log
            .explain()
            .await
            .ok()
            .flatten()
            .is_some_and(|finding| crate::explain::is_machine_fault(&finding.cause));
        if let Ok(Ending::Exited(code)) = ending
            && log.has_started()
            && !is_machine
        {
            self.result.toolchain_works = Some(code == 0);
        }
    }

    async fn test(
        &mut self,
        container: &mut Container<'_>,
        build: &Build,
        record: Record,
        command: &str,
    ) -> Result<(), Stop> {
        container.reset().await?;
        let build = build.clone();
        container.workspace.work(move |copy| build.restore(&record, copy)).await?;
        self.enter(Stage::Test);
        let _turn =
            self.sweep.unless_cancelled(gpu::take_turn(&self.sweep.session.provider.store)).await?;
        self.stage.1 = Instant::now();
        self.show("test");
        let log = self.log.as_mut().expect("the log is opened first");
        gpu::test(async |task, log| container.run(task, command, log).await, log, self.result).await
    }
}
