//! What all the cells of one matrix.yaml share in one command.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Result;
use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use super::{
    built::BuiltTree, container::Assembly, deliver::Deliveries, kept::KeptBuild, runner::Runner,
    usage::Gate, workspace::Workspace,
};
use crate::{
    base::{exit::bad_input, files, machine, memo::Memo, text},
    config::{Matrix, settings::Settings},
    engine::{Choice, Demands, Engine},
    model::{axis::Axis, facts, mount::Mount, results::Revision},
    parts::{
        provider::{Policy, Provider},
        recipe::ImageRecipe,
        store::Ready,
    },
    plan::Cell,
    project::{self, NotSource, Snapshot},
    spec::{
        CellSpec, image,
        interior::Interior,
        mounts::{self, Covers},
        needs,
        setup_py::SetupPy,
    },
    toolchain::recorder::Recorder,
};

pub(crate) struct Session {
    pub matrix: Matrix,
    pub runner: Runner,
    /// Where this command writes, which may lie inside the project without being part of it.
    pub outputs: Vec<PathBuf>,
    /// Each cell runs in the image that its rendered Dockerfile builds.
    pub uses_images: bool,
    snapshots: Memo<(PathBuf, Vec<String>), Arc<Snapshot>>,
    fingerprints: Memo<PathBuf, String>,
    recorder: Memo<(), Arc<Recorder>>,
    untouched_copies: Memo<String, Arc<Workspace>>,
    repairs: AtomicUsize,
    doomed: Mutex<Vec<KeptBuild>>,
}

/// A cell's parts, fetched.
pub(crate) struct Provisioned {
    /// The OS comes first.
    pub parts: Vec<Arc<Ready>>,
    pub assembly: Assembly,
}

impl Session {
    pub(crate) async fn open(matrix: Matrix, engine: Choice, policy: Policy) -> Result<Self> {
        let provider = Provider::new(Some(matrix.lock_path()), policy)?;
        Self::with_provider(matrix, engine, provider.into()).await
    }

    pub(crate) async fn with_provider(
        matrix: Matrix,
        engine: Choice,
        provider: Arc<Provider>,
    ) -> Result<Self> {
        let engine = Engine::connect(engine, &provider).await?;
        let runner = Runner::new(engine, provider, &matrix.path, CancellationToken::new()).await?;
        let outputs = machine::output_files();
        // The next run finds them in the project's folder too. A full disk must not stop this one.
        Deliveries::remember(&runner.state, outputs.clone()).ok();
        Ok(Self {
            matrix,
            runner,
            outputs,
            uses_images: false,
            snapshots: Memo::default(),
            fingerprints: Memo::default(),
            recorder: Memo::default(),
            untouched_copies: Memo::default(),
            repairs: AtomicUsize::new(0),
            doomed: Mutex::default(),
        })
    }

    /// For the commands that can run cells as images.
    pub(crate) fn allow_images(&mut self, is_asked_for: bool) -> Result<()> {
        self.uses_images = self.runner.engine.uses_images(is_asked_for)?;
        Ok(())
    }

    /// Refuses, before anything starts, a cell that cannot be built here.
    pub(crate) fn check(&self, cell: &Cell) -> Result<()> {
        let settings = cell.settings();
        if settings.build.is_none() {
            return Err(bad_input!(
                "{} has no `build` command. Add one to matrix.yaml, as in `build: make`",
                cell.id
            ));
        }
        self.runner.engine.check(&cell.id, &demands(&self.matrix, cell, &settings))
    }

    pub(crate) async fn snapshot(&self, settings: &Settings) -> Result<Arc<Snapshot>> {
        let project = needs::project_folder(&self.matrix, settings).to_owned();
        self.snapshots
            .get((project.clone(), settings.ignore.clone()), async {
                let store = &self.runner.provider.store;
                let ours = [self.matrix.lock_path(), store.folder.clone(), store.work.clone()];
                let outputs = self
                    .outputs
                    .iter()
                    .cloned()
                    .chain(Deliveries::load(&self.runner.state).paths());
                let not_source = NotSource {
                    hidden: ours.iter().map(|path| files::real_path(path)).collect(),
                    outputs: outputs.map(|path| files::real_path(&path)).collect(),
                    matrix_file: self.matrix.path.clone(),
                    ignored: project::ignored::Ignored::new(
                        &files::real_path(&project),
                        &settings.ignore,
                    )?,
                };
                let state = self.runner.state.clone();
                files::blocking(move || Snapshot::take(&project, &not_source, &state).map(Arc::new))
                    .await
            })
            .await
    }

    /// A copy of the project in which nothing ever runs.
    pub(super) async fn untouched_copy(&self, spec: &CellSpec) -> Result<Arc<Workspace>> {
        let make = async {
            let workspace = Workspace::create(&self.runner.provider.store.work)?;
            BuiltTree::untouched(spec).restore(&workspace).await.map(|()| Arc::new(workspace))
        };
        let key = format!("{:p} {:?}", spec.snapshot, spec.mount_points());
        self.untouched_copies.get(key, make).await
    }

    /// What is being built.
    pub(crate) async fn revision(&self) -> Result<Revision> {
        let name = self.matrix.folder.file_name().unwrap_or_default().to_string_lossy();
        let mut revision = Revision {
            name: name.into_owned(),
            settings: self.matrix.setting_digests(),
            ..Revision::default()
        };
        let overrides = self.matrix.overrides.iter().map(|(_, settings)| settings);
        let elsewhere = overrides.filter(|settings| settings.project.is_some());
        let elsewhere = elsewhere.map(|over| self.matrix.settings.clone().overlaid(over));
        for settings in [self.matrix.settings.clone()].into_iter().chain(elsewhere) {
            let snapshot = self.snapshot(&settings).await?;
            if revision.digest.is_empty() {
                (revision.commit, revision.description) = snapshot.revision();
            }
            revision.digest = text::digest(&(&revision.digest, &snapshot.digest));
        }
        Ok(revision)
    }

    /// Locks the cell's parts and reads the project.
    pub(crate) async fn specify(&self, cell: &Cell) -> Result<CellSpec> {
        let (provider, settings) = (&self.runner.provider, cell.settings());
        let snapshot = self.snapshot(&settings).await?;
        let parts = provider.parts(&needs::of_the_build(&self.matrix, cell, &settings)?).await?;
        let mut mounts = Vec::new();
        for (target, source) in &settings.mounts {
            let mount = mounts::of_the_user(&snapshot, source, target)?;
            let folder = mount.source.clone();
            let fingerprint = files::blocking(move || project::fingerprint(&folder));
            mounts.push((mount.clone(), self.fingerprints.get(mount.source, fingerprint).await?));
        }
        let image = match self.uses_images {
            true => Some(image::DOCKERFILE.render(&self.matrix, provider, cell).await?),
            false => None,
        };
        let mut interior = Interior::of(cell, &settings, &parts, &snapshot.project)?;
        let setup_py = SetupPy::of(&snapshot);
        for (name, value) in setup_py.switches.clone() {
            interior.variables.entry(name).or_insert(value);
        }
        Ok(CellSpec {
            cell: cell.clone(),
            interior,
            test_parts: provider.parts(&needs::of_the_tests(cell, &settings)).await?,
            image: image.map(ImageRecipe::new),
            engine: self.runner.engine.name(),
            settings,
            parts,
            snapshot,
            setup_py,
            mounts,
        })
    }

    /// Checks the cell's parts file by file, and fetches whatever they have lost.
    pub(crate) async fn mend(&self, spec: &CellSpec) -> Result<()> {
        for part in spec.parts.iter().chain(&spec.test_parts) {
            if Box::pin(self.runner.engine.mend(part)).await? {
                self.repairs.fetch_add(1, Ordering::Relaxed);
            }
        }
        Ok(())
    }

    /// Failing to only leaves them larger.
    pub(crate) async fn trim_compile_caches(&self) {
        let overrides = self.matrix.overrides.iter().map(|(_, settings)| settings);
        let all = overrides.chain([&self.matrix.settings]);
        for project in
            all.map(|it| files::real_path(needs::project_folder(&self.matrix, it))).unique()
        {
            let provider = self.runner.provider.clone();
            files::blocking(move || provider.store.trim_compile_caches(&project)).await.ok();
        }
    }

    /// How many times a part has been mended.
    pub(crate) fn repairs(&self) -> usize {
        self.repairs.load(Ordering::Relaxed)
    }

    /// The build is removed when this command ends.
    pub(crate) fn forget_at_the_end(&self, build: KeptBuild) {
        self.doomed.lock().expect("not poisoned").push(build);
    }

    /// Fetches whatever the cell lacks.
    pub(crate) async fn provision(&self, spec: &CellSpec, for_tests: bool) -> Result<Provisioned> {
        let Runner { engine, provider, .. } = &self.runner;
        let recorder = async { Recorder::install(&provider.store).await.map(Arc::new) };
        let (provisioned, recorder) = tokio::join!(
            engine.provision(&spec.parts, spec.image.as_ref()),
            self.recorder.get((), recorder)
        );
        let (root, mut parts) = provisioned?;
        let covers = Covers::of(&parts, &*recorder?, spec.image.is_some());
        let in_root = if spec.image.is_some() { parts.len() } else { 1 };
        for part in spec.test_parts.iter().filter(|_| for_tests) {
            parts.push(engine.ready(part).await?);
        }
        let git = spec.snapshot.git_objects().map(|(from, to)| Mount::read_only(from, to));
        let mounts = git.chain(mounts::of_parts(&parts[in_root..])).chain(spec.user_mounts());
        let assembly = Assembly {
            root,
            mounts: mounts.collect(),
            covers,
            gates: match spec.image.is_none() && engine.shares_folders() {
                true => parts
                    .iter()
                    .filter_map(|ready| Gate::of(ready.part.role(), &ready.root))
                    .collect(),
                false => Vec::new(),
            },
            project: Some(spec.snapshot.root.join(&spec.snapshot.project)),
        };
        Ok(Provisioned { parts, assembly })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.doomed.get_mut().into_iter().flatten().for_each(|build| _ = build.clear());
    }
}

/// Needs neither the lock nor the network.
pub(crate) fn demands<'a>(matrix: &'a Matrix, cell: &Cell, settings: &'a Settings) -> Demands<'a> {
    let os = cell.text(&Axis::Os).unwrap_or_default();
    Demands {
        installs_its_os: facts::system(os).is_none_or(|system| !system.is_made_from_archives())
            || settings.image.is_some()
            || matrix.own_parts.contains_key(&(Axis::Os, os.to_owned())),
        asks_for_network: settings.network == Some(true),
        crates_of: settings.fetch.is_none().then(|| needs::project_folder(matrix, settings)),
    }
}
