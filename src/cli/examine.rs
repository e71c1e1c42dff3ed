//! `explain` and `inspect`, which need no matrix.yaml.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;

use super::args::Common;
use crate::{
    base::{
        exit::{self, bad_input},
        progress,
        text::printable,
    },
    explain, inspect,
    model::results::Artifact,
};

pub(crate) fn explain(common: &Common, log: &Path) -> Result<u8> {
    common.wants_json()?;
    let finding = match log.to_str() {
        Some("-") => explain::explain(std::io::stdin().lock()),
        _ => fs_err::File::open(log).and_then(explain::explain),
    };
    let finding = finding.map_err(|error| bad_input!("{error}"))?;
    let json = finding.as_ref().map_or(
        json!({"cause": null, "line": null, "line_number": null, "advice": null}),
        |finding| json!(finding),
    );
    common.print(json, || match &finding {
        Some(found) => format!(
            "{}\n  line {}: {}\n  {}\n",
            found.cause,
            found.line_number,
            printable(&found.line),
            found.advice
        ),
        None => "no known cause: nothing in this log points at the toolchain, the GPU or the \
                 machine\n"
            .to_owned(),
    })?;
    Ok(0)
}

pub(crate) fn inspect(common: &Common, paths: &[PathBuf]) -> Result<u8> {
    common.wants_json()?;
    let inspected: Vec<_> = paths.par_iter().map(|path| inspect::inspect_file(path)).collect();
    let (reports, errors): (Vec<_>, Vec<_>) = inspected.into_iter().partition_result();
    errors.iter().for_each(|error| progress::say(format!("error: {error:#}")));
    let files = reports
        .iter()
        .map(|report| Artifact {
            sha256: None,
            lacks: Vec::new(),
            runs_on: inspect::predict(report),
            file: report.clone(),
        })
        .collect_vec();
    common.print(json!({"files": files}), || reports.iter().map(inspect::describe).join("\n"))?;
    Ok(if errors.is_empty() { 0 } else { exit::BAD_INPUT })
}
