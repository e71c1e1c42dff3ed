//! The sweep: takes each cell through its stages, several at a time, whatever becomes of the others.

pub mod builds;
mod compiler_cache;
pub mod container;
pub mod deliver;
pub mod gpu;
pub mod outcome;
pub mod session;
mod stages;

use std::{
    cell::{Cell as Counter, RefCell},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures::StreamExt;
use itertools::Itertools;
use tokio::sync::{Semaphore, SemaphorePermit};

use self::{builds::Shelf, outcome::Stop, session::Session, stages::Stages};
use crate::{
    base::{exit::bad_input, files, machine, progress, text},
    cell::{log::Log, workspace::Workspace},
    config::settings::Settings,
    engine::Engine,
    history::History,
    model::results::{self, CellResult, Results, Revision, Stage, Status},
    plan::Cell,
    report,
};

/// How many cells beyond the running ones fetch their parts meanwhile.
const LOOK_AHEAD: usize = 32;
const SAVE_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Options {
    pub tests: bool,
    /// Another run will test what this one builds.
    pub tests_follow: bool,
    /// Does all that needs the network, and leaves `not-run` whatever has more to do.
    pub only_fetches: bool,
    pub allow_untested: bool,
    pub try_unsupported: bool,
    /// How many cells run at once. Default: one for each core.
    pub jobs: Option<usize>,
    pub out: Option<PathBuf>,
    /// `matrix` and the options that any command for one of these cells must repeat.
    pub invocation: String,
}

pub struct Outcome {
    pub results: Results,
    /// Some cell asks for what does not exist.
    pub has_bad_input: bool,
}

pub struct Sweep<'a> {
    session: &'a Session,
    options: &'a Options,
    jobs: usize,
    free_jobs: Semaphore,
    idle_workspaces: RefCell<Vec<Workspace>>,
    /// Those that have a job or may yet want one.
    unfinished: Counter<usize>,
    results: RefCell<Results>,
    has_bad_input: Counter<bool>,
}

/// The right to run one container, with a workspace that goes back to the pool afterwards.
struct Job<'a> {
    cores: usize,
    workspace: Option<Workspace>,
    pool: &'a RefCell<Vec<Workspace>>,
    _permit: SemaphorePermit<'a>,
}

/// A cell as it stands before anything has run.
pub fn planned(cell: &Cell, options: &Options) -> CellResult {
    let is_tried = cell.is_supported() || options.try_unsupported;
    let verb = if options.tests { "test" } else { "build" };
    let insist = if cell.is_supported() { "" } else { " --try-unsupported" };
    CellResult {
        id: cell.id.clone(),
        axes: cell.axes(),
        status: if is_tried { Status::NotRun } else { Status::Unsupported },
        reason: cell.verdict.reason.clone().filter(|_| !is_tried),
        tried_despite: cell.verdict.reason.clone().filter(|_| is_tried),
        notes: cell.verdict.notes.clone(),
        reproduce: Some(format!(
            "{} {verb} {}{insist}",
            options.invocation,
            text::quoted(&cell.id)
        )),
        ..CellResult::default()
    }
}

/// The results of a run that has not begun, which say what is being built.
pub async fn blank_results(
    session: &Session,
    cells: &[Cell],
    options: &Options,
) -> Result<Results> {
    let mut source = Revision {
        name: session.matrix.folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        ..Revision::default()
    };
    let matrix = &session.matrix;
    let elsewhere = matrix
        .overrides
        .iter()
        .map(|(_, settings)| settings)
        .filter(|settings| settings.project.is_some());
    for settings in [&matrix.settings].into_iter().chain(elsewhere) {
        let snapshot = session.snapshot(settings).await?;
        if source.digest.is_empty() {
            (source.commit, source.description) = snapshot.revision();
        }
        source.digest = text::digest(&(&source.digest, &snapshot.digest));
    }
    Ok(Results {
        version: results::VERSION,
        needs_tests: options.tests && !options.allow_untested,
        started: jiff::Timestamp::now(),
        source,
        cells: cells.iter().map(|cell| planned(cell, options)).collect(),
        ..Results::default()
    })
}

/// Runs `cells`, which are those of `results`. The history is kept up to date on the way, so that a
/// run that is killed leaves a valid report.
pub async fn run(
    session: &Session,
    cells: &[Cell],
    results: Results,
    options: &Options,
    history: Option<&History>,
) -> Result<Outcome> {
    let to_run = results.cells.iter().positions(|cell| cell.status == Status::NotRun).collect_vec();
    if let Some(index) = to_run.iter().find(|index| cells[**index].settings().build.is_none()) {
        return Err(bad_input!(
            "{} has no `build` command. Add one to matrix.yaml, as in `build: make`",
            cells[*index].id
        ));
    }
    session
        .engine
        .check(&session.matrix, &to_run.iter().map(|index| &cells[*index]).collect_vec())?;
    let jobs = options.jobs.unwrap_or_else(machine::cores);
    let sweep = Sweep {
        session,
        options,
        jobs,
        free_jobs: Semaphore::new(jobs.min(to_run.len())),
        idle_workspaces: RefCell::default(),
        unfinished: Counter::new(to_run.len()),
        results: RefCell::new(results),
        has_bad_input: Counter::new(false),
    };
    let started = Instant::now();
    let save = || {
        let mut results = sweep.results.borrow().clone();
        results.seconds = seconds_since(started);
        report::sort_cells(&mut results.cells);
        // The verdicts still get printed, even on a full disk.
        if let Some(Err(error)) = history.map(|history| history.record(&results)) {
            progress::say(format!("warning: {error:#}"));
        }
        results
    };
    {
        let running = futures::stream::iter(&to_run)
            .map(async |index| (*index, sweep.cell(&cells[*index]).await));
        let mut running = running.buffer_unordered(jobs.saturating_add(LOOK_AHEAD));
        let mut tick =
            tokio::time::interval_at(tokio::time::Instant::now() + SAVE_EVERY / 4, SAVE_EVERY);
        let mut is_saved = false;
        loop {
            tokio::select! {
                _ = tick.tick(), if !is_saved => {
                    save();
                    is_saved = true;
                }
                next = running.next() => {
                    let Some((index, result)) = next else { break };
                    sweep.unfinished.set(sweep.unfinished.get() - 1);
                    announce(&result, to_run.len() - sweep.unfinished.get(), to_run.len());
                    sweep.results.borrow_mut().cells[index] = result;
                    is_saved = false;
                }
            }
        }
    }
    // A cell that was still adding an OS's headers was dropped, and could not remove its container.
    if let (true, Engine::Docker(docker)) = (session.cancel.is_cancelled(), &session.engine) {
        docker.clear_leftovers().await.ok();
    }
    Ok(Outcome { results: save(), has_bad_input: sweep.has_bad_input.get() })
}

/// To the millisecond, as the results give times.
fn seconds_since(start: Instant) -> f64 {
    (start.elapsed().as_secs_f64() * 1000.0).round() / 1000.0
}

pub fn announce(result: &CellResult, done: usize, total: usize) {
    if result.status != Status::NotRun {
        let seconds: f64 = result
            .times
            .iter()
            .filter(|time| time.stage != Stage::Provision)
            .fold(0.0, |sum, time| sum + time.seconds);
        let time = if result.cached && result.gpu.is_none() {
            "cached".to_owned()
        } else {
            format!("{seconds:.1} s")
        };
        let details = result.cause.iter().cloned().chain([time]).join(", ");
        progress::say(format!("[{done}/{total}] {}: {} ({details})", result.id, result.status));
    }
}

impl Sweep<'_> {
    async fn cell(&self, cell: &Cell) -> CellResult {
        let mut result = planned(cell, self.options);
        let image = if self.session.uses_images() { " --image" } else { "" };
        result.engine = Some(self.session.engine.name().to_owned());
        result.reproduce = result
            .reproduce
            .map(|command| format!("{command} --engine {}{image}", self.session.engine.name()));
        if let Err(stop) = self.attempt(cell, &mut result).await {
            self.record_stop(stop, Stage::Provision, &mut result);
        }
        result
    }

    async fn attempt(&self, cell: &Cell, result: &mut CellResult) -> Result<(), Stop> {
        let locked = Arc::new(self.unless_cancelled(self.session.lock(cell)).await?);
        result.build_key = Some(locked.key.clone());
        for part in &locked.parts {
            let name = part.request.to_string();
            self.results
                .borrow_mut()
                .pins
                .entry(name.clone())
                .or_insert_with(|| part.pin.summary());
            result.parts.push(name);
        }
        let shelf = self.unless_cancelled(Shelf::take(self.session, &cell.id)).await?;
        let mut stages = Stages {
            sweep: self,
            cell: &locked,
            result,
            stage: (Stage::Provision, Instant::now()),
            log: None,
            shown: None,
        };
        let reached = stages.run(&shelf).await;
        let (stage, log) = (stages.stage.0, stages.log.take());
        stages.enter(stage);
        drop(stages);
        match reached {
            Ok(status) => result.status = status,
            // A download or a daemon that Ctrl-C also reached is not the machine's fault.
            Err(stop) if stop.status != Status::Built && self.session.cancel.is_cancelled() => {
                Stop::interrupted().write_to(result)
            }
            Err(stop) => self.record_stop(stop, stage, result),
        }
        if let Some(log) = log {
            attach_log(log, result);
        }
        let has_artifacts =
            shelf.build.log().exists() && matches!(result.status, Status::Built | Status::Passed);
        apply_expectation(
            &locked.settings,
            self.options.tests || self.options.tests_follow,
            result,
        );
        if let Some(out) = self.options.out.as_ref().filter(|_| result.status != Status::NotRun) {
            let (state, artifacts, folder) = (
                self.session.state.clone(),
                has_artifacts.then(|| shelf.build.artifacts()),
                out.join(&cell.id),
            );
            files::blocking(move || deliver::deliver(&state, artifacts.as_deref(), &folder))
                .await?;
        }
        Ok(())
    }

    /// An error that names no stage of its own happened in the one that the cell had `reached`.
    fn record_stop(&self, stop: Stop, reached: Stage, result: &mut CellResult) {
        self.has_bad_input.set(self.has_bad_input.get() || stop.is_bad_input);
        let stage = stop.stage.or((stop.status == Status::Error).then_some(reached));
        Stop { stage, ..stop }.write_to(result);
    }

    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, Stop> {
        Ok(self
            .session
            .cancel
            .run_until_cancelled(Box::pin(work))
            .await
            .ok_or_else(Stop::interrupted)??)
    }

    async fn take_job(&self) -> Result<Job<'_>> {
        let permit = self.free_jobs.acquire().await?;
        let idle = self.idle_workspaces.borrow_mut().pop();
        let workspace =
            idle.map_or_else(|| Workspace::create(&self.session.provider.store.work), Ok)?;
        let cores = (machine::cores() / self.jobs.min(self.unfinished.get())).max(1);
        Ok(Job { cores, workspace: Some(workspace), pool: &self.idle_workspaces, _permit: permit })
    }
}

/// Call once the result has its status.
pub fn attach_log(mut log: Log, result: &mut CellResult) {
    result.log = Some(log.path().to_string_lossy().into_owned());
    if result.status == Status::Error {
        log.note(result.reason.as_deref().unwrap_or_default()).ok();
    }
    if let (Status::Failed | Status::Error, Ok((tail, cut))) = (result.status, log.tail()) {
        (result.log_tail, result.log_cut) = (Some(tail), cut);
    }
}

pub fn apply_expectation(settings: &Settings, ran_tests: bool, result: &mut CellResult) {
    let Some(reason) = settings.expected_failure() else { return };
    result.expected = Some(reason.to_owned());
    let may_yet_fail =
        settings.test.is_some() && (ran_tests || settings.expect_failure_in_test == Some(true));
    let surprise = |stage| {
        Stop::new(
            Status::Failed,
            stage,
            format!(
                "it was expected to fail ({reason}), and it works. Remove its `expect_failure`"
            ),
        )
    };
    match result.status {
        Status::Failed
            if settings.expect_failure_in_test != Some(true)
                || result.stage == Some(Stage::Test) =>
        {
            result.status = Status::ExpectedFailure
        }
        Status::Failed => result.expected = None,
        Status::Passed => surprise(Stage::Test).write_to(result),
        Status::Built if !may_yet_fail => surprise(Stage::Build).write_to(result),
        _ => {}
    }
}

impl Job<'_> {
    fn workspace(&mut self) -> &mut Workspace {
        self.workspace.as_mut().expect("only dropping takes it")
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.pool.borrow_mut().extend(self.workspace.take());
    }
}
