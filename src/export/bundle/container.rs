//! Runs a bundled cell under Docker or Apptainer, on the root that it brings.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;

use super::{Test, open::is_real_folder};
use crate::{
    base::{
        files::{self, within_root},
        machine,
    },
    cell::{
        script::{self, Task},
        workspace::Workspace,
    },
    engine::{Ending, Engine, Launch, Mount, Watch},
    model::{
        paths,
        pins::{Pin, Source},
        request::{Request, Role},
    },
    parts::{
        part::Part,
        store::{Ready, tree::Tree},
    },
};

/// They are mounted, as in any cell, so Docker has only the OS to import.
const MOUNTED: [&str; 4] = [paths::SOURCE, paths::HOME, "/opt/matrix", "/usr/local/cuda"];

pub struct Container<'a> {
    engine: &'a Engine,
    test: &'a Test,
    workspace: &'a Workspace,
    os: Ready,
    mounts: Vec<Mount>,
    run: PathBuf,
}

impl<'a> Container<'a> {
    pub fn new(
        engine: &'a Engine,
        test: &'a Test,
        workspace: &'a Workspace,
        root: PathBuf,
    ) -> Result<Self> {
        let (tree, moved) = (Tree::create(&root)?, workspace.folder.join("mounts"));
        let (user, group) = engine.user();
        for (name, text) in script::accounts(user, group) {
            tree.file(&Path::new("etc").join(name), &mut text.as_bytes(), 0o644, 1)?;
        }
        files::fresh_folder(&moved)?;
        files::fresh_folder(&workspace.tmp())?;
        let mut mounts = vec![Mount::writable(workspace.tmp(), paths::TMP)];
        let mut run = PathBuf::new();
        for (index, target) in MOUNTED.map(Path::new).into_iter().enumerate() {
            let (place, source) = (root.join(within_root(target)), moved.join(index.to_string()));
            if is_real_folder(&place) {
                fs_err::rename(&place, &source)?;
                fs_err::create_dir(&place)?;
                if let Ok(below) = Path::new(paths::RUN).strip_prefix(target) {
                    run = source.join(below);
                }
                mounts.push(Mount {
                    source,
                    target: target.to_owned(),
                    writable: target.starts_with("/cell"),
                });
            }
        }
        mounts
            .extend(machine::ca_bundle().map(|bundle| Mount::read_only(bundle, paths::CA_BUNDLE)));
        // Docker keeps images by this id, so a bundle has no say in it.
        let id = format!("bundle-{:016x}", fastrand::u64(..));
        let part = Part {
            request: Request::new(Role::Os),
            pin: Pin::new(Source::Own, None, Vec::new()),
            folder: None,
            id,
        };
        Ok(Self {
            engine,
            test,
            workspace,
            os: Ready::elsewhere(Arc::new(part), root),
            mounts,
            run,
        })
    }

    pub async fn run(&self, task: Task, watch: Watch<'_>) -> Result<Ending> {
        let variables = self.test.variables_here(self.test.variables.clone());
        for (name, text) in self.test.script(task, &variables).files()? {
            files::write_whole(&self.run.join(name), text)?;
        }
        let launch = Launch {
            name: &self.workspace.name,
            task,
            cell: None,
            os: &self.os,
            mounts: self.mounts.clone(),
            network: self.test.settings().has_network(),
            gpus: true,
            scratch: self.workspace.folder.join("engine"),
        };
        files::fresh_folder(&launch.scratch)?;
        self.engine.run(&launch, watch).await
    }

    pub async fn close(self) {
        if let Engine::Docker(docker) = self.engine {
            docker.remove_image(&self.os.part.id).await;
        }
    }
}
