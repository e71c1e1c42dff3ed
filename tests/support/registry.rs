//! Debian's docker-registry, on loopback.

use std::{path::PathBuf, process::Command};

use tempfile::TempDir;

use super::{Daemon, free_port, wait_for_port};

pub struct Registry {
    /// `127.0.0.1:PORT`.
    pub host: String,
    _daemon: Daemon,
    folder: TempDir,
}

impl Registry {
    /// `me:secret`, as Docker's config.json holds it.
    pub const LOGIN: &str = "bWU6c2VjcmV0";

    pub fn start() -> Self {
        Self::with_users(None)
    }

    /// One that admits only [`Self::LOGIN`].
    pub fn start_with_login() -> Self {
        Self::with_users(Some("me:$2b$04$CF4/Bt1BUq1qZFcKxScRL.2Dg3I354DmUjrGi4peHUK2B.yceGVva\n"))
    }

    fn with_users(htpasswd: Option<&str>) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let (host, config) = (format!("127.0.0.1:{port}"), folder.path().join("config.yml"));
        let storage = folder.path().join("storage");
        let mut settings = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {}}}}}\nhttp: {{addr: \
             '{host}'}}\n",
            storage.display()
        );
        if let Some(users) = htpasswd {
            let path = folder.path().join("htpasswd");
            std::fs::write(&path, users).unwrap();
            settings += &format!("auth: {{htpasswd: {{realm: test, path: {}}}}}\n", path.display());
        }
        std::fs::write(&config, settings).unwrap();
        let daemon = Daemon::start(
            Command::new("docker-registry").arg("serve").arg(config),
            &folder.path().join("log"),
        );
        wait_for_port(port);
        Self { host, _daemon: daemon, folder }
    }

    /// Has a line for each request.
    pub fn log(&self) -> PathBuf {
        self.folder.path().join("log")
    }
}
