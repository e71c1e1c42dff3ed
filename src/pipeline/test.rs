//! The test stage: a probe of the GPU and of the launch counter, and then each test.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use tokio::sync::Mutex;

use super::{
    built::BuiltCell,
    cases::{ResultFiles, Written},
    container::{Assembly, Container, Extras},
    failed_command::FailedCommand,
    failed_tree::FailureKeeper,
    gpus::{GpuShare, Lease},
    jobs::{Job, Jobs},
    judge::{self, Mishap, TestEvidence},
    log::Log,
    observation::Observation,
    runner::Runner,
    trail::Trail,
};
use crate::{
    base::{exit::bad_input, files, machine, mistake, progress, text},
    model::{
        results::Stage,
        tests::{ONLY_TEST, TestSpec},
    },
    spec::script::{Script, Task},
};

pub(crate) struct Tester<'a> {
    pub runner: &'a Runner,
    pub jobs: &'a Jobs,
    pub built: &'a BuiltCell,
    pub assembly: &'a Assembly,
    /// A bundle has none.
    pub failures: Option<&'a FailureKeeper<'a>>,
}

/// A test's place among those that run, and that of the first which has failed so far.
struct TestRank<'a> {
    place: usize,
    first_failed: &'a Mutex<usize>,
}

/// Those of `tests` that `--test` names, or all of them.
pub(crate) fn pick(tests: &[TestSpec], names: &[String]) -> Vec<TestSpec> {
    tests.iter().filter(|test| names.is_empty() || names.contains(&test.name)).cloned().collect()
}

/// The names of the others.
pub(crate) fn left_out(tests: &[TestSpec], names: &[String]) -> Vec<String> {
    let all = tests.iter().map(|test| test.name.clone());
    all.filter(|name| !names.is_empty() && !names.contains(name)).collect()
}

/// Refuses a name that none of `tests` has.
pub(crate) fn check_names(tests: impl Iterator<Item = TestSpec>, names: &[String]) -> Result<()> {
    let known = tests.map(|test| test.name).unique().collect_vec();
    let Some(name) = names.iter().find(|name| !known.contains(name)) else { return Ok(()) };
    let known = known.iter().map(String::as_str).collect_vec();
    Err(bad_input!("no cell has a test named `{name}`: {}", mistake::choices(name, &known)))
}

impl Tester<'_> {
    /// Runs `tests` side by side, as far as the GPUs allow.
    pub(crate) async fn run(&self, tests: Vec<TestSpec>, trail: &mut Trail) -> Result<()> {
        trail.enter(Stage::Test);
        trail.show(None);
        if let Some(failures) = self.failures {
            failures.tree.clear().await?;
        }
        let first_failed = &Mutex::new(usize::MAX);
        trail.evidence.code = self.built.code.clone();
        trail.evidence.cpu_features = machine::cpu_features();
        if tests.iter().any(TestSpec::uses_gpus) {
            let is_counted = tests.iter().any(|test| test.uses_gpus() && !test.is_trusted);
            self.probe(is_counted, trail).await?;
        }
        let may_run = tests.iter().map(|test| judge::may_run(test, &trail.evidence)).collect_vec();
        let mut cells_log = Some(trail.log());
        let runs = tests.into_iter().zip(may_run).enumerate().map(|(place, (spec, may_run))| {
            let log = cells_log.take_if(|_| spec.name == ONLY_TEST);
            async move {
                let mut test = TestEvidence { spec, ..TestEvidence::default() };
                let rank = TestRank { place, first_failed };
                if may_run && let Err(error) = self.run_one(&mut test, log, rank).await {
                    test.mishap = Some(Mishap::of(&error, Stage::Test));
                }
                test
            }
        });
        let tests = futures::future::join_all(runs.collect_vec()).await;
        trail.result.add_time(Stage::Test, tests.iter().fold(0.0, |sum, it| sum + it.seconds));
        tests
            .iter()
            .flat_map(|test| &test.runs)
            .for_each(|run| trail.narrow_unused(&run.untouched));
        trail.evidence.tests = tests;
        if judge::wants_search_for_bypass(&trail.evidence) {
            for test in trail.evidence.tests.iter_mut().filter(|test| test.spec.uses_gpus()) {
                let (lease, job) = self.take_turn(&test.spec).await?;
                self.look_for_bypass(&job, lease.as_ref(), &test.spec, &mut test.runs[0]).await?;
            }
        }
        Ok(())
    }

    /// If the probe fails under the counter, it runs again without, to show which is at fault.
    async fn probe(&self, is_counted: bool, trail: &mut Trail) -> Result<()> {
        let gpus = self.runner.gpus.choice_of(&self.built.interior);
        let lease = self.runner.unless_cancelled(gpus.take(GpuShare::Some(1))).await?;
        let (job, started) = (self.jobs.take_at_once()?, Instant::now());
        // Its folder may be one that the build made.
        self.built.tree.restore(job.workspace()).await?;
        for counts_launches in [is_counted, false] {
            let script = Script { counts_launches, ..Script::new(Task::ProbeGpu, "") };
            let extras = extras_for(Some(&lease));
            let mut seen = self.container(&job).observe(&script, extras, trail.log()).await?;
            if let Some(gpu) = &mut seen.gpu {
                gpu.count = gpus.learn(gpu.count);
            }
            let is_settled = seen.succeeded() || seen.launches.is_none();
            trail.evidence.probes.push(seen);
            if is_settled {
                break;
            }
        }
        trail.result.add_time(Stage::Test, machine::seconds_since(started));
        Ok(())
    }

    /// Once, or once under each tool of the sanitizer, and each time on a fresh copy of the build.
    async fn run_one(
        &self,
        test: &mut TestEvidence,
        cells_log: Option<&mut Log>,
        rank: TestRank<'_>,
    ) -> Result<()> {
        let (runner, spec) = (self.runner, &test.spec);
        let (lease, job) = self.take_turn(spec).await?;
        let mut own_log = None;
        let log = match cells_log {
            Some(log) => log,
            None => {
                own_log.insert(runner.open_log(&format!("{}/{}", self.built.id, spec.name), None)?)
            }
        };
        test.log = Some(log.path().to_string_lossy().into_owned());
        let _shown = progress::activity(format!("{}: {}", self.built.id, spec.name));
        let tools = spec.sanitize.iter().copied().map(Some).pad_using(1, |_| None);
        for sanitizer in tools {
            let script = Script { sanitizer, ..self.script_of(spec) };
            let extras = Extras { time_limit: spec.timeout, ..extras_for(lease.as_ref()) };
            let ports = runner.unless_cancelled(runner.ports.share()).await?;
            let mut started = Instant::now();
            let mut seen = self.observe(&job, &script, extras.clone(), &spec.results, log).await?;
            let had_company = ports.leave();
            if had_company && seen.lost_a_shared_port() {
                test.was_run_alone = true;
                log.note("a port was in use, so the test runs again with no other beside it")?;
                let _alone = runner.unless_cancelled(runner.ports.take_all()).await?;
                started = Instant::now();
                seen = self.observe(&job, &script, extras.clone(), &spec.results, log).await?;
            }
            test.seconds += machine::seconds_since(started);
            self.keep_failure(&job, spec, &seen, &rank).await;
            if lease.is_some() && !runner.cancel.is_cancelled() {
                if !seen.succeeded() {
                    let probe = Script::new(Task::ProbeGpu, "");
                    seen.probe_after =
                        self.observe_aside(&job, &probe, extras).await?.map(Box::new);
                } else if seen.launches.as_ref().is_some_and(|launches| launches.count == 0) {
                    self.look_for_bypass(&job, lease.as_ref(), spec, &mut seen).await?;
                }
            }
            test.runs.push(seen);
            if runner.cancel.is_cancelled() {
                break;
            }
        }
        Ok(())
    }

    async fn take_turn(&self, test: &TestSpec) -> Result<(Option<Lease>, Job<'_>)> {
        let runner = self.runner;
        if !test.uses_gpus() {
            return Ok((None, runner.unless_cancelled(self.jobs.take()).await?));
        }
        let gpus = runner.gpus.choice_of(&self.built.interior);
        let share = test.gpus.map_or(GpuShare::All, GpuShare::Some);
        Ok((Some(runner.unless_cancelled(gpus.take(share)).await?), self.jobs.take_at_once()?))
    }

    fn script_of(&self, test: &TestSpec) -> Script {
        let imports = self.built.code.imports_to_try.iter().filter(|_| test.uses_gpus());
        let imports = imports.map(|statement| format!("python -c {}", text::quoted(statement)));
        let command = imports.chain([test.run.clone()]).join("\n");
        let counts_launches = test.uses_gpus() && !test.is_trusted;
        Script { counts_launches, ..Script::new(Task::Test, &command) }
    }

    /// Of the tests that fail, the first in the file is the one that the report shows.
    async fn keep_failure(
        &self,
        job: &Job<'_>,
        test: &TestSpec,
        seen: &Observation,
        rank: &TestRank<'_>,
    ) {
        let has_failed = seen.has_started && !seen.succeeded() || seen.has_failed_case();
        let Some(failures) = self.failures.filter(|_| has_failed) else { return };
        let mut first = rank.first_failed.lock().await;
        if rank.place < *first {
            *first = rank.place;
            let command = seen.failed_command.clone().unwrap_or(FailedCommand::whole(&test.run));
            failures.keep(&self.container(job), &test.name, command, test.uses_gpus()).await;
        }
    }

    /// Runs the test again, to find whether it went past the counter.
    async fn look_for_bypass(
        &self,
        job: &Job<'_>,
        lease: Option<&Lease>,
        test: &TestSpec,
        seen: &mut Observation,
    ) -> Result<()> {
        let (Some(launches), None) = (&mut seen.launches, &seen.uncontained) else { return Ok(()) };
        let script = Script { looks_for_bypass: true, ..self.script_of(test) };
        let extras = Extras { time_limit: test.timeout, ..extras_for(lease) };
        let _ports = self.runner.unless_cancelled(self.runner.ports.share()).await?;
        let again = self.observe_aside(job, &script, extras).await?;
        launches.was_bypassed = again.and_then(|it| it.launches).is_some_and(|it| it.was_bypassed);
        Ok(())
    }

    /// With a log that is not kept.
    async fn observe_aside(
        &self,
        job: &Job<'_>,
        script: &Script,
        extras: Extras,
    ) -> Result<Option<Observation>> {
        let mut log = Log::create(&job.workspace().folder.join("diagnosis"), None)?;
        Ok(self.observe(job, script, extras, &[], &mut log).await.ok())
    }

    async fn observe(
        &self,
        job: &Job<'_>,
        script: &Script,
        extras: Extras,
        results: &[String],
        log: &mut Log,
    ) -> Result<Observation> {
        self.built.tree.restore(job.workspace()).await?;
        if results.is_empty() {
            return self.container(job).observe(script, extras, log).await;
        }
        let (cell, patterns) = (job.workspace().folder.clone(), results.to_vec());
        let folder = self.built.interior.folder.clone();
        let watched = files::blocking(move || ResultFiles::watch(cell, folder, patterns)).await?;
        let mut seen = self.container(job).observe(script, extras, log).await?;
        seen.cases = Some(match files::blocking(move || Ok(watched.read())).await? {
            Ok(Written { cases, failure_texts }) => {
                seen.failure_texts = failure_texts;
                Ok(cases)
            }
            Err(error) => Err(format!("{error:#}")),
        });
        if seen.succeeded() && seen.has_failed_case() {
            seen.read_failure(log).await?;
        }
        Ok(seen)
    }

    fn container<'a>(&'a self, job: &'a Job) -> Container<'a> {
        Container {
            runner: self.runner,
            interior: &self.built.interior,
            assembly: self.assembly,
            workspace: job.workspace(),
            cores: job.cores,
        }
    }
}

/// A test without a lease must see no GPU, even where there is no container.
fn extras_for(lease: Option<&Lease>) -> Extras {
    let chosen = lease.map_or(Some(Lease::none()), Lease::variable);
    Extras { gpus: lease.is_some(), overrides: chosen.into_iter().collect(), ..Extras::default() }
}
