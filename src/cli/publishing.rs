//! `publish`.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;
use itertools::Itertools;
use serde_json::json;

use super::{
    args::Common,
    shipping::{Builds, Shipping},
};
use crate::{
    base::progress,
    export::publish::{Destination, Flavor, Folder, Published, Publisher, verdicts},
    history::History,
    model::results::{self, Results, Stage},
    pipeline::judge::{self, Evidence, Expectations, Mishap},
};

#[derive(Debug, clap::Args)]
pub struct PublishArgs {
    #[command(flatten)]
    shipping: Shipping,
    /// Where to write <id>.sif, the checksums and the module files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What the images hold
    #[arg(long, default_value = "runtime", ignore_case = true)]
    flavor: Flavor,
    /// Also push each: oras://HOST/REPOSITORY for the SIF, docker://HOST/REPOSITORY for an OCI
    /// image
    #[arg(long, value_name = "ADDRESS")]
    to: Option<String>,
    /// A results file from GPU tests of these builds on another machine; can be repeated
    #[arg(long, value_name = "FILE")]
    results: Vec<PathBuf>,
}

pub(crate) async fn publish(common: &Common, args: PublishArgs) -> Result<u8> {
    let matrix = common.matrix()?;
    let whole = args.shipping.selection.whole(&matrix)?;
    let to = args
        .to
        .as_deref()
        .map(|address| Destination::parse(address, whole.len() == 1))
        .transpose()?;
    let folder = Folder::new(&args.out)?;
    let mut runs: Vec<_> = args.results.iter().map(|path| Results::load(path)).try_collect()?;
    let (outputs, notice) = (folder.outputs(&whole), folder.notice());
    let mut builds = Builds::run(common, &args.shipping, matrix, &whole, outputs).await?;
    runs.extend(History::new(&builds.session.runner.records).all()?);
    runs.sort_by_key(|run| run.started);

    let (mut images, mut outcomes) = (Vec::new(), Vec::new());
    let good = builds.good_cells("publish")?;
    if !good.is_empty() {
        let publisher = Publisher::new(
            &builds.session,
            folder,
            args.flavor,
            to,
            args.shipping.allow_env_values,
        );
        let mut publisher = builds.session.runner.unless_cancelled(publisher).await?;
        for (cell, result) in good {
            let earlier_tests = verdicts::earlier_tests(result, &runs);
            let tested_on = earlier_tests.iter().map(|test| test.model.clone()).collect_vec();
            let mut evidence = Evidence { is_built: true, earlier_tests, ..Evidence::default() };
            if results::works(judge::judge(&evidence, &Expectations::default()).status) {
                let publish = publisher.publish(cell, result, &builds.results.source, &tested_on);
                match builds
                    .session
                    .runner
                    .unless_cancelled(publish)
                    .await
                    .map_err(anyhow::Error::downcast)
                {
                    Ok(image) => images.push(image),
                    Err(Ok(flaw)) => evidence.flaw = Some(flaw),
                    Err(Err(error)) => evidence.mishap = Some(Mishap::of(&error, Stage::Provision)),
                }
                evidence.was_interrupted = builds.session.runner.cancel.is_cancelled();
            }
            outcomes.push((cell.id.clone(), evidence));
        }
    }
    for (id, evidence) in outcomes {
        builds.conclude(&id, &evidence, "publish");
    }
    if args.flavor == Flavor::Devel && !images.is_empty() {
        progress::say(format!(
            "note: NVIDIA's licence does not let you pass on a devel image outside your \
             organisation. See {}",
            notice.display()
        ));
    }
    common.print(json!({"images": images, "cells": builds.results.cells}), || {
        match images.is_empty() {
            true => "no image was published\n".to_owned(),
            false => images.iter().map(describe).join(""),
        }
    })?;
    Ok(match builds.results.exit_code() {
        0 if images.is_empty() => crate::base::exit::BAD_INPUT,
        code => code,
    })
}

fn describe(image: &Published) -> String {
    let pushed = image.pushed.iter().map(|pushed| {
        format!("  pushed to {} ({} sent)\n", pushed.address, HumanBytes(pushed.bytes_sent as u64))
    });
    format!("{}: {}\n{}", image.sif.display(), HumanBytes(image.bytes), pushed.format(""))
}
