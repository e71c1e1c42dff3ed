//! A cell with everything settled that decides what it builds and how it is tested.

pub(crate) mod image;
pub(crate) mod interior;
pub(crate) mod loader;
pub(crate) mod mounts;
pub(crate) mod needs;
pub(crate) mod script;
pub(crate) mod setup_py;
pub(crate) mod variables;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::{interior::Interior, loader::CellView, setup_py::SetupPy};
use crate::{
    base::{machine, secret, templates, text},
    config::settings::Settings,
    model::{mount::Mount, paths, platform::Platform, request::Role, tests::TestSpec},
    parts::{part::Part, recipe::ImageRecipe, store::Ready},
    plan::Cell,
    project::Snapshot,
};

/// Nothing has been fetched yet.
pub(crate) struct CellSpec {
    pub cell: Cell,
    pub settings: Settings,
    /// The OS comes first.
    pub parts: Vec<Arc<Part>>,
    /// Those that only the tests have.
    pub test_parts: Vec<Arc<Part>>,
    pub snapshot: Arc<Snapshot>,
    pub setup_py: SetupPy,
    /// The user's `mounts`, each with a fingerprint of what it holds.
    pub mounts: Vec<(Mount, String)>,
    /// Under `--image`.
    pub image: Option<ImageRecipe>,
    pub interior: Interior,
    /// The name of what runs it.
    pub engine: &'static str,
}

/// A digest of each thing that decides what a build makes, by what `-v` calls it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BuildKey(BTreeMap<String, String>);

impl CellSpec {
    pub(crate) fn platform(&self) -> Platform {
        self.parts[0].request.platform
    }

    /// A build is reused only if this is the same.
    pub(crate) fn build_key(&self) -> BuildKey {
        let Interior { variables, secrets, run_files, .. } = &self.interior;
        let program = (env!("VERIFIER"), templates::built_in(script::TEMPLATE), run_files);
        let mounted = self.mounts.iter().map(|(_, fingerprint)| fingerprint).collect_vec();
        let digests = [
            ("matrix's own version", text::digest(&(env!("CARGO_PKG_VERSION"), program))),
            ("the engine", text::digest(&(self.engine, self.image.as_ref().map(|it| &it.tag)))),
            ("the project's files", self.snapshot.digest.clone()),
            ("git's commit, branch or tags", text::digest(&self.snapshot.git_digest)),
            ("the settings", text::digest(&(self.settings.of_the_build(), variables))),
            ("the parts", text::digest(&ids(&self.parts))),
            ("the values of `pass_env`", text::digest(&secret::revealed(secrets).collect_vec())),
            ("what `mounts` holds", text::digest(&mounted)),
        ];
        BuildKey(digests.into_iter().map(|(name, digest)| (name.to_owned(), digest)).collect())
    }

    /// Of what was built, whoever built it and whatever git calls it.
    pub(crate) fn source_key(&self) -> String {
        let mounted = self.mounts.iter().map(|(_, fingerprint)| fingerprint).collect_vec();
        let settings = (self.settings.of_the_build(), &self.interior.variables);
        text::digest(&(&self.snapshot.digest, settings, ids(&self.parts), mounted))
    }

    /// Of what `tests` run on a build. A time limit changes no answer that they give.
    pub(crate) fn test_key(&self, tests: &[TestSpec]) -> String {
        let timeless = tests.iter().map(|test| TestSpec { timeout: None, ..test.clone() });
        text::digest(&(timeless.collect_vec(), ids(&self.test_parts)))
    }

    /// Of what `packages` names, and of what `pip` does.
    pub(crate) fn package_versions(&self) -> (BTreeMap<String, String>, BTreeMap<String, String>) {
        let of = |roles: &[Role]| {
            let parts = self.parts.iter().filter(|part| roles.contains(part.role()));
            parts.flat_map(|part| part.versions_asked_for()).collect()
        };
        (of(&[Role::Cuda, Role::Packages]), of(&[Role::Pip]))
    }

    pub(crate) fn has_only_public_indexes(&self) -> bool {
        let other_indexes = ["MATRIX_PIP_INDEX", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"];
        self.settings.pip_index.is_none()
            && !self.settings.pip.iter().any(|requirement| requirement.contains("://"))
            && other_indexes.into_iter().all(|name| machine::variable(name).is_none())
    }

    pub(crate) fn user_mounts(&self) -> impl Iterator<Item = Mount> {
        self.mounts.iter().map(|(mount, _)| mount.clone())
    }

    /// The folders of the project's copy that something is mounted on.
    pub(crate) fn mount_points(&self) -> Vec<PathBuf> {
        let folders = self.user_mounts().filter(|mount| mount.source.is_dir());
        folders.filter_map(|it| Some(it.target.strip_prefix(paths::SOURCE).ok()?.into())).collect()
    }

    /// The cell's files, as seen from this machine. `searched` holds its loader's folders.
    pub(crate) fn view(
        &self,
        parts: &[Arc<Ready>],
        workspace: &Path,
        searched: &[PathBuf],
    ) -> CellView {
        let own = mounts::of_workspace(workspace).into_iter();
        let own = own.filter(|mount| mount.target != Path::new(paths::TMP));
        let mounts = mounts::of_parts(parts).chain(own).chain(self.user_mounts());
        CellView::new(mounts.collect(), &self.interior, searched)
    }
}

fn ids(parts: &[Arc<Part>]) -> Vec<&String> {
    parts.iter().map(|part| &part.id).collect()
}

impl BuildKey {
    pub(crate) fn digest(&self) -> String {
        text::digest(self)
    }

    pub(crate) fn changed_since(&self, earlier: &Self) -> Vec<&str> {
        let changed = self.0.iter().filter(|(name, digest)| earlier.0.get(*name) != Some(digest));
        changed.map(|(name, _)| name.as_str()).collect()
    }
}
