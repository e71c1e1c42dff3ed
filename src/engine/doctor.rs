//! Which engines work on this machine. Each answer is what was found, or why not.

use std::sync::Arc;

use anyhow::Result;

use super::{Backend, Choice, Engine, apptainer, docker::Docker};
use crate::{base::process, parts::provider::Provider};

pub(crate) struct EngineChecks {
    pub chosen: Result<String, String>,
    pub docker: Result<String, String>,
    pub apptainer: Result<String, String>,
    pub nix: Result<String, String>,
}

pub(crate) async fn check(choice: Choice, provider: &Arc<Provider>) -> EngineChecks {
    let docker = Docker::connect(provider).await;
    let apptainer = match (process::version_of("apptainer"), apptainer::namespace_fault()) {
        (Some(version), _) => Ok(version),
        (None, None) => Ok("fetched from conda-forge on first use; user namespaces work".into()),
        (None, Some(fault)) => Err(format!(
            "needs user namespaces, and making one failed ({fault}). Have them allowed, or \
             install the system's Apptainer"
        )),
    };
    let chosen = match Engine::connect(choice, provider).await {
        Ok(Engine { backend: Backend::Apptainer(_), .. }) if apptainer.is_err() => {
            Err("none can run here. Install Docker or Podman, or see `apptainer` below".into())
        }
        Ok(engine) if choice == Choice::Auto => {
            Ok(format!("{}, chosen by --engine auto", engine.name()))
        }
        Ok(engine) => Ok(engine.name().to_owned()),
        Err(error) => Err(error.to_string()),
    };
    EngineChecks {
        chosen,
        docker: docker.map(|docker| docker.describe()).map_err(|error| error.to_string()),
        apptainer,
        nix: process::version_of("nix-build").ok_or("not found. Only --engine nix needs it".into()),
    }
}
