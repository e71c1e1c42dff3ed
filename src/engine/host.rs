//! `--engine host`: no container. The shell, the tools, glibc and the driver are this machine's.
//!
//! The root and its mounts are put together in a folder, and the paths in scripts are led there.

use std::{io::Read, os::unix::fs::PermissionsExt, path::Path, sync::LazyLock};

use anyhow::{Context, Result};
use itertools::Itertools;
use regex::{Captures, Regex};
use walkdir::WalkDir;

use super::launch::{Ending, Launch, Watch, run_program};
use crate::{
    base::files::{self, within_root},
    model::{mount::Mount, paths},
};

/// The files from which CTest, Make and Ninja run tests.
const LISTS_OF_TESTS: [&str; 7] =
    [".cmake", "CMakeCache.txt", "DartConfiguration.tcl", "Makefile", ".mk", ".make", ".ninja"];
/// The start of a path that only a cell has.
static CELL_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(^|[^\w./}~)-])(/opt/matrix|/usr/local/cuda|/cell/src|/cell/home|/usr/bin/python3?)",
    )
    .expect("a valid pattern")
});

pub(crate) async fn run(launch: &Launch<'_>, watch: &mut Watch<'_>) -> Result<Ending> {
    // The store's own path may hold a colon or a space, and `PATH`, the loader and `#!` cannot.
    let holder = tempfile::Builder::new().prefix("matrix-").tempdir()?;
    let (root, link) = (launch.scratch.join("root"), holder.path().join("root"));
    fs_err::os::unix::fs::symlink(&root, &link)?;
    let place = |path: &Path| link.join(within_root(path));
    let folders = launch.mounts.iter().filter(|mount| mount.source.is_dir());
    let mounts = folders.sorted_by_key(|mount| mount.target.iter().count()).cloned().collect_vec();

    let (from, all, prefix) = (launch.root.folder.clone(), mounts.clone(), link.clone());
    files::blocking(move || {
        put_together(&from, &all, &root)?;
        relocate_files(&root, prefix.to_str().context("TMPDIR is not text")?)
    })
    .await?;
    let bash = which::which("bash").context("--engine host needs bash")?;
    let mut shell = tokio::process::Command::new(bash);
    let tmp = place(Path::new(paths::TMP));
    shell.env_clear().current_dir(&tmp).env("TMPDIR", &tmp).env("MATRIX_UNCONTAINED", "1");
    for name in ["PATH", "LD_LIBRARY_PATH"] {
        shell.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    shell.arg(place(Path::new(paths::SCRIPT)));
    let ending = run_program(shell, watch).await;
    for mount in mounts.iter().rev().filter(|mount| mount.writable) {
        fs_err::rename(place(&mount.target), &mount.source)?;
    }
    ending
}

/// The writable folders are moved in, so that relative links between them and the rest hold.
fn put_together(base: &Path, mounts: &[Mount], root: &Path) -> Result<()> {
    files::link_tree(base, root)?;
    for mount in mounts {
        let place = root.join(within_root(&mount.target));
        files::remove(&place)?;
        files::create_parent(&place)?;
        match mount.writable {
            true => fs_err::rename(&mount.source, &place)?,
            false => files::link_tree(&mount.source, &place)?,
        }
    }
    Ok(())
}

/// Scripts name their interpreter by its path in the cell, and Python's .pth files its packages.
/// Data stays as it is, since a program that is not rewritten may compare it.
fn relocate_files(root: &Path, prefix: &str) -> Result<()> {
    let has_python = root.join("usr/bin/python").exists();
    let [run, project] =
        [paths::RUN, paths::SOURCE].map(|it| root.join(within_root(Path::new(it))));
    let entries = WalkDir::new(root).into_iter().filter_ok(|entry| entry.file_type().is_file());
    for entry in entries.collect::<Result<Vec<_>, _>>()? {
        let (path, permissions) = (entry.path(), entry.path().metadata()?.permissions());
        let folder = path.parent().unwrap_or(path);
        let lists_paths = folder.ends_with("site-packages")
            && path.extension().is_some_and(|ending| ending == "pth");
        let name = entry.file_name().to_string_lossy();
        let lists_tests =
            path.starts_with(&project) && LISTS_OF_TESTS.iter().any(|end| name.ends_with(end));
        let mut start = [0; 2];
        let is_script = permissions.mode() & 0o100 != 0
            && fs_err::File::open(path)?.read_exact(&mut start).is_ok()
            && start == *b"#!";
        let names_paths = lists_paths || lists_tests || is_script || folder == run;
        if let Some(Ok(text)) = names_paths.then(|| fs_err::read_to_string(path)) {
            let moved = relocated(&text, prefix, has_python);
            if moved != text {
                // It is a hard link, which other launches share.
                fs_err::remove_file(path)?;
                fs_err::write(path, moved)?;
                fs_err::set_permissions(path, permissions)?;
            }
        }
    }
    Ok(())
}

fn relocated(text: &str, prefix: &str, has_python: bool) -> String {
    let moved = |found: &Captures| {
        let goes_on = |next: char| next.is_alphanumeric() || "_.-".contains(next);
        let stays = text[found.get_match().end()..].starts_with(goes_on)
            || found[2].starts_with("/usr/bin/") && !has_python;
        format!("{}{}{}", &found[1], if stays { "" } else { prefix }, &found[2])
    };
    CELL_PATH.replace_all(text, moved).into_owned()
}
