//! What all the cells of one command share.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::deliver::Deliveries;
use crate::{
    base::{
        exit::bad_input,
        files::{self, within_root},
        memo::Memo,
        text,
    },
    cell::{environment, needs},
    config::{Matrix, settings::Settings},
    engine::{Choice, Engine, Mount, docker::CellImage},
    export::render::{self, Target},
    model::paths,
    parts::{
        part::Part,
        provider::{Policy, Provider},
        store::Ready,
    },
    plan::Cell,
    project::{self, NotSource, STATE_FOLDER, Snapshot},
};

pub struct Session {
    pub matrix: Matrix,
    pub provider: Arc<Provider>,
    pub engine: Engine,
    pub cancel: CancellationToken,
    /// `.matrix/`.
    pub state: PathBuf,
    /// Where this command writes, which may lie inside the project without being part of it.
    pub outputs: Vec<PathBuf>,
    /// Each cell runs in the image that its rendered Dockerfile builds.
    uses_images: bool,
    snapshots: Memo<PathBuf, Arc<Snapshot>>,
    fingerprints: Memo<PathBuf, String>,
}

/// A cell with everything settled that decides what it builds. Nothing has been fetched yet.
pub struct LockedCell {
    pub cell: Cell,
    pub settings: Settings,
    /// The OS comes first.
    pub parts: Vec<Arc<Part>>,
    pub snapshot: Arc<Snapshot>,
    /// The user's `mounts`.
    pub mounts: Vec<Mount>,
    pub image: Option<CellImage>,
    /// A build is reused only if this is the same.
    pub key: String,
}

/// Makes `.matrix/`, which git is told to ignore.
pub fn state_folder(folder: &Path) -> Result<PathBuf> {
    let state = folder.join(STATE_FOLDER);
    if !state.join(".gitignore").exists() {
        files::write_whole(&state.join(".gitignore"), "*\n")?;
    }
    Ok(state)
}

impl Session {
    pub async fn open(matrix: Matrix, engine: Choice, policy: Policy) -> Result<Self> {
        let provider = Arc::new(Provider::new(Some(matrix.lock_path()), policy)?);
        let engine = Engine::connect(engine, &provider).await?;
        if let Engine::Docker(docker) = &engine {
            docker.clear_leftovers().await?;
        }
        provider.store.clear_leftovers()?;
        Ok(Self {
            state: state_folder(&matrix.folder)?,
            matrix,
            provider,
            engine,
            cancel: CancellationToken::new(),
            // As in `matrix build >log`.
            outputs: ["/proc/self/fd/1", "/proc/self/fd/2"]
                .iter()
                .filter_map(|stream| Path::new(stream).canonicalize().ok())
                .collect(),
            uses_images: false,
            snapshots: Memo::default(),
            fingerprints: Memo::default(),
        })
    }

    /// For the commands that can run cells as images. A remote daemon leaves no other way.
    pub fn allow_images(&mut self, is_asked_for: bool) -> Result<()> {
        match &self.engine {
            Engine::Docker(docker) => self.uses_images = is_asked_for || docker.is_remote,
            _ if is_asked_for => {
                return Err(bad_input!(
                    "--image needs Docker or Podman. Add --engine docker, or leave it out"
                ));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn uses_images(&self) -> bool {
        self.uses_images
    }

    pub async fn snapshot(&self, settings: &Settings) -> Result<Arc<Snapshot>> {
        let project = needs::project_folder(&self.matrix, settings).to_owned();
        self.snapshots
            .get(project.clone(), async {
                let store = &self.provider.store;
                let ours = [self.matrix.lock_path(), store.folder.clone(), store.work.clone()];
                let outputs =
                    self.outputs.iter().cloned().chain(Deliveries::load(&self.state).paths());
                let not_source = NotSource {
                    hidden: ours.iter().map(|path| files::real_path(path)).collect(),
                    outputs: outputs.map(|path| files::real_path(&path)).collect(),
                    matrix_file: self.matrix.path.clone(),
                };
                let state = self.state.clone();
                files::blocking(move || Snapshot::take(&project, &not_source, &state).map(Arc::new))
                    .await
            })
            .await
    }

    pub async fn lock(&self, cell: &Cell) -> Result<LockedCell> {
        let settings = cell.settings();
        let snapshot = self.snapshot(&settings).await?;
        let parts = self.provider.parts(&needs::needs(&self.matrix, cell, &settings)?).await?;
        let (mut mounts, mut mounted) = (Vec::new(), Vec::new());
        for (target, source) in &settings.mounts {
            let mount = user_mount(&snapshot, source, target)?;
            let folder = mount.source.clone();
            mounted.push(
                self.fingerprints
                    .get(folder.clone(), files::blocking(move || project::fingerprint(&folder)))
                    .await?,
            );
            mounts.push(mount);
        }
        let mut image = None;
        if self.uses_images {
            let rendered = render::render(
                &self.matrix,
                &self.provider,
                std::slice::from_ref(cell),
                Target::Dockerfile,
                Path::new(""),
            )
            .await?;
            image = Some(CellImage::new(&cell.id, rendered));
        }
        let key = text::digest(&json!([
            image.as_ref().map(|image| &image.tag),
            env!("CARGO_PKG_VERSION"),
            self.engine.name(),
            [&snapshot.digest, &snapshot.git_digest],
            settings,
            parts.iter().map(|part| &part.id).collect_vec(),
            environment::of_the_cell(cell, &settings, &parts),
            environment::passed_on(&settings),
            cell.verdict.gcc_is_too_new,
            mounted,
        ]));
        Ok(LockedCell { cell: cell.clone(), settings, parts, snapshot, mounts, image, key })
    }

    /// Fetches whatever the cell lacks. The parts come back in their order.
    pub async fn provision(&self, cell: &LockedCell) -> Result<Vec<Arc<Ready>>> {
        match (&self.engine, &cell.image) {
            (Engine::Docker(docker), Some(image)) => {
                let os = self.provider.ready(&cell.parts[0], &self.engine).await?;
                self.provider.store.hold(&image.tag).await?;
                let libraries = docker.build_cell_image(image, &os, &cell.cell.id).await?;
                let inside = |part: &Arc<Part>| {
                    Arc::new(Ready::elsewhere(
                        part.clone(),
                        libraries.join(within_root(&part.role().prefix())),
                    ))
                };
                return Ok(cell.parts.iter().map(inside).collect());
            }
            (Engine::Docker(docker), None) if docker.is_remote => {
                return Err(bad_input!(
                    "this command cannot use a remote Docker daemon. Use --engine apptainer"
                ));
            }
            _ => {}
        }
        let ready = async |part: &Arc<Part>| {
            let ready = self.provider.ready(part, &self.engine).await?;
            if Arc::ptr_eq(part, &cell.parts[0]) {
                self.engine.prepare(&ready).await?;
            }
            anyhow::Ok(ready)
        };
        let (engine, parts) = tokio::join!(
            self.engine.warm_up(),
            futures::future::join_all(cell.parts.iter().map(ready))
        );
        engine.and(parts.into_iter().collect())
    }
}

impl LockedCell {
    /// The project's folder, as the cell sees it.
    pub fn folder(&self) -> PathBuf {
        Path::new(paths::SOURCE).join(&self.snapshot.project).components().collect()
    }
}

fn user_mount(snapshot: &Snapshot, source: &Path, target: &Path) -> Result<Mount> {
    let real = source
        .canonicalize()
        .map_err(|error| bad_input!("cannot mount {}: {error}. Mend `mounts`", source.display()))?;
    if target.is_absolute() {
        return Ok(Mount::read_only(real, target));
    }
    let from_root = pathdiff::diff_paths(Path::new("/").join(within_root(source)), &snapshot.root)
        .unwrap_or_default();
    let target = Path::new("/").join(within_root(&Path::new(paths::SOURCE).join(from_root)));
    match paths::taken_by_the_cell(&target) {
        Some(taken) => Err(bad_input!(
            "mounting {} would hide the cell's {taken}. Give it a place, as in PATH:/mnt/data",
            source.display()
        )),
        None => Ok(Mount::read_only(real, target)),
    }
}
