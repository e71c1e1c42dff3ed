//! Writes a bundle, one cell after another.

use std::{
    collections::HashMap,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;

use super::{FORMAT, MANIFEST, Manifest, Test, host, root_of};
use crate::{
    base::files::within_root,
    export::runtime::{Built, Node, Purpose, Runtime, header},
    model::{
        paths,
        results::{CellResult, Results},
    },
};

const COMPRESSION_LEVEL: i32 = 6;

pub struct Writer {
    tar: tar::Builder<zstd::Encoder<'static, File>>,
    manifest: Manifest,
    /// matrix.yaml, which can hold the login of a package index.
    matrix_file: PathBuf,
    allows_env_values: bool,
    /// Each file is stored once, however many cells have it.
    stored: HashMap<blake3::Hash, PathBuf>,
}

impl Writer {
    /// The cells of `results` are left out, until each is added.
    pub fn new(
        file: File,
        results: &Results,
        matrix_file: PathBuf,
        allows_env_values: bool,
    ) -> Result<Self> {
        let mut packed = zstd::Encoder::new(file, COMPRESSION_LEVEL)?;
        packed.include_checksum(true)?;
        let results = Results { cells: Vec::new(), ..results.clone() };
        Ok(Self {
            tar: tar::Builder::new(packed),
            manifest: Manifest { format: FORMAT, results, tests: Vec::new() },
            matrix_file,
            allows_env_values,
            stored: HashMap::new(),
        })
    }

    pub fn add(&mut self, built: &Built, result: CellResult) -> Result<()> {
        let (cell, settings) = (&built.cell, &built.cell.settings);
        let mut runtime = Runtime::of(built, Purpose::Test, self.allows_env_values)?;
        if let Ok(inside) = self.matrix_file.strip_prefix(&cell.snapshot.root) {
            runtime.contents.0.remove(&Path::new(paths::SOURCE).join(inside));
        }
        let (library_folders, glibc) = host::provide_for(&mut runtime, built);
        let root = root_of(self.manifest.tests.len());
        runtime.contents.0.iter().try_for_each(|(path, node)| self.append(&root, path, node))?;
        self.manifest.tests.push(Test {
            command: settings.test.clone().unwrap_or_default(),
            folder: cell.folder(),
            variables: runtime.variables,
            pass_env: settings.pass_env.clone(),
            network: settings.network,
            timeout_seconds: settings.timeout.map(|limit| limit.as_secs().max(1)),
            expect_failure: settings.expect_failure.clone(),
            library_folders,
            glibc: glibc.map(|version| version.to_string()),
        });
        // The log stays here: a build can print anything that it was given.
        self.manifest.results.cells.push(CellResult { log: None, reproduce: None, ..result });
        Ok(())
    }

    fn append(&mut self, root: &Path, path: &Path, node: &Node) -> Result<()> {
        if let Node::File(_) = node {
            let name = root.join(within_root(path));
            let first = self.stored.entry(node.fingerprint()?).or_insert(name.clone());
            if *first != name {
                return Ok(self.tar.append_link(
                    &mut header(tar::EntryType::Link, 0, 0o644),
                    name,
                    first,
                )?);
            }
        }
        node.append(&mut self.tar, root, path)
    }

    pub fn finish(mut self) -> Result<()> {
        let Results { pins, cells, .. } = &mut self.manifest.results;
        pins.retain(|part, _| cells.iter().flat_map(|cell| &cell.parts).contains(part));
        let manifest = Node::Text(serde_json::to_string_pretty(&self.manifest)?);
        manifest.append(&mut self.tar, Path::new(""), Path::new(MANIFEST))?;
        Ok(self.tar.into_inner()?.finish()?.sync_all()?)
    }
}
