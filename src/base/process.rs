//! Running a helper program for its output.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{secret, verbose};

/// The program's standard output. If it fails, the error holds the end of what it said.
pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>> {
    verbose::command(command);
    let program = command.get_program().to_string_lossy().into_owned();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        bail!("{program} failed: {}", last_lines(said));
    }
    Ok(output.stdout)
}

pub(crate) fn text(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(command)?).trim_end().to_owned())
}

/// On one line, for a message.
pub(crate) fn last_lines(said: &[u8]) -> String {
    let said = secret::redact(said);
    String::from_utf8_lossy(&said)
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .tail(4)
        .join(" ")
}

/// The first line that it prints for `--version`.
pub(crate) fn version_of(program: &str) -> Option<String> {
    text(Command::new(program).arg("--version")).ok()?.lines().next().map(str::to_owned)
}
