//! A sweep as Slurm job arrays. Each task runs `matrix` for one cell, over a shared store.

mod queue;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::queue::Array;
use crate::{
    base::{
        exit::bad_input,
        files, process, progress,
        text::{self, counted},
    },
    history::History,
    model::results::{CellResult, Results, Stage, Status},
    report,
    sweep::{self, Options, outcome::Stop, session::Session},
};

/// Slurm's default MaxArraySize allows no more.
const ARRAY_SIZE: usize = 1000;
const POLL_EVERY: Duration = Duration::from_secs(2);
/// How many polls in a row may go unanswered.
const PATIENCE: u32 = 60;
/// How many polls a finished task's results may take to show on a shared file system.
const FILE_SYSTEM_LAG: u32 = 15;
const FOLDER: &str = "slurm";
const SUBMISSION: &str = "submission.json";

/// All that the tasks, and whoever collects them, need to know.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub matrix_file: PathBuf,
    pub engine: String,
    pub options: Options,
    pub outputs: Vec<PathBuf>,
    /// The cells that were submitted are `not-run` here.
    pub results: Results,
    /// Their ids, by task number.
    pub tasks: Vec<String>,
    /// For each thousand tasks, the job ids of the builds and of any tests.
    jobs: Vec<Vec<String>>,
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Step {
    Build,
    Test,
}

/// How one step of one task stands.
enum Progress {
    Waiting,
    Done(Box<CellResult>),
    /// With what is known of why it gave no answer.
    Lost(String),
}

pub fn check_available() -> Result<()> {
    which::which("sbatch")
        .map(drop)
        .context("--slurm needs Slurm's `sbatch`. Run it on a login node, or leave it out")
}

impl Step {
    fn name(self) -> &'static str {
        if self == Self::Build { "build" } else { "test" }
    }
}

impl Submission {
    /// Submits the cells that `results` leaves `not-run`. Their parts must be in the store.
    pub fn submit(session: &Session, results: Results, options: &Options) -> Result<Self> {
        let name = format!(
            "matrix-{}-{:04x}",
            results.started.strftime("%Y%m%dT%H%M%S"),
            fastrand::u16(..)
        );
        let mut submission = Self {
            matrix_file: session.matrix.path.clone(),
            engine: session.engine.name().to_owned(),
            options: options.clone(),
            outputs: session.outputs.clone(),
            tasks: results
                .cells
                .iter()
                .filter(|cell| cell.status == Status::NotRun)
                .map(|cell| cell.id.clone())
                .collect(),
            results,
            jobs: Vec::new(),
            folder: session.state.join(FOLDER).join(name),
        };
        submission.save()?;
        if let Err(error) = submission.submit_arrays(session) {
            queue::cancel(&submission.name()).ok();
            files::remove(&submission.folder)?;
            return Err(error);
        }
        submission.save()?;
        if !submission.tasks.is_empty() {
            let jobs = submission.jobs.iter().flatten().join(", ");
            progress::say(format!(
                "submitted {} to Slurm as {jobs}. If you leave, `matrix collect` picks up the results",
                counted(submission.tasks.len(), "cell")
            ));
        }
        Ok(submission)
    }

    fn submit_arrays(&mut self, session: &Session) -> Result<()> {
        let [program, folder] = [&std::env::current_exe()?, &self.folder]
            .map(|path| text::quoted(&path.to_string_lossy()));
        let store = &session.provider.store;
        // The tasks start in another folder, so a relative setting would name another store.
        let places = [("MATRIX_CACHE_DIR", &store.folder), ("MATRIX_WORK_DIR", &store.work)]
            .into_iter()
            .filter(|(name, _)| std::env::var_os(name).is_some());
        let places = places
            .filter_map(|(name, path)| {
                Some(format!("{name}={} ", text::quoted(&path.parent()?.to_string_lossy())))
            })
            .join("");
        for (chunk, tasks) in self.tasks.chunks(ARRAY_SIZE).enumerate() {
            let mut jobs: Vec<String> = Vec::new();
            for step in self.steps() {
                let command = format!(
                    "{places}exec {program} slurm-task {folder} {} $((SLURM_ARRAY_TASK_ID + {}))",
                    step.name(),
                    chunk * ARRAY_SIZE
                );
                let array = Array {
                    name: &self.name(),
                    size: tasks.len(),
                    needs_gpu: step == Step::Test,
                    after: jobs.last().map(String::as_str),
                    folder: &self.folder,
                    command,
                };
                jobs.push(queue::submit(&array, &session.matrix.slurm)?);
            }
            self.jobs.push(jobs);
        }
        Ok(())
    }

    fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn steps(&self) -> Vec<Step> {
        [Step::Build].into_iter().chain(self.options.tests.then_some(Step::Test)).collect()
    }

    fn save(&self) -> Result<()> {
        files::write_whole(&self.folder.join(SUBMISSION), serde_json::to_vec(self)?)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            ..serde_json::from_slice(&fs_err::read(folder.join(SUBMISSION))?)?
        })
    }

    /// The newest that has not been collected. `state` is `.matrix/`.
    pub fn uncollected(state: &Path) -> Result<Self> {
        let folders = fs_err::read_dir(state.join(FOLDER))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let newest = folders.filter(|folder| folder.join(SUBMISSION).exists()).max();
        Self::load(&newest.ok_or_else(|| {
            bad_input!(
                "no Slurm run is waiting to be collected. `matrix report` shows the last results"
            )
        })?)
    }

    pub fn results_path(&self, step: Step, task: usize) -> PathBuf {
        self.folder.join(format!("{}-{task}.json", step.name()))
    }

    /// Waits for the tasks and joins their results. Cancelling cancels the jobs.
    pub async fn collect(
        mut self,
        history: &History,
        cancel: &CancellationToken,
    ) -> Result<Results> {
        let mut waiting = (0..self.tasks.len()).collect_vec();
        let (mut unanswered, mut lag) = (0, HashMap::new());
        let mut known = HashMap::new();
        while !waiting.is_empty() {
            match queue::states(&self.name()) {
                Ok(states) => {
                    // How a task ended stays true after Slurm has forgotten it.
                    known.retain(|_, state: &mut String| queue::has_ended(state));
                    known.extend(states);
                    unanswered = 0;
                    let before = waiting.len();
                    let mut done = self.tasks.len() - before;
                    waiting.retain(|task| {
                        let Some(result) =
                            self.outcome(*task, &known, lag.entry(*task).or_default())
                        else {
                            return true;
                        };
                        done += 1;
                        sweep::announce(&result, done, self.tasks.len());
                        self.results
                            .cells
                            .iter_mut()
                            .filter(|cell| cell.id == result.id)
                            .for_each(|cell| *cell = result.clone());
                        false
                    });
                    if waiting.len() < before {
                        history.record(&self.results)?;
                    }
                }
                Err(error) if unanswered == PATIENCE => {
                    return Err(
                        error.context("Slurm does not answer. `matrix collect` tries again")
                    );
                }
                Err(_) => unanswered += 1,
            }
            if !waiting.is_empty()
                && cancel.run_until_cancelled(tokio::time::sleep(POLL_EVERY)).await.is_none()
            {
                queue::cancel(&self.name())?;
                break;
            }
        }
        self.results.seconds =
            jiff::Timestamp::now().duration_since(self.results.started).as_secs() as f64;
        report::sort_cells(&mut self.results.cells);
        history.record(&self.results)?;
        // A task that is being cancelled may still write there.
        files::remove(&self.folder.join(SUBMISSION))?;
        files::remove(&self.folder).ok();
        Ok(self.results)
    }

    /// Nothing, while the task is queued or running.
    fn outcome(
        &self,
        task: usize,
        states: &HashMap<String, String>,
        lag: &mut u32,
    ) -> Option<CellResult> {
        let mut result =
            self.results.cells.iter().find(|cell| cell.id == self.tasks[task])?.clone();
        for (index, step) in self.steps().into_iter().enumerate() {
            let job = format!(
                "{}_{}",
                self.jobs
                    .get(task / ARRAY_SIZE)
                    .and_then(|jobs| jobs.get(index))
                    .map_or("", String::as_str),
                task % ARRAY_SIZE
            );
            match self.progress(step, task, &job, states.get(&job).map(String::as_str), lag) {
                Progress::Waiting => return None,
                Progress::Done(answer) => {
                    result = CellResult {
                        cached: if index == 0 { answer.cached } else { result.cached },
                        ..*answer
                    }
                }
                Progress::Lost(why) => {
                    let stage = if step == Step::Build { Stage::Build } else { Stage::Test };
                    Stop::new(Status::Error, stage, format!("Slurm job {job} {why}"))
                        .write_to(&mut result);
                }
            }
            if result.status != Status::Built {
                break;
            }
        }
        Some(result)
    }

    fn progress(
        &self,
        step: Step,
        task: usize,
        job: &str,
        state: Option<&str>,
        lag: &mut u32,
    ) -> Progress {
        if state.is_some_and(|state| !queue::has_ended(state)) {
            return Progress::Waiting;
        }
        let answer = Results::load(&self.results_path(step, task))
            .ok()
            .and_then(|mut results| results.cells.pop());
        let was_ended = state.filter(|state| queue::was_ended(state));
        match (answer, was_ended) {
            // A command that Slurm killed looks like one that failed.
            (Some(answer), _) if matches!(answer.status, Status::Built | Status::Passed) => {
                Progress::Done(answer.into())
            }
            (_, Some(state)) => Progress::Lost(format!("ended as {state}, with no verdict")),
            (Some(answer), None) if answer.status == Status::NotRun => {
                Progress::Lost("was stopped, with no verdict".to_owned())
            }
            (Some(answer), None) => Progress::Done(answer.into()),
            (None, None) if state == Some("COMPLETED") && *lag < FILE_SYSTEM_LAG => {
                *lag += 1;
                Progress::Waiting
            }
            (None, None) => {
                let said = fs_err::read(self.folder.join(format!("{job}.out"))).unwrap_or_default();
                Progress::Lost(format!("left no results. {}", process::last_lines(&said)))
            }
        }
    }
}
