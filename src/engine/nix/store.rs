//! A Nix store inside `matrix`'s own, which needs no root and no daemon.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt};
use indicatif::HumanBytes;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{process::Command, sync::Semaphore};

use super::language::{self, literal};
use crate::{
    base::{file_lock::FileLock, files, machine, process, progress, text, verbose},
    model::pins::{Archive, Source},
    parts::provider::Provider,
};

/// These overrule the machine's nix.conf, which is about the machine's own store.
const SETTINGS: [(&str, &str); 14] = [
    ("sandbox", "true"),
    ("sandbox-fallback", "false"),
    ("sandbox-paths", ""),
    ("build-users-group", ""),
    ("substituters", ""),
    ("builders", ""),
    ("post-build-hook", ""),
    ("max-jobs", "1"),
    ("max-silent-time", "0"),
    ("timeout", "0"),
    ("min-free", "0"),
    ("gc-reserved-space", "0"),
    ("keep-build-log", "false"),
    ("restrict-eval", "false"),
];
const DOWNLOADS_AT_ONCE: usize = 8;

pub(crate) struct NixStore {
    /// Holds nix/store.
    folder: PathBuf,
    builds: Semaphore,
    _in_use: FileLock,
}

/// Something to build from archives.
pub(crate) struct Recipe<'a> {
    pub title: &'a str,
    pub expression: String,
    pub archives: Vec<NixDownload<'a>>,
}

pub(crate) struct NixDownload<'a> {
    pub source: Source,
    pub name: String,
    pub archive: &'a Archive,
}

impl NixStore {
    /// Each user has their own, as Nix's database has one owner. `clean` removes it as a whole.
    pub(crate) async fn open(provider: &Provider) -> Result<Self> {
        let name = format!("nix-{}", text::digest(&rustix::process::getuid().as_raw()));
        let in_use = provider.store.hold(&name).await?;
        let folder = provider.store.folder.join("caches").join(name);
        fs_err::create_dir_all(folder.join("built"))?;
        Ok(Self {
            // Nix refuses a store that is behind a link.
            folder: fs_err::canonicalize(folder)?,
            builds: Semaphore::new(machine::cores() + 1),
            _in_use: in_use,
        })
    }

    /// Where a path in Nix's store is on this machine.
    pub(crate) fn on_this_machine(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The reverse.
    pub(crate) fn as_nix_sees(&self, path: &Path) -> Option<PathBuf> {
        Some(Path::new("/").join(path.strip_prefix(&self.folder).ok()?))
    }

    /// `command` is one of Nix's programs. It keeps its temporary files in `scratch`.
    pub(crate) fn aim(&self, mut command: Command, scratch: &Path) -> Command {
        command.arg("--store").arg(&self.folder).arg("--quiet");
        for (name, value) in SETTINGS {
            command.args(["--option", name, value]);
        }
        command.env("TMPDIR", scratch).current_dir(scratch).kill_on_drop(true);
        command
    }

    pub(crate) async fn ask(
        &self,
        program: &str,
        scratch: &Path,
        arguments: &[&str],
    ) -> Result<String> {
        let mut command = self.aim(Command::new(program), scratch);
        verbose::command(command.args(arguments).as_std());
        let output = command.stdin(Stdio::null()).output().await;
        let output = output.with_context(|| format!("cannot run {program}"))?;
        if !output.status.success() {
            // Nix ends with a pointer to a log that is not kept.
            let end = memchr::memmem::rfind(&output.stderr, b"For full logs");
            let said = &output.stderr[..end.unwrap_or(output.stderr.len())];
            bail!("{program} failed: {}", process::last_lines(said));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }

    /// Gives the result's path in the store. Nix is not started for what it has built before.
    pub(crate) async fn build(&self, provider: &Provider, recipe: Recipe<'_>) -> Result<PathBuf> {
        let name = format!("nix-{}", text::digest(&recipe.expression));
        let link = self.folder.join("built").join(&name);
        let built = || link.read_link().ok().filter(|path| self.on_this_machine(path).exists());
        let _turn = provider.store.lock(&name).await?;
        if let Some(path) = built() {
            return Ok(path);
        }
        // Under the name of the lock, so that the next run clears what a killed one leaves.
        let staging = provider.store.folder.join("tmp");
        files::remove(&staging.join(&name))?;
        fs_err::create_dir_all(&staging)?;
        let scratch = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(staging)?;
        self.add_archives(provider, &recipe, &scratch).await?;

        let _build = self.builds.acquire().await?;
        let _shown = progress::activity(format!("building {} with Nix", recipe.title));
        fs_err::write(scratch.path().join("default.nix"), &recipe.expression)?;
        let arguments = ["--no-build-output", "--out-link", &link.to_string_lossy()];
        Ok(self.ask("nix-build", scratch.path(), &arguments).await?.into())
    }

    /// Puts each archive where Nix would have fetched it to. This way mirrors, logins, retries and
    /// --offline work as they do under every engine.
    async fn add_archives(
        &self,
        provider: &Provider,
        recipe: &Recipe<'_>,
        scratch: &TempDir,
    ) -> Result<()> {
        let (scratch, web) = (scratch.path(), &provider.sources.web);
        let described = recipe
            .archives
            .iter()
            .map(|it| json!({"url": it.archive.url, "name": it.name, "sha256": it.archive.sha256}));
        let expression = format!(
            "map (archive: ((({}) null).fetch archive).outPath) {}",
            language::file("library.nix"),
            literal(&described.collect::<Value>())
        );
        fs_err::write(scratch.join("archives.nix"), expression)?;
        let arguments = ["--eval", "--strict", "--json", "archives.nix"];
        let paths: Vec<String> =
            serde_json::from_str(&self.ask("nix-instantiate", scratch, &arguments).await?)?;
        let mut arguments = vec!["--check-validity", "--print-invalid"];
        arguments.extend(paths.iter().map(String::as_str));
        let invalid = self.ask("nix-store", scratch, &arguments).await?;
        let missing: Vec<_> = paths
            .iter()
            .zip(&recipe.archives)
            .filter(|(path, _)| invalid.contains(*path))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }

        let size = missing.iter().map(|(_, download)| download.archive.size).sum();
        if size > 0 && !web.offline {
            progress::say(format!("fetching {}: {}", recipe.title, HumanBytes(size)));
        }
        let bar = progress::download(recipe.title.to_owned(), size);
        let mut downloads = Vec::new();
        for (path, download) in missing {
            // The path in the store follows from the hash and from the file's name.
            let (hash, name) = path.split_once('-').context("Nix gave no store path")?;
            let file = scratch.join(hash.trim_start_matches('/')).join(name);
            let bar = &bar;
            downloads.push(async move {
                files::create_parent(&file)?;
                web.download(download.source, download.archive, &file, bar).await?;
                anyhow::Ok(file.to_string_lossy().into_owned())
            });
        }
        let downloaded: Vec<_> = futures::stream::iter(downloads)
            .buffer_unordered(DOWNLOADS_AT_ONCE)
            .try_collect()
            .await?;
        let mut arguments = vec!["--add-fixed", "sha256"];
        arguments.extend(downloaded.iter().map(String::as_str));
        self.ask("nix-store", scratch, &arguments).await?;
        files::remove(&scratch.join("nix"))
    }
}
