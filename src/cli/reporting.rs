//! `report`, and the report at the end of a run.

use std::{io::Write, path::Path};

use anyhow::Result;
use itertools::Itertools;

use super::{
    args::{self, Common, Comparison, FailOn, Output},
    print,
};
use crate::{
    base::{exit::bad_input, files},
    history::History,
    model::results::Results,
    pipeline::deliver::Deliveries,
    project::STATE_FOLDER,
    report,
};

pub(crate) fn format(common: &Common, output: Option<&Path>) -> Result<report::Format> {
    if let Some(by_ending) =
        output.filter(|_| common.format.is_none()).and_then(report::Format::for_path)
    {
        return Ok(by_ending);
    }
    Ok(
        match common.format(&[
            Output::Text,
            Output::Json,
            Output::Markdown,
            Output::Html,
            Output::Junit,
            Output::Svg,
        ])? {
            Output::Json => report::Format::Json,
            Output::Markdown => report::Format::Markdown,
            Output::Html => report::Format::Html,
            Output::Junit => report::Format::Junit,
            Output::Svg => report::Format::Svg,
            Output::Text | Output::Github => report::Format::Text,
        },
    )
}

/// What `results` is compared with: the file that the user named, or else the runs before.
pub(crate) fn baseline_of(
    results: &Results,
    named: Option<Results>,
    history: &History,
) -> Result<Option<Results>> {
    named.map_or_else(|| history.baseline_for(results), |named| Ok(Some(named)))
}

/// Whoever watches a run sees the text, even where standard output is for a program.
pub(crate) fn print_after_run(
    results: &Results,
    baseline: Option<&Results>,
    format: report::Format,
    folder: &Path,
) -> Result<()> {
    if format != report::Format::Text {
        std::io::stderr()
            .write_all(
                report::render(results, baseline, report::Format::Text, Some(folder))?.as_bytes(),
            )
            .ok();
    }
    print(report::render(results, baseline, format, Some(folder))?)
}

pub(crate) fn report(common: &Common, args: &args::ReportArgs) -> Result<u8> {
    let format = format(common, args.output.as_deref())?;
    let folder = common.folder();
    let history = History::new(&folder.join(STATE_FOLDER));
    let mut baseline = args.comparison.named_baseline()?;
    let results = if args.merge.is_empty() {
        let results = history.latest()?.ok_or_else(|| {
            bad_input!("there are no results yet. Run `matrix build` or `matrix test` first")
        })?;
        baseline = baseline_of(&results, baseline, &history)?;
        results
    } else {
        report::merge(
            args.merge
                .iter()
                .map(|path| Ok((path.display().to_string(), Results::load(path)?)))
                .try_collect::<_, _, anyhow::Error>()?,
        )?
    };
    let text = report::render(&results, baseline.as_ref(), format, Some(&folder))?;
    match &args.output {
        // Renaming over a pipe or a device would replace it.
        Some(path) if path.exists() && !path.is_file() || path.is_symlink() => {
            fs_err::write(path, text)?
        }
        Some(path) => {
            files::write_whole(path, text)?;
            if folder.join(STATE_FOLDER).exists() {
                Deliveries::remember(&folder.join(STATE_FOLDER), [files::real_path(path)])?;
            }
        }
        None => print(text)?,
    }
    Ok(args.comparison.exit_code(&results, baseline.as_ref()))
}

impl Comparison {
    pub fn named_baseline(&self) -> Result<Option<Results>> {
        self.baseline.as_deref().map(Results::load).transpose()
    }

    pub fn exit_code(&self, results: &Results, baseline: Option<&Results>) -> u8 {
        match self.fail_on {
            FailOn::Regression if report::regressions(results, baseline).is_empty() => {
                results.exit_code_without_failures()
            }
            _ => results.exit_code(),
        }
    }
}
