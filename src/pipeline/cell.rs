//! Takes one cell of matrix.yaml as far as a run asks.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    build::{self, Builder},
    container::Container,
    deliver,
    failed_tree::{FailedTree, FailureKeeper},
    jobs::Jobs,
    judge::{self, Evidence, Expectations, Goal},
    kept::{BuildRecord, KeptBuild, Scrutiny, Shelf},
    observation::Observation,
    session::{Provisioned, Session},
    sharing::Shared,
    test::{self, Tester},
    trail::Trail,
};
use crate::{
    base::{files, secret, text},
    explain::last_words,
    model::{
        cause::Cause,
        platform::Platform,
        results::{self, CellResult, Stage, Status},
    },
    plan::Cell,
    spec::{CellSpec, script::Task},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Options {
    pub goal: Goal,
    /// Does all that needs the network, and leaves `not-run` whatever has more to do.
    pub only_fetches: bool,
    /// The command goes on to ship the builds.
    pub ships: bool,
    /// The tests that `--test` names.
    pub only_tests: Vec<String>,
    /// `--no-cache`.
    #[serde(default)]
    pub compiles_everything: bool,
    pub allow_untested: bool,
    pub try_unsupported: bool,
    /// How many cells run at once. Default: one for each core.
    pub jobs: Option<usize>,
    pub out: Option<PathBuf>,
    /// `matrix` and the options that any command for one of these cells must repeat.
    pub invocation: String,
}

/// For each part, by its name: the files that it was made from, with their SHA-256.
pub(crate) type PinSummaries = BTreeMap<String, BTreeMap<String, String>>;

pub(crate) struct Pipeline<'a> {
    pub session: &'a Session,
    pub options: &'a Options,
    pub jobs: &'a Jobs,
}

/// A cell as it stands before anything has run.
pub(crate) fn planned(cell: &Cell, options: &Options) -> CellResult {
    let (rule, is_tried) = (&cell.verdict.reason, options.try_unsupported);
    let verb = if options.goal == Goal::Test { "test" } else { "build" };
    let insist = if cell.is_supported() { "" } else { " --try-unsupported" };
    let id = text::quoted(&cell.id);
    let mut result = CellResult {
        id: cell.id.clone(),
        axes: cell.axes(),
        platform: Platform::HOST,
        tried_despite: rule.clone().filter(|_| is_tried),
        notes: cell.verdict.notes_for(None),
        reproduce: Some(format!("{} {verb} {id}{insist}", options.invocation)),
        ..CellResult::default()
    };
    let unsupported = rule.clone().filter(|_| !is_tried);
    let expectations = Expectations { unsupported, ..Expectations::default() };
    result.conclude(judge::judge(&Evidence::default(), &expectations));
    result
}

fn has_gone_wrong(status: Status) -> bool {
    results::fails(status) || status == Status::Error
}

impl Pipeline<'_> {
    pub(crate) async fn run(&self, cell: &Cell) -> (CellResult, PinSummaries) {
        let repairs = self.session.repairs();
        let mut ran = Box::pin(self.run_once(cell)).await;
        // It may have failed for want of a file that is now back.
        if has_gone_wrong(ran.0.status) && self.session.repairs() > repairs {
            ran = Box::pin(self.run_once(cell)).await;
        }
        self.jobs.finish_cell();
        ran
    }

    async fn run_once(&self, cell: &Cell) -> (CellResult, PinSummaries) {
        let runner = &self.session.runner;
        let mut trail = Trail::new(planned(cell, self.options), Stage::Provision);
        let image = if self.session.uses_images { " --image" } else { "" };
        let engine = format!(" --engine {}{image}", runner.engine.name());
        trail.result.engine = Some(runner.engine.name().to_owned());
        if let Some(command) = &mut trail.result.reproduce {
            *command += &engine;
        }
        let settings = cell.settings();
        let expectations = Expectations {
            goal: self.options.goal,
            tests: settings.tests().len(),
            failure: settings.expected_failure().map(str::to_owned),
            fails_only_in_tests: settings.expect_failure_in_test == Some(true),
            unsupported: None,
        };
        let mut pins = PinSummaries::new();
        let ran = self.attempt(cell, &expectations, &mut trail, &mut pins).await;
        trail.note_error(ran);
        let outcome = trail.judge(runner, &expectations);
        let error = itertools::chain!(&outcome.line, &outcome.excerpt).join("\n");
        trail.result.notes.extend(cell.verdict.notes_for(Some(&error)));
        let tree = FailedTree::of(&runner.provider.store, &runner.records, &cell.id);
        if results::fails(outcome.status) && tree.is_kept() {
            let (matrix, id) = (&self.options.invocation, text::quoted(&cell.id));
            trail.result.shell = Some(format!("{matrix} shell {id} --failed{engine}"));
        }
        (trail.conclude(outcome), pins)
    }

    async fn attempt(
        &self,
        cell: &Cell,
        expectations: &Expectations,
        trail: &mut Trail,
        pins: &mut PinSummaries,
    ) -> Result<()> {
        let (session, runner) = (self.session, &self.session.runner);
        let spec = Arc::new(runner.unless_cancelled(session.specify(cell)).await?);
        (trail.result.platform, trail.result.build_key) =
            (spec.platform(), Some(spec.build_key().digest()));
        trail.result.source_key = Some(spec.source_key());
        (trail.result.packages, trail.result.pip) = spec.package_versions();
        for part in spec.parts.iter().chain(&spec.test_parts) {
            pins.insert(part.request.to_string(), part.pin.summary());
            trail.result.parts.push(part.request.to_string());
        }
        let shelf = trail.wait(runner.unless_cancelled(Shelf::take(session, &spec))).await?;
        let (record, ran) = match Box::pin(self.stages(&spec, &shelf.build, trail)).await {
            Ok(record) => (record, Ok(())),
            Err(error) => (None, Err(error)),
        };
        trail.note_error(ran);
        let status = trail.judge(runner, expectations).status;
        if has_gone_wrong(status) {
            self.look_into_failure(&spec, trail).await?;
        }
        let delivered = self.deliver(cell, &shelf.build, record.as_ref(), status).await;
        // Another of Slurm's jobs carries on from here, and then removes it.
        let is_handed_on = results::works(status) && self.options.goal == Goal::BuildForTests
            || status == Status::NotRun && self.options.only_fetches;
        // What a cell leaves that did not get to its end was never searched.
        let may_hold_secret = record.map_or(secret::known().is_some(), |it| it.holds_secret);
        match may_hold_secret && !is_handed_on {
            true if self.options.ships && results::works(status) => {
                session.forget_at_the_end(shelf.build.clone());
            }
            true => {
                let build = shelf.build.clone();
                files::blocking(move || build.clear()).await?;
            }
            false => {}
        }
        delivered
    }

    async fn deliver(
        &self,
        cell: &Cell,
        kept: &KeptBuild,
        record: Option<&BuildRecord>,
        status: Status,
    ) -> Result<()> {
        // Under Slurm, the job that tests is the one that delivers.
        let is_due = results::works(status) && self.options.goal != Goal::BuildForTests;
        let (Some(out), Some(record), true) = (&self.options.out, record, is_due) else {
            return Ok(());
        };
        let (state, folder) = (self.session.runner.state.clone(), out.join(&cell.id));
        let (kept, artifacts) = (kept.artifacts(), record.files.clone());
        files::blocking(move || deliver::deliver(&state, &kept, &artifacts, &folder)).await
    }

    /// Looks for what the cell lacked: files of its parts, or files that git ignores.
    async fn look_into_failure(&self, spec: &CellSpec, trail: &mut Trail) -> Result<()> {
        let evidence = &trail.evidence;
        let tasks = evidence.steps.iter().chain(evidence.tests.iter().flat_map(|test| &test.runs));
        let missing = tasks.flat_map(|seen| last_words::missing_files(&seen.last_lines));
        trail.result.notes.extend(spec.snapshot.why_missing(&missing.collect::<Vec<_>>()));
        let has_only_set_up = |it: &Observation| {
            it.task == Task::Build && !it.succeeded() && it.compiled.counts == Default::default()
        };
        let is_artifact_missing =
            evidence.flaw.iter().any(|it| it.cause == Cause::ARTIFACT_MISSING);
        if evidence.steps.iter().any(has_only_set_up) || is_artifact_missing {
            trail.result.notes.extend(spec.setup_py.advice().map(str::to_owned));
        }
        let mended = self.session.runner.unless_cancelled(self.session.mend(spec)).await;
        if mended.is_err() && !self.session.runner.cancel.is_cancelled() {
            // What was seen with a damaged part says nothing.
            trail.evidence = Evidence::default();
            return mended;
        }
        Ok(())
    }

    /// Gives the build's record, if it got that far.
    async fn stages(
        &self,
        spec: &Arc<CellSpec>,
        kept: &KeptBuild,
        trail: &mut Trail,
    ) -> Result<Option<BuildRecord>> {
        let (session, runner, options) = (self.session, &self.session.runner, self.options);
        let all = spec.settings.tests();
        let mut tests = test::pick(&all, &options.only_tests);
        trail.result.tests_left_out = test::left_out(&all, &options.only_tests);
        trail.result.test_key = (!tests.is_empty()).then(|| spec.test_key(&tests));
        tests.retain(|_| options.goal == Goal::Test);
        let reused = self.reuse(spec, kept, !tests.is_empty(), trail).await?;
        if reused.is_some() && tests.is_empty() {
            return Ok(reused);
        }
        let snapshot = spec.snapshot.clone();
        tokio::task::spawn_blocking(move || snapshot.freeze()).await?;
        let provision = session.provision(spec, !tests.is_empty());
        let provisioned = runner.unless_cancelled(provision).await?;
        let fetch = build::fetch_command(spec).filter(|_| options.only_fetches);
        if options.only_fetches && (reused.is_some() || fetch.is_none()) {
            trail.evidence.is_built = false;
            return Ok(None);
        }
        let record = match reused {
            Some(record) => record,
            None => match self.build(spec, &provisioned, kept, fetch, trail).await? {
                Some(record) => record,
                None => return Ok(None),
            },
        };
        (trail.evidence.is_built, trail.result.content) = (true, Some(record.content()));
        if !tests.is_empty() {
            let (built, assembly) = (&kept.open(spec, &record).await?, &provisioned.assembly);
            let failures = Some(&FailureKeeper::new(session, spec));
            Tester { runner, jobs: self.jobs, built, assembly, failures }.run(tests, trail).await?;
        }
        Ok(Some(record))
    }

    /// Also opens the log, which carries on from that of a reused build.
    async fn reuse(
        &self,
        spec: &CellSpec,
        kept: &KeptBuild,
        is_tested: bool,
        trail: &mut Trail,
    ) -> Result<Option<BuildRecord>> {
        let uses_files = is_tested || self.options.ships || self.options.out.is_some();
        let scrutiny = if uses_files { Scrutiny::Content } else { Scrutiny::Presence };
        let found = match self.options.compiles_everything {
            true => Err(anyhow!("--no-cache is given")),
            false => kept.find(&spec.build_key(), scrutiny).await,
        };
        let id = &spec.cell.id;
        let record =
            found.inspect_err(|why| tracing::debug!("{id}: no build is reused: {why:#}")).ok();
        trail.open_log(&self.session.runner, record.as_ref().map(|_| kept.log()).as_deref())?;
        if let Some(record) = &record {
            trail.adopt(record);
            trail.narrow_unused(&record.unused);
            trail.result.times.extend_from_slice(&record.times);
            (trail.result.cached, trail.result.content) = (true, Some(record.content()));
            trail.evidence.is_built = true;
        }
        Ok(record)
    }

    /// With `only_fetch`, that command runs and nothing is built.
    async fn build(
        &self,
        spec: &Arc<CellSpec>,
        Provisioned { parts, assembly }: &Provisioned,
        kept: &KeptBuild,
        only_fetch: Option<String>,
        trail: &mut Trail,
    ) -> Result<Option<BuildRecord>> {
        let (session, runner) = (self.session, &self.session.runner);
        let compilers = spec.cell.compilers();
        let job = trail.wait(runner.unless_cancelled(self.jobs.take_to_build(&compilers))).await?;
        let (interior, workspace, cores) = (&spec.interior, job.workspace(), job.cores);
        let container = Container { runner, interior, assembly, workspace, cores };
        let shared = Shared::open(session, spec, &job, !self.options.compiles_everything);
        let shared = runner.unless_cancelled(shared).await?;
        let failures = &FailureKeeper::new(session, spec);
        let builder = Builder { spec, parts, container, shared: &shared, kept, failures, trail };
        match only_fetch {
            Some(command) => builder.fetch_ahead(&command).await.map(|()| None),
            None => builder.build().await,
        }
    }
}
