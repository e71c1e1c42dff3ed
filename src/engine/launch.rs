//! One run of the script in a root, and how it ended.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use crate::{base::verbose, model::mount::Mount, parts::store::Ready};

/// A run that prints more than this is stopped.
pub(crate) const MOST_OUTPUT: u64 = 1 << 30;
const CLOCK_STEP: Duration = Duration::from_millis(250);

/// The file system that the mounts go on.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    /// Differs whenever the content does.
    pub id: String,
    pub folder: PathBuf,
    /// An image that holds it and more, to run in its place.
    pub image: Option<String>,
}

/// The script is at [`paths::SCRIPT`](crate::model::paths::SCRIPT).
#[derive(Clone)]
pub(crate) struct Launch<'a> {
    /// The workspace's. No two launches that run at once share it.
    pub name: &'a str,
    pub root: &'a Root,
    pub mounts: Vec<Mount>,
    pub network: bool,
    pub gpus: bool,
    /// It only builds, so an engine may cut it off from all else.
    pub is_hermetic: bool,
    /// A folder on this machine whose locked crates an engine without a network must supply.
    pub crates_of: Option<&'a Path>,
    /// A folder for the engine's own use.
    pub scratch: PathBuf,
}

/// Where a run's output goes, and what ends it early.
pub(crate) struct Watch<'a> {
    pub output: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    pub time_limit: Duration,
    pub cancel: &'a CancellationToken,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    Exited(i32),
    OutOfMemory,
    TimedOut,
    Flooded,
    Cancelled,
    /// The engine would not start a container with GPUs, in these words.
    GpusRefused(String),
    /// The engine itself ended badly, so the script's own code is not known.
    EngineFailed,
}

impl Root {
    pub(crate) fn of(os: &Ready) -> Self {
        Self { id: os.part.id.clone(), folder: os.root.clone(), image: None }
    }
}

impl Watch<'_> {
    /// Passes output on until it ends, which gives nothing, or must be ended.
    pub(super) async fn follow<B: AsRef<[u8]>>(
        &mut self,
        mut next: impl AsyncFnMut() -> Result<Option<B>>,
    ) -> Result<Option<Ending>> {
        // In small steps, so that the time for which `matrix` was suspended does not count.
        let limit = self.time_limit;
        let deadline = async {
            let mut spent = Duration::ZERO;
            while spent < limit {
                let (started, step) = (Instant::now(), CLOCK_STEP.min(limit - spent));
                tokio::time::sleep(step).await;
                spent += started.elapsed().min(step * 2);
            }
        };
        tokio::pin!(deadline);
        let mut printed = 0;
        while printed <= MOST_OUTPUT {
            let chunk = tokio::select! {
                biased;
                () = self.cancel.cancelled() => return Ok(Some(Ending::Cancelled)),
                () = &mut deadline => return Ok(Some(Ending::TimedOut)),
                chunk = next() => chunk?,
            };
            let Some(chunk) = chunk else { return Ok(None) };
            printed += chunk.as_ref().len() as u64;
            (self.output)(chunk.as_ref())?;
        }
        Ok(Some(Ending::Flooded))
    }
}

/// For engines that are a program on this machine.
pub(crate) async fn run_program(
    mut command: tokio::process::Command,
    watch: &mut Watch<'_>,
) -> Result<Ending> {
    verbose::command(command.as_std());
    let (writer, mut output) = tokio::net::unix::pipe::pipe()?;
    let writer = writer.into_blocking_fd()?;
    command
        .stdin(Stdio::piped())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .kill_on_drop(true);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run {}", command.as_std().get_program().display()))?;
    drop(command);
    // The script ends the cell when this closes, and waiting for the child would close it.
    let _lifeline = child.stdin.take();
    let group = child.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()));
    let next = async || {
        let mut chunk = Vec::with_capacity(64 << 10);
        Ok((output.read_buf(&mut chunk).await? > 0).then_some(chunk))
    };
    let ended = watch.follow(next).await;
    if let Some(group) = group.filter(|_| !matches!(ended, Ok(None))) {
        rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
    }
    let code = exit_code(child.wait().await?);
    Ok(ended?.unwrap_or(Ending::Exited(code)))
}

/// As a shell reports it.
pub(crate) fn exit_code(status: std::process::ExitStatus) -> i32 {
    use std::os::unix::process::ExitStatusExt;
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

/// Runs it on the user's own terminal.
pub(crate) async fn interact_with(mut command: tokio::process::Command) -> Result<i32> {
    verbose::command(command.as_std());
    Ok(exit_code(command.status().await?))
}
