//! For `-v`: the `docker run` that asks for the same container as a call of the API.

use std::process::Command;

use bollard::models::ContainerCreateBody;

use crate::{base::verbose, model::mount::Mount};

pub(crate) fn show(body: &ContainerCreateBody, is_podman: bool) {
    if tracing::enabled!(tracing::Level::DEBUG) {
        verbose::command(&command(body, is_podman));
    }
}

fn command(body: &ContainerCreateBody, is_podman: bool) -> Command {
    let host = body.host_config.clone().unwrap_or_default();
    let mut command = Command::new(if is_podman { "podman" } else { "docker" });
    command.args(["run", "--rm", "-i"]);
    command.args((host.readonly_rootfs == Some(true)).then_some("--read-only"));
    let gpus = if is_podman { "--device=nvidia.com/gpu=all" } else { "--gpus=all" };
    command.args(host.device_requests.map(|_| gpus));
    let mut option = |name: &str, values: &mut dyn Iterator<Item = String>| {
        command.args(values.map(|value| format!("--{name}={value}")));
    };
    option("user", &mut body.user.clone().into_iter());
    option("group-add", &mut host.group_add.into_iter().flatten());
    option("network", &mut host.network_mode.into_iter());
    option("shm-size", &mut host.shm_size.iter().map(ToString::to_string));
    option("security-opt", &mut host.security_opt.into_iter().flatten());
    // Only the names, as the values are proxies.
    let names = body.env.iter().flatten().filter_map(|it| it.split('=').next());
    option("env", &mut names.map(str::to_owned));
    command.args(host.mounts.into_iter().flatten().map(|mount| {
        crate::engine::apptainer::mount_argument(&Mount {
            source: mount.source.unwrap_or_default().into(),
            target: mount.target.unwrap_or_default().into(),
            writable: mount.read_only != Some(true),
        })
    }));
    command.args(&body.image).args(body.cmd.iter().flatten());
    command
}
