//! What any task needs of this machine, whether its cell comes from matrix.yaml or a bundle.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::{gpus::GpuPool, log::Log, turns::Ports};
use crate::{
    base::files,
    engine::Engine,
    parts::provider::Provider,
    project::{STATE_FOLDER, log_path, records_folder},
};

pub(crate) struct Runner {
    pub engine: Engine,
    pub provider: Arc<Provider>,
    pub cancel: CancellationToken,
    /// `.matrix/`.
    pub state: PathBuf,
    /// The part of it for this matrix file's logs and history.
    pub records: PathBuf,
    /// The run has one cell, whose output is shown as it comes.
    pub streams: bool,
    pub(super) gpus: GpuPool,
    pub(super) ports: Ports,
}

impl Runner {
    /// `.matrix/` goes beside `matrix_file`. What killed runs left is cleared away.
    pub(crate) async fn new(
        engine: Engine,
        provider: Arc<Provider>,
        matrix_file: &Path,
        cancel: CancellationToken,
    ) -> Result<Self> {
        engine.clear_leftovers().await?;
        provider.store.clear_leftovers()?;
        let state = matrix_file.with_file_name(STATE_FOLDER);
        let records = records_folder(matrix_file);
        if !state.join(".gitignore").exists() {
            files::write_whole(&state.join(".gitignore"), "*\n")?;
        }
        let (gpus, ports) = (GpuPool::new(&provider.store), Ports::new(&provider.store));
        Ok(Self { gpus, ports, engine, provider, cancel, state, records, streams: false })
    }

    /// `work` goes on the heap at once, as the futures of a whole cell would overflow the stack.
    pub(crate) fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        let work = Box::pin(work);
        async { self.cancel.run_until_cancelled(work).await.context("interrupted")? }
    }

    /// `name` is a cell's id, or that and a test's name with `/` between them.
    pub(super) fn open_log(&self, name: &str, earlier: Option<&Path>) -> Result<Log> {
        let mut log = Log::create(&log_path(&self.records, name), earlier)?;
        log.is_streamed = self.streams;
        Ok(log)
    }
}
