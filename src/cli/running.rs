//! `build`, `test` and `shell`.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{
    args::{self, Common},
    check_runnable, reporting,
};
use crate::{
    base::{
        exit::{self, bad_input},
        files, machine, progress, text,
    },
    cell::workspace::Workspace,
    dispatch::slurm::{self, Submission},
    engine::Choice,
    history::History,
    model::results::{CellResult, Results, Status},
    parts::store::clean,
    plan::{Cell, Selection},
    sweep::{self, Options, container::Container, session::Session},
};

pub async fn build(common: &Common, args: args::BuildArgs) -> Result<u8> {
    run(common, args.run, Options::default()).await
}

pub async fn test(common: &Common, args: args::TestArgs) -> Result<u8> {
    run(
        common,
        args.run,
        Options { tests: true, allow_untested: args.allow_untested, ..Options::default() },
    )
    .await
}

/// The first Ctrl-C or SIGTERM stops the containers and writes the report. A second ends at once.
pub fn cancel_on_signal(cancel: CancellationToken) -> Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            if cancel.is_cancelled() {
                std::process::exit(exit::INCOMPLETE.into());
            }
            progress::say("stopping");
            cancel.cancel();
        }
    });
    Ok(())
}

/// Records the cells of `whole` that `results` lacks, where this run is one shard.
pub fn leave_to_other_shards(
    results: &mut Results,
    selection: &Selection,
    whole: impl Iterator<Item = CellResult>,
) {
    if let Some(shard) = selection.shard {
        let ours: HashSet<_> = results.cells.iter().map(|cell| &cell.id).collect();
        results.other_shards.extend(whole.filter(|cell| !ours.contains(&cell.id)));
        results.shard = Some(shard.to_string());
    }
}

/// This shard's share of `whole`, and its results before anything has run.
pub async fn begin(
    session: &Session,
    selection: &Selection,
    whole: &[Cell],
    options: &Options,
) -> Result<(Vec<Cell>, Results)> {
    let cells = selection.share_of(whole.to_vec());
    let mut results = sweep::blank_results(session, &cells, options).await?;
    leave_to_other_shards(
        &mut results,
        selection,
        whole.iter().map(|cell| sweep::planned(cell, options)),
    );
    Ok((cells, results))
}

async fn run(common: &Common, args: args::Run, options: Options) -> Result<u8> {
    let format = reporting::format(common, None)?;
    let baseline = args.comparison.named_baseline()?;
    let limit = clean::limit()?;
    let matrix = common.matrix()?;
    let mut whole = args.selection.whole(&matrix)?;
    check_runnable(&whole, args.try_unsupported)?;
    let history = History::new(&matrix.folder.join(crate::project::STATE_FOLDER));
    if args.failed {
        let last = history
            .latest()?
            .ok_or_else(|| bad_input!("there is no earlier run for --failed to go by"))?;
        let failed: HashSet<_> = last
            .cells
            .iter()
            .filter(|cell| matches!(cell.status, Status::Failed | Status::Error))
            .map(|cell| &cell.id)
            .collect();
        whole.retain(|cell| failed.contains(&cell.id));
        if whole.is_empty() {
            return Err(bad_input!("there is nothing to run: no cell failed last time"));
        }
    }
    let options = Options {
        try_unsupported: args.try_unsupported || args.failed,
        jobs: common.jobs.map(usize::from),
        out: args.out.as_deref().map(files::real_path),
        invocation: common.invocation(),
        ..options
    };

    let engine = match common.engine {
        // What answers on a login node says nothing of the compute nodes.
        Choice::Auto if args.slurm => Choice::Apptainer,
        Choice::Auto if args.image => Choice::Docker,
        chosen => chosen,
    };
    if args.slurm {
        slurm::check_available()?;
    }
    let mut session = Session::open(matrix, engine, common.policy).await?;
    session.allow_images(args.image)?;
    session
        .outputs
        .extend(options.out.iter().cartesian_product(&whole).map(|(out, cell)| out.join(&cell.id)));
    cancel_on_signal(session.cancel.clone())?;

    let (cells, results) = begin(&session, &args.selection, &whole, &options).await?;
    let here = Options { only_fetches: args.slurm, ..options.clone() };
    let mut outcome = sweep::run(&session, &cells, results, &here, Some(&history)).await?;
    if args.slurm && !session.cancel.is_cancelled() {
        let submission = Submission::submit(&session, outcome.results, &options)?;
        if args.detach {
            return Ok(0);
        }
        outcome.results = submission.collect(&history, &session.cancel).await?;
    }
    let baseline = reporting::baseline_of(&outcome.results, baseline, &history)?;
    reporting::print_after_run(
        &outcome.results,
        baseline.as_ref(),
        format,
        &session.matrix.folder,
    )?;
    if let Some(limit) = limit {
        // This run's own parts can go too, once it lets go of them.
        drop(session);
        crate::parts::store::Store::open()?.shrink_to(limit)?;
    }
    Ok(match args.comparison.exit_code(&outcome.results, baseline.as_ref()) {
        exit::INCOMPLETE if outcome.has_bad_input => exit::BAD_INPUT,
        code => code,
    })
}

pub async fn shell(common: &Common, args: args::Shell) -> Result<u8> {
    let matrix = common.matrix()?;
    let mut cells =
        Selection { selectors: vec![args.cell.clone()], ..Selection::default() }.cells(&matrix)?;
    if cells.iter().any(|cell| cell.is_supported()) {
        cells.retain(|cell| cell.is_supported());
    }
    let [cell] = cells.as_slice() else {
        let some = cells.iter().take(8).map(|cell| &cell.id).join(", ");
        return Err(bad_input!(
            "`{}` picks {} cells, and a shell needs one. Add words to tell them apart: {some}",
            args.cell,
            cells.len()
        ));
    };
    let mut session = Session::open(matrix, common.engine, common.policy).await?;
    session.allow_images(args.image)?;
    let locked = session.lock(cell).await?;
    let parts = session.provision(&locked).await?;
    let mut workspace = Workspace::create(&session.provider.store.work)?;
    let mut container = Container {
        session: &session,
        cell: &locked,
        parts: &parts,
        workspace: &mut workspace,
        jobs: machine::cores(),
    };
    container.reset().await?;
    let command = match args.command.as_slice() {
        [] => format!("PS1={} exec bash --norc", text::quoted(&format!("{}:\\w\\$ ", cell.id))),
        // One word with spaces in it can only be meant for a shell.
        [line] if line.contains(' ') => format!("exec bash -c {}", text::quoted(line)),
        words => format!("exec {}", words.iter().map(|word| text::quoted(word)).join(" ")),
    };
    // Ctrl-C is for the program in the cell, and the workspace must still be removed after it.
    let _interrupts = signal(SignalKind::interrupt())?;
    Ok(container.interact(&command, args.gpus).await? as u8)
}
