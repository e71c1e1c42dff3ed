//! One task of the cell's script, as a derivation that is never reused.
//!
//! The workspace is let into the sandbox, and not copied into the store. The store would reset the
//! times that `make` goes by, and would keep the values of `pass_env`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, Mode};
use serde_json::json;
use tokio::{net::unix::pipe, process::Command};

use super::{
    language::{self, literal},
    store::NixStore,
};
use crate::{
    base::text,
    engine::launch::{Ending, Launch, Watch, run_program},
    model::{mount::Mount, paths},
};

/// Where the sandbox has what is let into it.
const OUTSIDE: &str = "/outside";
const LIFELINE: &str = "lifeline";
/// Nix prints the result's path, which does not belong in the log.
const BUILD: &str = r#"exec nix-build "$@" >result-path"#;

/// `library` is library.nix with its tools.
pub(crate) async fn run(
    store: &NixStore,
    library: &str,
    launch: &Launch<'_>,
    watch: &mut Watch<'_>,
) -> Result<Ending> {
    let scratch = &launch.scratch;
    let mut openings = Openings::new()?;
    let mut mounts: Vec<&Mount> = launch.mounts.iter().collect();
    mounts.sort_by_key(|mount| mount.target.components().count());
    let mut described = Vec::new();
    for Mount { source, target, writable } in mounts {
        let input = store.as_nix_sees(source);
        let in_store = input.is_some();
        let source = input.map_or_else(|| openings.add(source), Ok)?;
        described.push(
            json!({"source": source, "target": target, "writable": writable, "in_store": in_store}),
        );
    }

    // Nix gives a builder no standard input, and the script ends the cell when that closes.
    let fifo = scratch.join(LIFELINE);
    rustix::fs::mkfifoat(CWD, &fifo, Mode::RUSR | Mode::WUSR)?;
    let lifeline = pipe::OpenOptions::new().read_write(true).open_sender(&fifo)?;
    let task = json!({
        "name": format!("matrix-task-{}", text::digest(&(launch.name, fastrand::u64(..)))),
        "os": store.as_nix_sees(&launch.root.folder).context("Nix did not build this OS")?,
        "mounts": described,
        "lifeline": openings.add(&fifo)?,
        "script": paths::SCRIPT,
        "user": rustix::process::getuid().as_raw(),
        "group": rustix::process::getgid().as_raw(),
    });
    let expression = format!("({}) {library} {}", language::file("task.nix"), literal(&task));
    fs_err::write(scratch.join("default.nix"), expression)?;
    let derivation = store.ask("nix-instantiate", scratch, &["--no-gc-warning"]).await?;

    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", BUILD, "sh", "--no-out-link", &derivation]);
    let mut command = store.aim(shell, scratch);
    command.args(["--option", "sandbox-paths", &openings.entries.join(" ")]);
    let ending = run_program(command, watch).await;
    drop(lifeline);
    wait_for_the_cell(&fifo).await;

    let result = fs_err::read_to_string(scratch.join("result-path")).unwrap_or_default();
    let code = fs_err::read_to_string(store.on_this_machine(Path::new(result.trim())));
    let mut garbage = vec!["--delete", &derivation];
    garbage.extend(result.lines());
    // What stays is a few kilobytes, which `clean` removes.
    store.ask("nix-store", scratch, &garbage).await.ok();
    match ending? {
        Ending::Exited(0) => Ok(Ending::Exited(code?.trim().parse()?)),
        Ending::Exited(_) => Ok(Ending::EngineFailed),
        ending => Ok(ending),
    }
}

/// A builder outlives a Nix that is killed, until it sees its lifeline close.
async fn wait_for_the_cell(fifo: &Path) {
    for _ in 0..250 {
        // This fails once nothing is reading.
        if pipe::OpenOptions::new().open_sender(fifo).is_err() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// The entries of `sandbox-paths`. That setting cannot hold a space, so they go through links.
struct Openings {
    links: tempfile::TempDir,
    entries: Vec<String>,
}

impl Openings {
    fn new() -> Result<Self> {
        Ok(Self {
            links: tempfile::Builder::new().prefix("matrix-").tempdir()?,
            entries: Vec::new(),
        })
    }

    /// Gives the path in the sandbox.
    fn add(&mut self, path: &Path) -> Result<PathBuf> {
        let number = self.entries.len().to_string();
        let (link, inside) = (self.links.path().join(&number), Path::new(OUTSIDE).join(&number));
        // Nix would copy a link that is the last thing in the path.
        let (folder, last) = match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if !path.is_dir() => (folder, name),
            _ => (path, ".".as_ref()),
        };
        fs_err::os::unix::fs::symlink(folder, &link)?;
        let entry = format!("{}={}", inside.display(), link.join(last).display());
        ensure!(
            !entry.contains(char::is_whitespace),
            "Nix cannot mount {}, as the file's name or TMPDIR has a space in it. Mount its \
             folder, or change TMPDIR",
            path.display()
        );
        self.entries.push(entry);
        Ok(inside)
    }
}
