//! Nix: each part is a derivation, and the project is built in Nix's sandbox.
//!
//! What needs the network, a GPU or a terminal runs outside it, through Apptainer, on the same
//! parts.

pub(crate) mod crates;
pub(crate) mod language;
pub(crate) mod limits;
mod store;
mod task;
pub(crate) mod tools;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use self::{
    language::literal,
    store::{NixDownload, NixStore, Recipe},
};
use super::{
    apptainer::{self, Apptainer},
    launch::{Ending, Launch, Watch, interact_with, run_program},
};
use crate::{
    base::memo::Memo,
    model::{mount::Mount, pins::Source},
    parts::{part::Part, provider::Provider, recipe, store::Ready},
};

pub(crate) struct Nix {
    provider: Arc<Provider>,
    store: NixStore,
    outside: Apptainer,
    library: Memo<(), String>,
    parts: Memo<String, Arc<Ready>>,
    /// By project folder.
    crates: Memo<PathBuf, Option<PathBuf>>,
}

impl Nix {
    pub(crate) async fn connect(provider: &Arc<Provider>) -> Result<Self> {
        if which::which("nix-build").is_err() {
            bail!(
                "--engine nix needs Nix, and there is no nix-build on the PATH. Install it (on \
                 Debian, nix-bin is enough), or use another engine"
            );
        }
        if let Some(fault) = apptainer::namespace_fault() {
            bail!(
                "Nix's sandbox needs user namespaces, and making one failed ({fault}). Have them \
                 allowed ({}), or use --engine docker",
                apptainer::NAMESPACE_SETTINGS
            );
        }
        Ok(Self {
            store: NixStore::open(provider).await?,
            outside: Apptainer::new(provider.clone()),
            provider: provider.clone(),
            library: Memo::default(),
            parts: Memo::default(),
            crates: Memo::default(),
        })
    }

    /// An expression for library.nix with its tools, which come from conda-forge.
    async fn library(&self) -> Result<String> {
        let make = async {
            let environment = self.provider.tool(&tools::request()).await?;
            let folder = literal(&json!(fs_err::canonicalize(&environment.root)?));
            let expression = format!("({}) (/. + {folder})", language::file("tools.nix"));
            let recipe = Recipe { title: "its tools", expression, archives: Vec::new() };
            let tools = self.store.build(&self.provider, recipe).await;
            let tools = literal(&json!(tools.context("cannot start a build in Nix's sandbox")?));
            Ok(format!("(({}) (builtins.storePath {tools}))", language::file("library.nix")))
        };
        self.library.get((), make).await
    }

    /// Builds what a function of the library makes of `arguments`, and gives its folder on this
    /// machine.
    async fn build(
        &self,
        title: &str,
        function: &str,
        arguments: &[Value],
        archives: Vec<NixDownload<'_>>,
    ) -> Result<PathBuf> {
        let arguments = itertools::join(arguments.iter().map(literal), " ");
        let expression = format!("{}.{function} {arguments}", self.library().await?);
        let built = self.store.build(&self.provider, Recipe { title, expression, archives }).await;
        Ok(self.store.on_this_machine(&built.with_context(|| format!("cannot get {title}"))?))
    }

    pub(crate) async fn part(&self, part: &Arc<Part>) -> Result<Arc<Ready>> {
        self.parts.get(part.id.clone(), async { self.make_part(part).await.map(Arc::new) }).await
    }

    async fn make_part(&self, part: &Arc<Part>) -> Result<Ready> {
        limits::check_root(part)?;
        if let Some(folder) = &part.folder {
            return Ok(Ready::elsewhere(part.clone(), folder.clone()));
        }
        let installer = match part.pin.source {
            Source::Conda => Some(self.provider.part(&recipe::micromamba()).await?),
            _ => None,
        };
        let mut archives = Vec::new();
        for Part { pin, .. } in installer.as_deref().into_iter().chain([&**part]) {
            archives.extend(pin.archives.iter().map(|archive| NixDownload {
                source: pin.source,
                name: archive.file_name(),
                archive,
            }));
        }
        let recipe = |part| recipe::describe(&self.provider, part).map(|it| recipe::for_nix(&it));
        let arguments = [json!(installer.as_ref().map(recipe).transpose()?), recipe(part)?];
        let root = self.build(&part.request.title(), "part", &arguments, archives).await?;
        Ok(Ready::elsewhere(part.clone(), root))
    }

    /// `launch` with the project's crates.
    async fn with_crates<'a>(&self, launch: &Launch<'a>) -> Result<Launch<'a>> {
        let mut mounts = launch.mounts.clone();
        if let Some(project) = launch.crates_of {
            let make = async {
                let Some(crates) = crates::locked(project, &self.provider.sources.web).await?
                else {
                    return Ok(None);
                };
                let mut archives = Vec::new();
                for (name, archive) in &crates.archives {
                    archives.push(NixDownload { source: Source::Own, name: name.clone(), archive });
                }
                let title = "the crates in Cargo.lock";
                self.build(title, "vendor", &[crates.describe()], archives).await.map(Some)
            };
            let folder = self.crates.get(project.to_owned(), make).await?;
            mounts.extend(folder.map(|folder| Mount::read_only(folder, crates::FOLDER)));
        }
        Ok(Launch { mounts, ..launch.clone() })
    }

    pub(crate) async fn run(&self, launch: &Launch<'_>, watch: &mut Watch<'_>) -> Result<Ending> {
        let launch = self.with_crates(launch).await?;
        let is_sandboxed =
            launch.is_hermetic && self.store.as_nix_sees(&launch.root.folder).is_some();
        match is_sandboxed {
            true => task::run(&self.store, &self.library().await?, &launch, watch).await,
            false => run_program(self.outside.command(&launch).await?, watch).await,
        }
    }

    pub(crate) async fn interact(&self, launch: &Launch<'_>) -> Result<i32> {
        let launch = self.with_crates(launch).await?;
        interact_with(self.outside.command(&launch).await?).await
    }
}
