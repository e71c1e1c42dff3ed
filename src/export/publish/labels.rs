//! What an image says about itself.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Flavor;
use crate::{export::runtime::LaidOut, model::results::Revision};

pub(crate) type Labels = BTreeMap<String, String>;

pub(crate) fn of(
    built: &LaidOut,
    source: &Revision,
    flavor: Flavor,
    tested_on: &[String],
) -> Labels {
    let code = built.record.with_kernels.iter().map(|artifact| &artifact.file);
    let (sass, ptx) = (code.clone().flat_map(|file| &file.sass), code.flat_map(|file| &file.ptx));
    let drivers = built.record.with_kernels.iter().filter_map(|artifact| {
        artifact.runs_on.native_driver.as_ref().or(artifact.runs_on.ptx_driver.as_ref())
    });
    let own = [
        ("cell", built.cell.id.clone()),
        ("flavor", format!("{flavor:?}").to_lowercase()),
        ("archs", sass.chain(ptx).unique().join(" ")),
        ("lowest-driver", drivers.max().iter().join("")),
        ("gpu-tests", if tested_on.is_empty() { "not run" } else { "passed" }.to_owned()),
        ("tested-on", tested_on.join(", ")),
        ("source-digest", source.digest.clone()),
    ];
    let versions =
        built.record.versions.iter().map(|(name, version)| (name.as_str(), version.clone()));
    let own = versions.chain(own).map(|(name, value)| (format!("cuda-matrix.{name}"), value));
    let standard = [
        ("title", Some(&source.name)),
        ("revision", source.commit.as_ref()),
        ("version", source.description.as_ref()),
    ];
    let standard = standard.into_iter().filter_map(|(name, value)| {
        Some((format!("org.opencontainers.image.{name}"), value?.clone()))
    });
    own.chain(standard).filter(|(_, value)| !value.is_empty()).collect()
}
