//! Tests the cells of a bundle, one after another, as only one test has the GPUs at a time.

use std::{path::PathBuf, sync::Arc, time::Instant};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::{
    container::Container,
    host::{self, Host},
    open::Bundle,
};
use crate::{
    base::{exit::bad_input, progress},
    cell::{log::Log, script::Task},
    engine::{Choice, Ending, Engine, Watch},
    history::History,
    model::results::{CellResult, Results, Stage, StageTime, Status},
    parts::provider::Provider,
    sweep::{self, gpu, outcome::Stop},
};

pub struct Tester {
    /// Nothing for `--engine host`.
    engine: Option<Engine>,
    provider: Arc<Provider>,
    /// `.matrix/`.
    state: PathBuf,
    cancel: CancellationToken,
}

enum Runner<'a> {
    Host(Host<'a>),
    Container(Container<'a>),
}

fn seconds_since(start: Instant) -> f64 {
    (start.elapsed().as_secs_f64() * 1000.0).round() / 1000.0
}

impl Tester {
    pub async fn new(
        choice: Choice,
        provider: Arc<Provider>,
        state: PathBuf,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let connect = async || {
            let engine = Engine::connect(choice, &provider).await?;
            engine.warm_up().await?;
            if let Engine::Docker(docker) = &engine {
                anyhow::ensure!(!docker.is_remote, "a remote Docker daemon cannot mount a bundle");
                docker.clear_leftovers().await?;
            }
            anyhow::Ok(engine)
        };
        let engine = match choice {
            Choice::Host => None,
            Choice::Nix => {
                return Err(bad_input!(
                    "Nix cannot run a bundle. Use --engine docker, apptainer or host"
                ));
            }
            _ => {
                let engine =
                    cancel.run_until_cancelled(Box::pin(connect())).await.context("interrupted")?;
                Some(engine.context("no container engine is at hand, and --engine host would run the bundle without one")?)
            }
        };
        Ok(Self { engine, provider, state, cancel })
    }

    pub fn engine_name(&self) -> &'static str {
        self.engine.as_ref().map_or("host", Engine::name)
    }

    /// Tests the cells of `results`, which are the bundle's. The history is kept up to date on the way.
    pub async fn run(&self, bundle: &Bundle, mut results: Results, history: &History) -> Results {
        let (started, total) = (Instant::now(), results.cells.len());
        let save = |results: &mut Results| {
            results.seconds = seconds_since(started);
            if let Err(error) = history.record(results) {
                progress::say(format!("warning: {error:#}"));
            }
        };
        save(&mut results);
        for done in 0..total {
            let result = &mut results.cells[done];
            let mut bundled = bundle.manifest.results.cells.iter();
            let index = bundled.position(|cell| cell.id == result.id).expect("it is the bundle's");
            self.cell(bundle, index, result).await;
            sweep::announce(result, done + 1, total);
            save(&mut results);
        }
        results
    }

    async fn cell(&self, bundle: &Bundle, index: usize, result: &mut CellResult) {
        if self.cancel.is_cancelled() {
            return Stop::interrupted().write_to(result);
        }
        result.engine = Some(self.engine_name().to_owned());
        let (tested, log) =
            match Log::create(&self.state.join(format!("logs/{}.log", result.id)), None) {
                Ok(mut log) => (self.attempt(bundle, index, &mut log, result).await, Some(log)),
                Err(error) => (Err(error.into()), None),
            };
        match tested {
            Ok(()) => result.status = Status::Passed,
            Err(stop) if stop.status != Status::Built && self.cancel.is_cancelled() => {
                Stop::interrupted().write_to(result)
            }
            Err(stop) => {
                let stage = stop.stage.or((stop.status == Status::Error).then_some(Stage::Test));
                Stop { stage, ..stop }.write_to(result);
            }
        }
        if let Some(log) = log {
            sweep::attach_log(log, result);
        }
        sweep::apply_expectation(&bundle.manifest.tests[index].settings(), true, result);
    }

    async fn attempt(
        &self,
        bundle: &Bundle,
        index: usize,
        log: &mut Log,
        result: &mut CellResult,
    ) -> Result<(), Stop> {
        let (test, root) = (&bundle.manifest.tests[index], bundle.take_root(index).await?);
        let runner = match &self.engine {
            Some(engine) => {
                Runner::Container(Container::new(engine, test, &bundle.workspace, root)?)
            }
            None => {
                host::admit(test, result)?;
                Runner::Host(Host::new(test, &root, bundle.workspace.tmp())?)
            }
        };
        let turn = self.cancel.run_until_cancelled(gpu::take_turn(&self.provider.store)).await;
        let _turn = turn.ok_or_else(Stop::interrupted)??;
        let (started, _shown) =
            (Instant::now(), progress::activity(format!("{}: test", result.id)));
        let run = async |task: Task, log: &mut Log| -> Result<Ending> {
            log.begin(task.title())?;
            let watch =
                Watch { log, time_limit: test.settings().time_limit(), cancel: &self.cancel };
            match &runner {
                Runner::Host(host) => host.run(task, watch).await,
                Runner::Container(container) => Box::pin(container.run(task, watch)).await,
            }
        };
        let tested = gpu::test(run, log, result).await;
        result.times.push(StageTime { stage: Stage::Test, seconds: seconds_since(started) });
        if let Runner::Container(container) = runner {
            container.close().await;
        }
        tested
    }
}
