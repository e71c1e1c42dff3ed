//! A second, real dockerd, for tests that need to change it or end it. Needs root.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use tempfile::TempDir;

use super::{Daemon, run, stand_in_driver, wait_until};

/// Stands in for NVIDIA's: notes how it was called, and puts the stand-in driver in the container.
const HOOK: &str = r#"#!/bin/sh
here=$(dirname "$0")
bundle=$(sed 's/.*"bundle":"\([^"]*\)".*/\1/')
echo "$1 $(grep -o 'NVIDIA_VISIBLE_DEVICES=[a-z0-9,]*' "$bundle/config.json")" >>"$here/calls"
root=$(sed 's/.*"root":{"path":"\([^"]*\)".*/\1/' "$bundle/config.json")
cp "$here/libcuda.so.1" "$root/usr/lib/x86_64-linux-gnu/"
"#;

pub struct Dockerd {
    /// For DOCKER_HOST.
    pub host: String,
    pub daemon: Daemon,
    folder: TempDir,
}

impl Dockerd {
    pub fn start_with_stand_in_hook() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [hook, socket] =
            ["nvidia-container-runtime-hook", "docker.sock"].map(|name| folder.path().join(name));
        fs::write(&hook, HOOK).unwrap();
        fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
        stand_in_driver(folder.path(), "Stand-in H100", 90, 12040);
        fs::write(folder.path().join("daemon.json"), "{}").unwrap();

        let (host, here) = (format!("unix://{}", socket.display()), folder.path().display());
        // In a network namespace of its own, so that it leaves the machine's Docker networks alone.
        let mut dockerd = Command::new("unshare");
        dockerd.args([
            "--net",
            "dockerd",
            "--bridge=none",
            "--iptables=false",
            "--storage-driver=vfs",
            "--shutdown-timeout=1",
            "--host",
            &host,
        ]);
        dockerd.args(
            [
                ("data-root", "data"),
                ("exec-root", "exec"),
                ("pidfile", "pid"),
                ("config-file", "daemon.json"),
            ]
            .map(|(option, name)| format!("--{option}={here}/{name}")),
        );
        dockerd.args([
            "--containerd-namespace=matrix-test",
            "--containerd-plugins-namespace=matrix-test-plugins",
        ]);
        let daemon = Daemon::start(
            dockerd.env("PATH", format!("{here}:{}", std::env::var("PATH").unwrap())),
            &folder.path().join("log"),
        );
        wait_until("the second dockerd answers", || {
            run(Command::new("docker").args(["--host", &host, "info"])).code == 0
        });
        Self { host, daemon, folder }
    }

    pub fn hook_calls(&self) -> String {
        fs::read_to_string(self.folder.path().join("calls")).unwrap_or_default()
    }
}
