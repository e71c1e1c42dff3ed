//! Workflow files for GitHub Actions and GitLab CI.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{Proposal, environment, locate, origin::InstallSource};
use crate::{
    base::{exit::bad_input, templates, text::printable},
    config::Matrix,
    plan, project,
};

const CELLS_IN_A_SHARD: usize = 6;
const MOST_SHARDS: usize = 8;
/// Of GitHub's 10 GB for a repository. The rest is for pull requests and the baselines.
const NIGHTLY_CACHE_MB: usize = 6000;
const MINUTES_TO_SET_UP: usize = 30;
const MINUTES_FOR_A_CELL: usize = 20;
/// GitHub ends a hosted job then, with no logs uploaded.
const MOST_MINUTES: usize = 360;
const GITLAB_FILE: &str = ".gitlab-ci.yml";
const GITLAB_INCLUDED: &str = ".gitlab/matrix.yml";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Service {
    /// GitHub Actions
    Github,
    /// GitLab CI
    Gitlab,
}

/// The workflows for the matrix file `file`, at the top of the repository that `folder` is in.
/// `drafted` is its text, if it is yet to be written.
pub(crate) fn propose(
    service: Service,
    folder: &Path,
    file: &Path,
    drafted: Option<&str>,
    origin: &InstallSource,
) -> Result<Proposal> {
    let top = locate::repository(folder).unwrap_or(folder);
    let inside = file.strip_prefix(top).map_err(|_| {
        bad_input!("{} is outside {}, so CI would not see it", file.display(), top.display())
    })?;
    let name = inside.to_string_lossy();
    if name.contains('$') {
        return Err(bad_input!(
            "CI would expand the `$` in {}. Use another path",
            printable(&name)
        ));
    }
    let matrix = match drafted {
        // Its own folder may not be there yet.
        Some(text) => Matrix::parse(text, &folder.join(project::DEFAULT_FILE))?,
        None => Matrix::load(file)?,
    };
    let mut cells = plan::cells(&matrix);
    cells.retain(plan::Cell::is_supported);
    let has_tests =
        cells.iter().any(|cell| cell.settings().tests().iter().any(|test| test.uses_gpus()));
    let shards = cells.len().div_ceil(CELLS_IN_A_SHARD).clamp(1, MOST_SHARDS);
    let minutes = |cells: usize| (MINUTES_TO_SET_UP + cells * MINUTES_FOR_A_CELL).min(MOST_MINUTES);
    let lock = inside.with_extension("lock");
    let context = json!({
        "file": name,
        "lock": lock.to_string_lossy(),
        "logs": project::records_folder(inside).join("logs").to_string_lossy(),
        "origin": origin,
        "version": env!("CARGO_PKG_VERSION"),
        "has_tests": has_tests,
        "stage": gitlab_stage(top),
        "shards": shards,
        "shard_cache": format!("{}MB", NIGHTLY_CACHE_MB / shards),
        "minutes": {
            "short": MINUTES_TO_SET_UP,
            "shard": minutes(cells.len().div_ceil(shards)),
            "all": minutes(cells.len()),
        },
    });

    // GitHub has its own use for double braces.
    let mut environment = environment();
    let syntax = environment.syntax().to_builder().variable_delimiters("<{", "}>").build();
    environment.set_syntax(syntax?);
    let render =
        |name: &str| templates::render(&environment, &format!("init/ci/{name}.yml.j2"), &context);

    let mut proposal = Proposal::default();
    match service {
        Service::Github => {
            for name in ["pr", "nightly"].into_iter().chain(has_tests.then_some("gpu")) {
                let path = top.join(format!(".github/workflows/matrix-{name}.yml"));
                proposal.files.push((path, render(&format!("github-{name}"))?));
            }
        }
        Service::Gitlab => {
            let text = render("gitlab")?;
            let has_a_pipeline = fs_err::read_to_string(top.join(GITLAB_FILE))
                .is_ok_and(|own| own.lines().next() != text.lines().next());
            if has_a_pipeline {
                proposal.notes.push(format!("add `include: {GITLAB_INCLUDED}` to {GITLAB_FILE}"));
            }
            proposal
                .files
                .push((top.join(if has_a_pipeline { GITLAB_INCLUDED } else { GITLAB_FILE }), text));
            proposal.notes.push(
                "the nightly jobs need a pipeline schedule, which is made in GitLab's Build menu"
                    .into(),
            );
        }
    }
    proposal.notes.extend(origin.gap().map(str::to_owned));
    proposal.notes.push(format!(
        "pull requests build with --locked, so run `matrix lock` and commit {}",
        printable(&lock.to_string_lossy())
    ));
    proposal.notes.push(
        match has_tests {
            true => "to test on a GPU runner, set the CI variable MATRIX_GPU_RUNNER to its label",
            false => "there is no GPU job, as the matrix has no GPU test",
        }
        .into(),
    );
    Ok(proposal)
}

/// A job in a stage that the pipeline does not declare would make the whole pipeline invalid.
fn gitlab_stage(top: &Path) -> String {
    #[derive(serde::Deserialize)]
    struct GitlabFile {
        stages: Vec<String>,
    }
    let text = fs_err::read_to_string(top.join(GITLAB_FILE)).unwrap_or_default();
    let stages = serde_saphyr::from_str::<GitlabFile>(&text).map_or_default(|it| it.stages);
    let lacks_test = !stages.iter().any(|stage| stage == "test");
    stages.into_iter().rfind(|stage| lacks_test && !stage.starts_with('.')).unwrap_or("test".into())
}
