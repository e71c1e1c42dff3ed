//! What any task needs of this machine, whether its cell comes from matrix.yaml or a bundle.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::gpus::GpuPool;
use crate::{base::files, engine::Engine, parts::provider::Provider, project::STATE_FOLDER};

pub(crate) struct Runner {
    pub engine: Engine,
    pub provider: Arc<Provider>,
    pub cancel: CancellationToken,
    /// `.matrix/`.
    pub state: PathBuf,
    pub(super) gpus: GpuPool,
}

impl Runner {
    /// `folder` is where `.matrix/` goes. What killed runs left is cleared away.
    pub(crate) async fn new(
        engine: Engine,
        provider: Arc<Provider>,
        folder: &Path,
        cancel: CancellationToken,
    ) -> Result<Self> {
        engine.clear_leftovers().await?;
        provider.store.clear_leftovers()?;
        let state = folder.join(STATE_FOLDER);
        if !state.join(".gitignore").exists() {
            files::write_whole(&state.join(".gitignore"), "*\n")?;
        }
        Ok(Self { gpus: GpuPool::new(&provider.store), engine, provider, cancel, state })
    }

    /// `work` goes on the heap at once, as the futures of a whole cell would overflow the stack.
    pub(crate) fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        let work = Box::pin(work);
        async { self.cancel.run_until_cancelled(work).await.context("interrupted")? }
    }

    pub(super) fn log_path(&self, name: &str) -> PathBuf {
        self.state.join("logs").join(format!("{name}.log"))
    }
}
