//! Workflow files for GitHub Actions and GitLab CI.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{Proposal, environment, locate};
use crate::base::{exit::bad_input, templates, text::printable};

const GITHUB_WORKFLOWS: [&str; 3] = ["pr", "nightly", "gpu"];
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
pub(crate) fn propose(service: Service, folder: &Path, file: &Path) -> Result<Proposal> {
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
    let context = json!({"file": name, "lock": inside.with_extension("lock").to_string_lossy()});

    // GitHub has its own use for double braces.
    let mut environment = environment();
    let syntax = environment.syntax().to_builder().variable_delimiters("<{", "}>").build();
    environment.set_syntax(syntax?);
    let render =
        |name: &str| templates::render(&environment, &format!("init/ci/{name}.yml.j2"), &context);

    let mut proposal = Proposal::default();
    match service {
        Service::Github => {
            for name in GITHUB_WORKFLOWS {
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
    proposal
        .notes
        .push("to test on a GPU runner, set the CI variable MATRIX_GPU_RUNNER to its label".into());
    Ok(proposal)
}
