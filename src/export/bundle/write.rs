//! Writes a bundle, one cell after another.

use std::{
    collections::HashMap,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;

use super::{FORMAT, MANIFEST, Manifest, PackedCell, root_of, uncontained};
use crate::{
    base::{files::within_root, secret},
    export::runtime::{LaidOut, Node, Purpose, Runtime, header},
    model::{
        results::{CellResult, Results},
        tests::TestSpec,
    },
    pipeline::built::BuiltCode,
};

const COMPRESSION_LEVEL: i32 = 6;

pub(crate) struct Writer {
    tar: tar::Builder<zstd::Encoder<'static, File>>,
    manifest: Manifest,
    allows_env_values: bool,
    /// Each file is stored once, however many cells have it.
    stored: HashMap<blake3::Hash, PathBuf>,
}

impl Writer {
    /// The cells of `results` are left out, until each is added.
    pub(crate) fn new(file: File, results: &Results, allows_env_values: bool) -> Result<Self> {
        let mut packed = zstd::Encoder::new(file, COMPRESSION_LEVEL)?;
        packed.include_checksum(true)?;
        let results = Results { cells: Vec::new(), ..results.clone() };
        Ok(Self {
            tar: tar::Builder::new(packed),
            manifest: Manifest { format: FORMAT, results, cells: Vec::new() },
            allows_env_values,
            stored: HashMap::new(),
        })
    }

    pub(crate) fn add(&mut self, built: &LaidOut, result: CellResult) -> Result<()> {
        let (cell, settings) = (&built.spec, &built.spec.settings);
        let mut runtime = Runtime::of(built, Purpose::Test, self.allows_env_values)?;
        let (library_folders, glibc) = uncontained::provide_for(&mut runtime, built);
        let public =
            |test: &TestSpec| TestSpec { run: secret::without_logins(&test.run), ..test.clone() };
        let root = root_of(self.manifest.cells.len());
        runtime.contents.0.iter().try_for_each(|(path, node)| self.append(&root, path, node))?;
        self.manifest.cells.push(PackedCell {
            tests: built.cell.tests.iter().map(public).collect(),
            code: BuiltCode { glibc, left_out: runtime.left_out, ..built.cell.code.clone() },
            folder: cell.interior.folder.clone(),
            variables: runtime.variables,
            pass_env: settings.pass_env.clone(),
            network: settings.network,
            timeout_seconds: settings.timeout.map(|limit| limit.as_secs().max(1)),
            expect_failure: settings.expect_failure.clone(),
            library_folders,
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

    pub(crate) fn finish(mut self) -> Result<()> {
        let Results { pins, cells, .. } = &mut self.manifest.results;
        pins.retain(|part, _| cells.iter().flat_map(|cell| &cell.parts).contains(part));
        let manifest = Node::Text(serde_json::to_string_pretty(&self.manifest)?);
        manifest.append(&mut self.tar, Path::new(""), Path::new(MANIFEST))?;
        Ok(self.tar.into_inner()?.finish()?.sync_all()?)
    }
}
