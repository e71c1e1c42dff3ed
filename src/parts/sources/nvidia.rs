//! NVIDIA's redistributable archives.

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use serde::Deserialize;
use url::Url;

use super::web::{self, Web};
use crate::{
    base::version::Version,
    model::{
        facts,
        packaging::{DATA, cuda_library},
        pins::{Archive, Pin, Source},
        platform::Platform,
        request::Request,
    },
};

const DEFAULT_ADDRESS: &str = "https://developer.download.nvidia.com/compute/";
const PLATFORM: &str = Platform::HOST.names().nvidia;
/// Where to start looking for the newest manifest of a release that the data does not know.
const GUESSED_PATCH: u32 = 3;

#[derive(Deserialize)]
struct File {
    relative_path: String,
    sha256: String,
    /// A number in a string.
    size: String,
}

/// Nothing, if there is no manifest for this version.
pub(crate) async fn resolve(
    web: &Web,
    request: &Request,
    version: &Version,
) -> Result<Option<Pin>> {
    let base =
        web.without_login(web.mirror(Source::Nvidia)?.map_or_else(|| DEFAULT_ADDRESS.parse(), Ok)?);
    for label in labels(version) {
        let url = base.join(&format!("cuda/redist/redistrib_{label}.json"))?;
        let unreachable = |error: anyhow::Error| {
            let message = format!("cannot read {url}. {}", web::advice(Source::Nvidia));
            anyhow!("{}", error.root_cause()).context(message)
        };
        if let Some(manifest) = web.read(&url).await.map_err(unreachable)? {
            let archives =
                archives(&url, &manifest, request).with_context(|| format!("cannot use {url}"))?;
            return Ok(archives.map(|archives| Pin::new(Source::Nvidia, Some(label), archives)));
        }
    }
    Ok(None)
}

/// Newest first.
fn labels(version: &Version) -> Vec<String> {
    let newest = match facts::cuda(version) {
        Some(release) => release.patch.as_ref().map(|label| label.parts()[2]),
        None => Some(GUESSED_PATCH),
    };
    match (version.parts(), newest) {
        // Before CUDA 11 there were only installers.
        (_, None) => Vec::new(),
        ([major], Some(_)) => vec![format!("{major}.0.0")],
        ([_, _], Some(newest)) => {
            (0..=newest).rev().map(|patch| format!("{version}.{patch}")).collect()
        }
        _ => vec![version.to_string()],
    }
}

/// Nothing for the manifests before 11.4.2, which hold only a few components.
fn archives(url: &Url, manifest: &[u8], request: &Request) -> Result<Option<Vec<Archive>>> {
    let manifest: serde_json::Value = serde_json::from_slice(manifest)?;
    let has = |component: &&String| manifest[component.as_str()][PLATFORM].is_object();
    if !DATA.nvidia.required.iter().all(|component| has(&component)) {
        return Ok(None);
    }
    let stand_ins = DATA
        .nvidia
        .earlier_in
        .iter()
        .filter(|(component, _)| !has(component))
        .map(|(_, earlier)| earlier);
    let libraries = request
        .specs
        .iter()
        .filter_map(|spec| cuda_library(spec))
        .flat_map(|library| &library.nvidia);
    let components = DATA
        .nvidia
        .required
        .iter()
        .chain(DATA.nvidia.optional.iter().chain(stand_ins).chain(libraries).filter(has));
    let archive = |component: &String| {
        let file = File::deserialize(&manifest[component][PLATFORM])
            .with_context(|| format!("it has no {component} for {PLATFORM}"))?;
        Ok(Archive {
            url: url.join(&file.relative_path)?,
            sha256: file.sha256.to_lowercase(),
            size: file.size.parse()?,
        })
    };
    components.unique().map(archive).collect::<Result<_>>().map(Some)
}
