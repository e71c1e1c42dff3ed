//! The crates in a project's Cargo.lock, as archives to fetch by hash.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Table;
use url::Url;

use crate::{
    model::pins::{Archive, is_sha256},
    parts::sources::web::Web,
    project::cargo,
};

/// Where a cell sees them. Cargo looks for settings in every folder above the project.
pub(crate) const FOLDER: &str = "/cell/.cargo";

pub(crate) struct Crates {
    /// Each with its file name.
    pub archives: Vec<(String, Archive)>,
    /// Cargo's config.toml.
    settings: String,
}

#[derive(Deserialize)]
struct CargoLock {
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<String>,
}

enum CrateRegistry {
    /// Cargo's default one, with its host.
    Default(String),
    Sparse(Url),
}

impl Package {
    /// Nothing, if it cannot be fetched by hash.
    fn origin(&self) -> Option<(CrateRegistry, &str)> {
        let (kind, index) = self.source.as_deref()?.split_once('+')?;
        let index = Url::parse(index).ok()?;
        let registry = match kind {
            "sparse" => CrateRegistry::Sparse(index),
            "registry" => {
                let host = index.path().strip_circumfix("/rust-lang/", "-index")?;
                CrateRegistry::Default(host.to_owned())
            }
            _ => return None,
        };
        Some((registry, self.checksum.as_deref().filter(|sum| is_sha256(sum))?))
    }

    /// `pattern` is the `dl` of a registry's config.json.
    fn address(&self, pattern: &str, checksum: &str) -> String {
        let letters = |skip, take| self.name.chars().skip(skip).take(take).collect::<String>();
        let prefix = match self.name.len() {
            length @ ..=2 => length.to_string(),
            3 => format!("3/{}", letters(0, 1)),
            _ => format!("{}/{}", letters(0, 2), letters(2, 2)),
        };
        let filled = pattern
            .replace("{crate}", &self.name)
            .replace("{version}", &self.version)
            .replace("{prefix}", &prefix)
            .replace("{lowerprefix}", &prefix.to_lowercase())
            .replace("{sha256-checksum}", checksum);
        match filled == pattern {
            true => format!("{pattern}/{}/{}/download", self.name, self.version),
            false => filled,
        }
    }
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    toml::from_str(&fs_err::read_to_string(path).ok()?).ok()
}

/// What the project needs from outside. Nothing, if that is not known.
fn packages(project: &Path) -> Option<Vec<Package>> {
    let project = project.canonicalize().ok()?;
    let root = cargo::workspace_root(&project).unwrap_or_else(|| project.clone());
    let vendors = |settings: Table| {
        let sources = settings.get("source").and_then(toml::Value::as_table);
        sources.is_some_and(|sources| sources.values().any(|it| it.get("directory").is_some()))
    };
    let mut settings = [&project, &root]
        .into_iter()
        .cartesian_product([".cargo/config.toml", ".cargo/config"])
        .filter_map(|(folder, name)| read(&folder.join(name)));
    if settings.any(vendors) {
        return Some(Vec::new());
    }
    let lock: CargoLock = read(&root.join("Cargo.lock"))?;
    Some(lock.package.into_iter().filter(|package| package.source.is_some()).collect())
}

/// Why cargo would need the network, with the next step.
pub(crate) fn fault(project: &Path) -> Option<String> {
    let Some(packages) = packages(project) else {
        let manifest = cargo::manifest(project)?;
        let is_local =
            |it: &cargo_toml::Dependency| it.detail().is_some_and(|it| it.path.is_some());
        return (!cargo::dependencies(&manifest).all(is_local)).then(|| {
            "it has no Cargo.lock to take its crates from. Run `cargo generate-lockfile`".to_owned()
        });
    };
    let package = packages.iter().find(|package| package.origin().is_none())?;
    Some(format!(
        "Cargo.lock takes `{}` from git or from a git index, so Nix cannot fetch it by hash. Run \
         `cargo vendor`, or set `fetch: cargo fetch`",
        package.name
    ))
}

/// Those crates that can be fetched by hash, if there are any.
pub(crate) async fn locked(project: &Path, web: &Web) -> Result<Option<Crates>> {
    let (mut archives, mut sources) = (Vec::new(), Table::new());
    let mut patterns = std::collections::HashMap::new();
    for package in packages(project).unwrap_or_default() {
        let Some((registry, checksum)) = package.origin() else { continue };
        let mut source = toml::toml! { replace-with = "matrix" };
        let (name, pattern) = match registry {
            CrateRegistry::Default(host) => {
                ("crates-io".to_owned(), format!("https://static.{host}/crates"))
            }
            CrateRegistry::Sparse(index) => {
                let index = web.without_login(index);
                if !patterns.contains_key(&index) {
                    patterns.insert(index.clone(), download_pattern(&index, web).await?);
                }
                source.insert("registry".to_owned(), format!("sparse+{index}").into());
                (index.to_string(), patterns[&index].clone())
            }
        };
        sources.insert(name, source.into());
        let url = web.without_login(package.address(&pattern, checksum).parse()?);
        let name = format!("{}-{}.crate", package.name, package.version).replace('/', "_");
        archives.push((name, Archive { url, sha256: checksum.to_owned(), size: 0 }));
    }
    let vendor = format!("{FOLDER}/vendor");
    sources.insert("matrix".to_owned(), toml::toml! { directory = vendor }.into());
    let settings = toml::toml! { source = sources }.to_string();
    Ok((!archives.is_empty()).then_some(Crates { archives, settings }))
}

async fn download_pattern(index: &Url, web: &Web) -> Result<String> {
    let read = async {
        let text = web.read(&index.join("config.json")?).await?.context("it has no config.json")?;
        let settings: Value = serde_json::from_slice(&text)?;
        Ok::<_, anyhow::Error>(settings["dl"].as_str().context("it names no `dl`")?.to_owned())
    };
    read.await.with_context(|| format!("cannot ask the registry {index} where its crates are"))
}

impl Crates {
    /// As `vendor` in library.nix takes them.
    pub(crate) fn describe(&self) -> Value {
        let archives = self.archives.iter().map(|(name, Archive { url, sha256, .. })| {
            json!({"url": url, "name": name, "sha256": sha256})
        });
        json!({"settings": self.settings, "archives": archives.collect_vec()})
    }
}
