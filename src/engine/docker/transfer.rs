//! Moves files to and from the daemon as tar streams.

use std::{
    io::{BufWriter, Read, Write},
    path::Path,
};

use anyhow::Result;
use bollard::{
    errors::Error,
    query_parameters::{DownloadFromContainerOptions, UploadToContainerOptions},
};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use tokio::io::DuplexStream;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};

use super::{Docker, container::daemon_fault};
use crate::{
    base::files,
    engine::launch::Launch,
    model::{mount::Mount, paths},
};

const PIPE_BYTES: usize = 1 << 20;

pub(crate) type Tar = tar::Builder<BufWriter<SyncIoBridge<DuplexStream>>>;

/// The bytes that `fill` puts in a tar, and its outcome. The two must be awaited together.
pub(crate) fn tar_stream(
    fill: impl FnOnce(&mut Tar) -> Result<()> + Send + 'static,
) -> (ReaderStream<DuplexStream>, impl Future<Output = Result<()>>) {
    let (writer, reader) = tokio::io::duplex(PIPE_BYTES);
    let mut tar =
        tar::Builder::new(BufWriter::with_capacity(PIPE_BYTES, SyncIoBridge::new(writer)));
    tar.follow_symlinks(false);
    let filled = files::blocking(move || {
        fill(&mut tar)?;
        Ok(tar.into_inner()?.flush()?)
    });
    (ReaderStream::with_capacity(reader, PIPE_BYTES), filled)
}

/// For another thread to read.
pub(crate) fn reader(
    stream: impl Stream<Item = Result<Bytes, Error>> + Send + 'static,
) -> impl Read + Send {
    SyncIoBridge::new(StreamReader::new(Box::pin(stream.map_err(std::io::Error::other))))
}

impl Docker {
    /// A remote daemon cannot mount this machine's folders, so it gets copies.
    pub(super) async fn copy_in(&self, id: &str, mounts: Vec<Mount>) -> Result<()> {
        let (stream, packed) = tar_stream(move |tar| {
            for Mount { source, target, .. } in &mounts {
                let name = target.strip_prefix("/")?;
                if source.is_dir() {
                    tar.append_dir_all(name, source)?
                } else {
                    tar.append_path_with_name(source, name)?
                }
            }
            Ok(())
        });
        let options = UploadToContainerOptions { path: "/".to_owned(), ..Default::default() };
        let (packed, sent) = tokio::join!(
            packed,
            self.client.upload_to_container(id, Some(options), bollard::body_try_stream(stream))
        );
        sent.map_err(daemon_fault).and(packed)
    }

    pub(super) async fn copy_out(&self, id: &str, launch: &Launch<'_>) -> Result<()> {
        for mount in launch
            .mounts
            .iter()
            .filter(|mount| mount.writable && mount.target != Path::new(paths::TMP))
            .cloned()
        {
            let options =
                DownloadFromContainerOptions { path: mount.target.to_string_lossy().into_owned() };
            let (tar, scratch) = (
                reader(self.client.download_from_container(id, Some(options))),
                launch.scratch.join("returned"),
            );
            let copied_in: Vec<_> = launch
                .mounts
                .iter()
                .filter(|other| !other.writable)
                .filter_map(|other| Some(other.target.strip_prefix(&mount.target).ok()?.to_owned()))
                .collect();
            files::blocking(move || {
                files::fresh_folder(&scratch)?;
                tar::Archive::new(tar).unpack(&scratch)?;
                let returned = scratch.join(mount.target.file_name().unwrap_or_default());
                anyhow::ensure!(
                    !returned.is_symlink(),
                    "the cell replaced {} with a link",
                    mount.target.display()
                );
                // The user's mounts are not the build's work.
                let inside = copied_in
                    .iter()
                    .filter_map(|path| files::resolve_within(&returned, &mount.target, path));
                inside.map(|path| returned.join(path)).try_for_each(|path| files::remove(&path))?;
                files::sync_tree(&returned, &mount.source)
            })
            .await?;
        }
        Ok(())
    }
}
