//! The tutorial and the guides, followed as they are written, from an empty folder.

use std::path::Path;

use itertools::Itertools;

use crate::{
    cluster::Cluster,
    support::{Project, conda_tool, repository, run, shared_folder},
};

/// A block of commands, and the output that the page shows for it.
struct Step<'a> {
    commands: &'a str,
    shown: Option<&'a str>,
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::<Step>::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push(Step { commands, shown: None }),
            (_, shown) => steps.last_mut().unwrap().shown = Some(shown),
        }
    }
    steps
}

fn follow(name: &str, project: &Project) {
    const NEXT: &str = "[next step]";
    let page = std::fs::read_to_string(repository().join("docs").join(name)).unwrap();
    let steps = steps(&page);
    // With no GPU, tests end with 3.
    let start = "exec 2>&1; trap '[ $? = 3 ] || echo \"[failed] $BASH_COMMAND\"' ERR\n";
    let script = steps.iter().map(|step| step.commands).join(&format!("echo '{NEXT}'\n"));
    let own = Path::new(env!("CARGO_BIN_EXE_matrix")).parent().unwrap();
    let python = conda_tool("python", "3.12").join("bin");
    let path = format!("{}:{}:{}", own.display(), python.display(), std::env::var("PATH").unwrap());
    let mut bash = project.program("bash");
    let printed = run(bash.env("PATH", path).args(["-c", &format!("{start}{script}")])).stdout;
    assert_eq!(printed.split(NEXT).count(), steps.len(), "{printed}");
    for (Step { commands, shown }, printed) in steps.iter().zip(printed.split(NEXT)) {
        let pieces = shown.iter().flat_map(|shown| shown.split(['\n', '…']));
        let missing = pieces.filter(|piece| !printed.contains(piece.trim_end())).collect_vec();
        assert!(missing.is_empty(), "{commands}does not print {missing:#?}:\n{printed}");
        assert!(shown.is_some() || !printed.contains("[failed]"), "{commands}fails:\n{printed}");
    }
}

#[test]
fn the_tutorial() {
    follow("tutorial.md", &Project::empty());
}

#[test]
fn debugging_a_cell() {
    follow("guides/debugging.md", &Project::empty());
}

#[test]
fn shipping_wheels() {
    follow("guides/wheels.md", &Project::empty());
}

#[test]
fn nightly_ci() {
    let project = Project::empty();
    project.write("../gitconfig", "[user]\nname = test\nemail = test@mail.example");
    let settings = project.path("../gitconfig");
    follow("guides/nightly-ci.md", &project.with("GIT_CONFIG_GLOBAL", settings.display()));
}

#[test]
fn on_a_cluster() {
    let (cluster, project) = (Cluster::start(), Project::empty());
    let scratch = project.outer.path().to_owned();
    std::os::unix::fs::symlink(shared_folder().join("store"), scratch.join("matrix")).unwrap();
    let project = (project.with("SCRATCH", scratch.display()))
        .with("SLURM_CONF", &cluster.config)
        .with("BASH_ENV", "/usr/share/lmod/lmod/init/bash");
    follow("guides/cluster.md", &project);
    assert!(project.path("images/cuda12.4-gcc13-debian12.sif").exists());
}
