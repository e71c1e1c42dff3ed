//! Slurm's own commands.

use std::{collections::HashMap, path::Path, process::Command};

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::{base::process, config::SlurmSettings};

const DEFAULT_GRES: &str = "gpu:1";

pub struct Array<'a> {
    pub name: &'a str,
    pub size: usize,
    pub needs_gpu: bool,
    /// Each task starts once the task with its number in this array has succeeded.
    pub after: Option<&'a str>,
    /// The tasks start here, and write their output here.
    pub folder: &'a Path,
    pub command: String,
}

/// Gives the array's job id.
pub fn submit(array: &Array, settings: &SlurmSettings) -> Result<String> {
    let partition =
        settings.gpu_partition.as_ref().filter(|_| array.needs_gpu).or(settings.partition.as_ref());
    let gres = array.needs_gpu.then(|| settings.gres.as_deref().unwrap_or(DEFAULT_GRES));
    let options = [
        ("partition", partition.map(String::as_str)),
        ("account", settings.account.as_deref()),
        ("time", settings.time.as_deref()),
        ("cpus-per-task", settings.cpus.as_deref()),
        ("gres", gres),
        // Without this, the test of a build that failed would wait for ever.
        ("kill-on-invalid-dep", array.after.and(Some("yes"))),
    ];
    let mut sbatch = Command::new("sbatch");
    sbatch.current_dir(array.folder).args([
        "--parsable",
        "--export=ALL",
        "--output=%A_%a.out",
        "--job-name",
        array.name,
    ]);
    sbatch.args(options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", (*value)?))));
    sbatch
        .args(array.after.map(|job| format!("--dependency=aftercorr:{job}")))
        .args(&settings.options);
    let answer = process::text(
        sbatch.arg(format!("--array=0-{}", array.size - 1)).arg("--wrap").arg(&array.command),
    );
    let answer = answer.context("Slurm did not take the jobs. Check `slurm` in matrix.yaml")?;
    // On a federation the cluster's name follows the id.
    Ok(answer.lines().last().and_then(|line| line.split(';').next()).unwrap_or_default().to_owned())
}

/// Without the user's defaults for it, such as SQUEUE_PARTITION, which would hide some of our jobs.
fn unfiltered(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os()
        .filter(|(name, _)| name.to_string_lossy().starts_with(&program.to_uppercase()))
    {
        command.env_remove(name);
    }
    command
}

/// By `JOB_TASK`. Slurm forgets a job a few minutes after it ends, and `sacct` may not be there.
pub fn states(name: &str) -> Result<HashMap<String, String>> {
    let listing = process::text(unfiltered("squeue").args([
        "--noheader",
        "--array",
        "--all",
        "--states=all",
        "--format=%i %T",
        "--name",
        name,
    ]))?;
    Ok(listing
        .lines()
        .filter_map(|line| line.split_whitespace().map(str::to_owned).collect_tuple())
        .collect())
}

pub fn has_ended(state: &str) -> bool {
    ["COMPLETED", "FAILED"].contains(&state) || was_ended(state)
}

/// By Slurm or by a person, and not by the task itself.
pub fn was_ended(state: &str) -> bool {
    [
        "CANCELLED",
        "TIMEOUT",
        "NODE_FAIL",
        "OUT_OF_MEMORY",
        "PREEMPTED",
        "BOOT_FAIL",
        "DEADLINE",
        "REVOKED",
    ]
    .contains(&state)
}

pub fn cancel(name: &str) -> Result<()> {
    process::output(unfiltered("scancel").args(["--name", name])).map(drop)
}
