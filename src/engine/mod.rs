//! An engine supplies a root that holds the parts, and a way to run the cell's script there.

pub mod apptainer;
pub mod docker;
pub mod nix;
mod terminal;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use self::{apptainer::Apptainer, docker::Docker, nix::Nix};
use crate::{
    base::{exit::bad_input, machine, process, progress, templates},
    cell::{log::Log, script::Task},
    model::facts::{self, MANAGERS},
    parts::{part::Part, provider::Provider, store::Ready},
    sweep::session::LockedCell,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Choice {
    /// A local Docker or Podman if one answers, else Apptainer
    #[default]
    Auto,
    /// Docker or Podman
    #[value(alias = "podman")]
    Docker,
    /// The machine's own, or else one fetched from conda-forge
    Apptainer,
    /// Builds in Nix's sandbox
    Nix,
    /// No container: only for `test --bundle`
    Host,
}

pub enum Engine {
    Docker(Docker),
    Apptainer(Apptainer),
    Nix(Nix),
}

#[derive(Clone, Debug)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

/// One run of the script in one cell.
pub struct Launch<'a> {
    /// The workspace's. No two containers that run at once share it.
    pub name: &'a str,
    pub task: Task,
    /// Nothing for a bundle, which brings its own root.
    pub cell: Option<&'a LockedCell>,
    pub os: &'a Ready,
    pub mounts: Vec<Mount>,
    pub network: bool,
    pub gpus: bool,
    /// A folder for the engine's own use.
    pub scratch: PathBuf,
}

/// Where a run's output goes, and what ends it early.
pub struct Watch<'a> {
    pub log: &'a mut Log,
    pub time_limit: Duration,
    pub cancel: &'a CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(i32),
    OutOfMemory,
    TimedOut,
    Flooded,
    Cancelled,
}

/// The engine would not start a container with GPUs.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct GpusRefused(pub String);

impl Mount {
    pub fn read_only(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), target: target.into(), writable: false }
    }

    pub fn writable(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { writable: true, ..Self::read_only(source, target) }
    }
}

impl Engine {
    pub async fn connect(choice: Choice, provider: &Arc<Provider>) -> Result<Self> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            bail!(
                "cells are x86-64 Linux containers, and this machine is {} {}. Run `matrix` on one, or in a virtual machine; `plan`, `inspect`, `explain` and `report` work here",
                std::env::consts::ARCH,
                std::env::consts::OS
            );
        }
        let apptainer = || Self::Apptainer(Apptainer::new(provider.clone()));
        match choice {
            Choice::Auto => Ok(match Docker::find_local(provider).await {
                Some(docker) => Self::Docker(docker),
                None if apptainer::can_run() => apptainer(),
                // Inside a CI job's container, a remote daemon is often all there is.
                None => Docker::connect(provider).await.map_or_else(|_| apptainer(), Self::Docker),
            }),
            Choice::Docker => Docker::connect(provider).await.map(Self::Docker),
            Choice::Apptainer => Ok(apptainer()),
            Choice::Nix => Nix::connect(provider).await.map(Self::Nix),
            Choice::Host => Err(bad_input!(
                "--engine host has no toolchain, so it only runs `test --bundle`. Use --engine docker or --engine apptainer"
            )),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Docker(docker) if docker.is_podman => "podman",
            Self::Docker(_) => "docker",
            Self::Apptainer(_) => "apptainer",
            Self::Nix(_) => "nix",
        }
    }

    /// The user and group that the script runs as, as the cell sees them.
    pub fn user(&self) -> (u32, u32) {
        match self {
            // There, root is the calling user.
            Self::Docker(docker) if docker.is_rootless => (0, 0),
            _ => (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw()),
        }
    }

    /// Refuses, before anything starts, the cells that this engine cannot build.
    pub fn check(
        &self,
        matrix: &crate::config::Matrix,
        cells: &[&crate::plan::Cell],
    ) -> Result<()> {
        match self {
            Self::Nix(nix) => nix.check(matrix, cells),
            _ => Ok(()),
        }
    }

    /// Whatever the engine needs before it can start containers at all.
    pub async fn warm_up(&self) -> Result<()> {
        match self {
            Self::Docker(_) | Self::Nix(_) => Ok(()),
            Self::Apptainer(apptainer) => apptainer.program().await.map(drop),
        }
    }

    /// Whatever it needs before it can start containers on this root.
    pub async fn prepare(&self, os: &Ready) -> Result<()> {
        match self {
            Self::Docker(docker) => docker.image(os).await.map(drop),
            Self::Apptainer(_) | Self::Nix(_) => Ok(()),
        }
    }

    pub async fn run(&self, launch: &Launch<'_>, mut watch: Watch<'_>) -> Result<Ending> {
        let ending = match self {
            Self::Docker(docker) => docker.run(launch, self.user(), &mut watch).await,
            Self::Apptainer(apptainer) => {
                run_program(apptainer.command(launch).await?, &mut watch).await
            }
            Self::Nix(nix) => nix.run(launch, &mut watch).await,
        };
        watch.log.finish()?;
        ending
    }

    /// Runs the script on the user's own terminal, and gives its exit code.
    pub async fn interact(&self, launch: &Launch<'_>) -> Result<i32> {
        match self {
            Self::Docker(docker) => docker.interact(launch, self.user()).await,
            Self::Apptainer(apptainer) => {
                Ok(exit_code(apptainer.command(launch).await?.status().await?))
            }
            Self::Nix(nix) => nix.interact(launch).await,
        }
    }

    /// Gives an image's root its libc headers, with its own package manager, and lays it out.
    pub async fn install_os(&self, part: &Part, root: &Path) -> Result<()> {
        let _shown =
            progress::activity(format!("adding the libc headers to {}", part.request.title()));
        let script =
            format!("({}) </dev/null || exit\ncd /\n{}", os_packages_script(part)?, part.layout());
        let installed = match self {
            Self::Docker(docker) => docker.run_as_root(&part.id, root, &script).await,
            Self::Apptainer(apptainer) => apptainer.run_as_root(root, &script).await,
            Self::Nix(_) => bail!("Nix cannot run an image's package manager"),
        };
        installed.context("cannot add the libc headers. If the OS's repositories are out of reach, name an `image` that has the headers, make, git and awk")
    }
}

pub fn os_packages_script(part: &Part) -> Result<String> {
    let system = part.request.version.as_deref().and_then(facts::system);
    // A user's own image has its own repositories.
    let repair =
        system.and_then(|system| system.repair.as_ref()).filter(|_| part.request.image.is_none());
    templates::render(
        &templates::environment(None),
        "os-packages.sh.j2",
        serde_json::json!({"managers": *MANAGERS, "repair": repair}),
    )
}

impl Watch<'_> {
    /// Copies output to the log until it ends, which gives nothing, or must be ended.
    async fn follow<B: AsRef<[u8]>>(
        &mut self,
        mut next: impl AsyncFnMut() -> Result<Option<B>>,
    ) -> Result<Option<Ending>> {
        let deadline = tokio::time::sleep(self.time_limit);
        tokio::pin!(deadline);
        while !self.log.is_flooded() {
            tokio::select! {
                biased;
                () = self.cancel.cancelled() => return Ok(Some(Ending::Cancelled)),
                () = &mut deadline => return Ok(Some(Ending::TimedOut)),
                chunk = next() => match chunk? {
                    Some(chunk) => self.log.write(chunk.as_ref())?,
                    None => return Ok(None),
                },
            }
        }
        Ok(Some(Ending::Flooded))
    }
}

/// For engines that are a program on this machine.
pub async fn run_program(
    mut command: tokio::process::Command,
    watch: &mut Watch<'_>,
) -> Result<Ending> {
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
fn exit_code(status: std::process::ExitStatus) -> i32 {
    use std::os::unix::process::ExitStatusExt;
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

/// Where a package manager in an image finds this machine's CA bundle.
const INSTALL_CA_BUNDLE: &str = "/.matrix-ca.crt";

/// The variables for a package manager: the proxies, and the CA bundle, which this puts in `root`.
fn install_variables(root: &Path) -> Result<Vec<(String, String)>> {
    let mut variables = crate::cell::environment::proxies();
    if let Some(bundle) = machine::ca_bundle() {
        let copy = root.join(INSTALL_CA_BUNDLE.trim_start_matches('/'));
        crate::base::files::remove(&copy)?;
        crate::base::files::copy(bundle, &copy)?;
        variables.extend(
            ["SSL_CERT_FILE", "CURL_CA_BUNDLE"]
                .map(|name| (name.to_owned(), INSTALL_CA_BUNDLE.to_owned())),
        );
    }
    Ok(variables.into_iter().collect())
}

fn failed_with(said: &[u8]) -> anyhow::Error {
    anyhow::anyhow!("{}", process::last_lines(said))
}
