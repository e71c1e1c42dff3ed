//! Writes a SIF straight from the store's files, with no image in between and no root.

use std::{
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde_json::json;
use tokio::process::Command;

use super::image::{Image, built_in};
use crate::{
    base::{files, machine, process, text, verbose},
    engine::apptainer::{Apptainer, Program, mount_argument},
    export::runtime::{Contents, Node},
    model::{mount::Mount, request::Request},
    parts::provider::Provider,
};

const LOADER_CACHE: &str = "/etc/ld.so.cache";
const METADATA: &str = "/.singularity.d";
/// A SIF starts with room for this, which makes it a program. `sif new` leaves that empty.
const LAUNCH_LINE: &[u8] = b"#!/usr/bin/env run-singularity\n";
/// Every cluster's kernel can mount gzip. Its lowest level is several times as fast as the default,
/// for a tenth more in size.
const SQUASH: &str =
    "-comp gzip -Xcompression-level 1 -all-root -no-xattrs -noappend -no-progress -mem 512M";
/// As a primary system partition of squashfs.
const AS_ROOT: &str = "--datatype 4 --parttype 2 --partfs 1 --groupid 1";
/// `apptainer inspect` reads this without mounting the image.
const AS_METADATA: &str = "--datatype 6 --filename inspect-metadata.json --groupid 1";

pub(crate) struct Tools {
    pub apptainer: Arc<Program>,
    mksquashfs: PathBuf,
}

/// Its standard output. Dropping the future ends the program.
pub(crate) async fn output(command: &mut Command, what: &str) -> Result<String> {
    verbose::command(command.as_std());
    let output = command
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await
        .with_context(|| format!("cannot {what}"))?;
    if !output.status.success() {
        bail!("cannot {what}: {}", process::last_lines(&[output.stdout, output.stderr].concat()));
    }
    Ok(String::from_utf8_lossy_owned(output.stdout))
}

impl Tools {
    pub(crate) async fn find(provider: &Arc<Provider>) -> Result<Self> {
        let apptainer = Apptainer::new(provider.clone()).program().await?;
        let beside = files::real_path(&apptainer.path).with_file_name("");
        let folders = [".", "../libexec/apptainer/bin", "/usr/sbin"]
            .map(|folder| beside.join(folder).join("mksquashfs"));
        let mksquashfs = match folders
            .into_iter()
            .find(|path| path.is_file())
            .or_else(|| which::which("mksquashfs").ok())
        {
            Some(found) => found,
            None => provider
                .tool(&Request::tool("squashfs-tools", "4"))
                .await?
                .root
                .join("bin/mksquashfs"),
        };
        Ok(Self { apptainer, mksquashfs })
    }

    /// Gives `image` its loader's cache, and a folder that holds its root.
    pub(crate) async fn lay_out(&self, image: &mut Image) -> Result<PathBuf> {
        let work = image.built.workspace.folder.clone();
        let (root, scratch) = (work.join("root"), work.join("engine"));
        let stage = async |contents: Contents| {
            let root = root.clone();
            files::blocking(move || contents.write_folder(&root)).await
        };
        stage(with_metadata(image)?).await?;

        // The cell's own ldconfig, in the image's own root, knows the format that its loader reads.
        let mut ldconfig = self.apptainer.exec(&scratch)?;
        ldconfig
            .arg(mount_argument(&Mount::writable(image.built.workspace.tmp(), "/tmp")))
            .arg(&root);
        ldconfig.args([
            "/bin/sh",
            "-c",
            "l=/sbin/ldconfig; [ ! -x $l.real ] || l=$l.real; $l -X -C /tmp/ld.so.cache",
        ]);
        output(&mut ldconfig, "make the image's loader cache").await?;
        let cache = Node::File(image.built.workspace.tmp().join("ld.so.cache"));
        stage(Contents([(LOADER_CACHE.into(), cache.clone())].into())).await?;
        image.runtime.contents.insert(LOADER_CACHE, cache);
        Ok(root)
    }

    pub(crate) async fn write_sif(&self, image: &Image, root: &Path, sif: &Path) -> Result<()> {
        let work = &image.built.workspace.folder;
        let (scratch, squashed) = (work.join("engine"), work.join("root.squashfs"));
        let mut mksquashfs = Command::new(&self.mksquashfs);
        mksquashfs
            .arg(root)
            .arg(&squashed)
            .args(SQUASH.split(' '))
            .args(["-processors", &machine::cores().to_string()]);
        output(&mut mksquashfs, "compress the image").await?;

        let metadata = work.join("metadata.json");
        let attributes = json!({
            "labels": image.labels,
            "environment": {format!("{METADATA}/env/90-environment.sh"): environment(image)},
        });
        fs_err::write(
            &metadata,
            json!({"type": "container", "data": {"attributes": attributes}}).to_string(),
        )?;
        output(self.apptainer.command(&scratch)?.args(["sif", "new"]).arg(sif), "write the SIF")
            .await?;
        let as_root = format!("{AS_ROOT} --partarch {}", image.built.spec.platform().names().sif);
        for (object, kind) in [(&metadata, AS_METADATA), (&squashed, &as_root)] {
            let mut add = self.apptainer.command(&scratch)?;
            output(
                add.args(["sif", "add"]).args(kind.split(' ')).arg(sif).arg(object),
                "write the SIF",
            )
            .await?;
        }
        fs_err::File::options().write(true).open(sif)?.file().write_all_at(LAUNCH_LINE, 0)?;
        files::remove(&squashed)
    }
}

fn environment(image: &Image) -> String {
    let mut lines = image
        .runtime
        .variables
        .iter()
        .map(|(name, value)| format!("export {name}={}\n", text::quoted(value)));
    format!("#!/bin/sh\n{}", lines.join(""))
}

/// With the files in which Apptainer looks for an image's variables, labels and default command.
fn with_metadata(image: &Image) -> Result<Contents> {
    let mut contents = image.runtime.contents.clone();
    for (name, node) in [
        ("libs", Node::Folder),
        ("runscript", built_in("runscript.sh")),
        ("env/90-environment.sh", Node::Text(environment(image))),
        ("env/99-base.sh", built_in("99-base.sh")),
        ("labels.json", Node::Text(serde_json::to_string_pretty(&image.labels)?)),
    ] {
        contents.insert(Path::new(METADATA).join(name), node);
    }
    Ok(contents)
}
