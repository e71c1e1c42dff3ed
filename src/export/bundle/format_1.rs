//! Reads `bundle.json` in format 1, whose cells have one test each and no list of their kernels.

use anyhow::Result;
use serde::Deserialize;

use super::{FORMAT, Manifest, PackedCell};
use crate::{
    base::version::Version,
    model::{
        results::{CellResult, Results},
        tests::{ONLY_TEST, TestSpec},
    },
    pipeline::built::BuiltCode,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct FirstManifest {
    results: Results,
    tests: Vec<FirstCell>,
}

#[derive(Deserialize)]
struct FirstCell {
    #[serde(default)]
    command: String,
    glibc: Option<Version>,
    #[serde(flatten)]
    unchanged: PackedCell,
}

pub(crate) fn read(written: serde_json::Value) -> Result<Manifest> {
    let FirstManifest { results, tests } = serde_json::from_value(written)?;
    let migrate = |(cell, result): (FirstCell, &CellResult)| PackedCell {
        tests: vec![TestSpec { name: ONLY_TEST.into(), run: cell.command, ..TestSpec::default() }],
        code: BuiltCode {
            versions: result.toolchain.clone(),
            files: result.artifacts.iter().map(|artifact| artifact.file.clone()).collect(),
            glibc: cell.glibc,
            ..BuiltCode::default()
        },
        ..cell.unchanged
    };
    let cells = tests.into_iter().zip(&results.cells).map(migrate).collect();
    Ok(Manifest { format: FORMAT, results, cells })
}
