//! `doctor` and `clean`.

use std::{process::Command, sync::Arc};

use anyhow::Result;
use indicatif::HumanBytes;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::args::Common;
use crate::{
    base::{exit, machine, process, text::counted},
    engine::{Choice, Engine, apptainer, docker::Docker},
    parts::{provider::Provider, sources::debian, store::clean},
};

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
}

fn check(name: &'static str, outcome: Result<String, String>) -> Check {
    Check { name, ok: outcome.is_ok(), detail: outcome.unwrap_or_else(|why| why) }
}

fn first_line(program: &str, arguments: &[&str]) -> Option<String> {
    process::text(Command::new(program).args(arguments)).ok()?.lines().next().map(str::to_owned)
}

pub async fn doctor(common: &Common) -> Result<u8> {
    common.wants_json()?;
    let provider = Arc::new(Provider::new(None, common.policy)?);
    let docker = Docker::connect(&provider)
        .await
        .map(|docker| docker.describe())
        .map_err(|error| error.to_string());
    let apptainer = match (first_line("apptainer", &["--version"]), apptainer::namespace_fault()) {
        (Some(version), _) => Ok(version),
        (None, None) => {
            Ok("fetched from conda-forge on first use; user namespaces work".to_owned())
        }
        (None, Some(fault)) => Err(format!(
            "needs user namespaces, and making one failed ({fault}). Have them allowed, or install the system's Apptainer"
        )),
    };
    let engine = match Engine::connect(common.engine, &provider).await {
        Ok(Engine::Apptainer(_)) if apptainer.is_err() => {
            Err("none can run here. Install Docker or Podman, or see `apptainer` below".to_owned())
        }
        Ok(engine) => Ok(format!(
            "{}{}",
            engine.name(),
            if common.engine == Choice::Auto { ", chosen by --engine auto" } else { "" }
        )),
        Err(error) => Err(error.to_string()),
    };
    let gpus = process::text(
        Command::new("nvidia-smi")
            .args(["--query-gpu=name,driver_version", "--format=csv,noheader"]),
    );
    let gpus = match gpus {
        Ok(gpus) => Ok(gpus.lines().map(|line| line.replacen(", ", ", driver ", 1)).join("; ")),
        Err(_) if machine::has_gpu() => {
            Ok("a driver is loaded, and nvidia-smi does not answer".to_owned())
        }
        Err(_) => {
            Err("none. `matrix build` needs none; `matrix test` will leave cells `built`"
                .to_owned())
        }
    };
    let store = &provider.store;
    let free = fs_err::create_dir_all(&store.folder)
        .and_then(|()| tempfile::tempfile_in(&store.folder))
        .and_then(|file| Ok(rustix::fs::fstatvfs(file)?));
    let store = free.map(|disk| {
        format!(
            "{}: {} used, {} free",
            store.folder.display(),
            HumanBytes(clean::size_of(&store.folder)),
            HumanBytes(disk.f_bavail * disk.f_frsize)
        )
    });
    let web = &provider.sources.web;
    let debian = debian::mirror(web)?.map(|mirror| web.without_login(mirror).to_string());
    let checks = [
        check("engine", engine),
        check("store", store.map_err(|error| format!("{error}. Set MATRIX_CACHE_DIR to a folder that you can write to"))),
        check("docker", docker),
        check("apptainer", apptainer),
        check("gpu", gpus),
        check("debian", debian.ok_or("no mirror, or no apt with Debian's keys. Debian comes as an image, and CUDA 11 from NVIDIA".to_owned())),
        check("git", first_line("git", &["--version"]).ok_or("not found. Projects in a git repository need it".to_owned())),
        check("nix", first_line("nix-build", &["--version"]).ok_or("not found. Only --engine nix needs it".to_owned())),
        check("slurm", first_line("sbatch", &["--version"]).ok_or("not found. Only --slurm needs it".to_owned())),
    ];
    let can_build = checks[..2].iter().all(|check| check.ok);
    common.print(
        json!({"can_build": can_build, "cores": machine::cores(), "checks": checks}),
        || {
            checks
                .iter()
                .map(|check| {
                    format!(
                        "{:3}  {:9}  {}\n",
                        if check.ok { "yes" } else { "no" },
                        check.name,
                        check.detail
                    )
                })
                .join("")
        },
    )?;
    Ok(if can_build { 0 } else { exit::INCOMPLETE })
}

pub async fn clean(common: &Common, keep: Option<&str>) -> Result<u8> {
    common.wants_json()?;
    let provider = Arc::new(Provider::new(None, common.policy)?);
    let cleaned = provider.store.shrink_to(keep.map_or(Ok(0), clean::parse_size)?)?;
    if let Some(docker) = Docker::find_local(&provider).await {
        docker.clear_leftovers().await?;
        for part in cleaned
            .removed
            .iter()
            .sorted()
            .filter(|name| name.starts_with("os-") || name.starts_with("cell-"))
        {
            docker.remove_image(part).await;
        }
        if cleaned.removed.iter().any(|name| name.starts_with("cell-")) {
            docker.prune_stages().await?;
        }
    }
    common.print(json!({"freed": cleaned.freed, "left": cleaned.left, "removed": cleaned.removed, "in_use": cleaned.in_use}), || {
        let in_use = match cleaned.in_use.len() {
            0 => String::new(),
            count => format!(", with {} that another run is using", counted(count, "item")),
        };
        format!("freed {}; the store now holds {}{in_use}\n", HumanBytes(cleaned.freed), HumanBytes(cleaned.left))
    })?;
    Ok(0)
}
