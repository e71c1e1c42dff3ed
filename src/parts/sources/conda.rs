//! conda-forge, solved in process by rattler.

use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
    sync::OnceLock,
};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use rattler_conda_types::{Channel, ChannelConfig, RepoDataRecord, Subdir};
use rattler_repodata_gateway::{Gateway, RepoData};

use super::{
    solver::{Puzzle, cuda_constraints},
    web::{self, Web},
};
use crate::{
    base::{
        exit::{bad_input, is_bad_input},
        files,
        version::Version,
    },
    model::{
        axis::Axis,
        packaging::{DATA, FORTRAN, axis_that_supplies, match_spec, package_name},
        pins::{self, Archive, Pin, Source},
        request::{Request, Role},
    },
};

/// nvcc's own patch numbers start far above those of NVIDIA's release labels.
const HIGHEST_LABEL_PATCH: u32 = 9;
const SANITIZER: &str = "cuda-sanitizer-api";
const NVCC: &str = "cuda-nvcc-impl";
/// The OS has these, and a second copy on the loader's path would shadow it.
const OS_LIBRARIES: [&str; 5] =
    ["libgcc", "libgcc-ng", "libstdcxx", "libstdcxx-ng", "_openmp_mutex"];

pub(crate) struct Conda {
    cache: PathBuf,
    /// One for all parts, so that the index is read once.
    gateway: OnceLock<Gateway>,
}

impl Conda {
    pub(crate) fn new(cache: PathBuf) -> Self {
        Self { cache, gateway: OnceLock::new() }
    }

    pub(crate) async fn resolve(&self, web: &Web, request: &Request) -> Result<Pin> {
        let subdir = request.platform.names().conda;
        let main = match &request.role {
            Role::Gcc if request.asks_for(FORTRAN) => return self.with_fortran(web, request).await,
            Role::Clang => return self.clang(web, request).await,
            Role::Gcc | Role::NvccGcc => Some(format!("gxx_impl_{subdir}")),
            Role::Binutils => Some(format!("binutils_impl_{subdir}")),
            Role::Sanitizer => return self.sanitizer(web, request).await,
            Role::Packages => None,
            role => Some(role.name().to_owned()),
        };
        let versioned = |name: &str| match &request.version {
            Some(version) if version.starts_with('>') => format!("{name} {version}"),
            Some(version) => format!("{name} {version}.*"),
            None => name.to_owned(),
        };
        let roots = main
            .as_deref()
            .map(versioned)
            .into_iter()
            .chain(request.specs.iter().cloned())
            .collect_vec();
        self.pin(web, request, roots, Vec::new()).await
    }

    /// glibc with its headers, and the programs that an OS has.
    pub(crate) async fn root(&self, web: &Web, request: &Request, glibc: &Version) -> Result<Pin> {
        let subdir = request.platform.names().conda;
        let programs = DATA.conda.root.iter().map(|name| name.replace("{subdir}", subdir));
        let roots = [format!("sysroot_{subdir} {glibc}.*")].into_iter().chain(programs).collect();
        self.pin(web, &Request { glibc: Some(glibc.clone()), ..request.clone() }, roots, Vec::new())
            .await
    }

    /// A GCC finds only the Fortran front end of its very own release.
    async fn with_fortran(&self, web: &Web, request: &Request) -> Result<Pin> {
        let (subdir, version) = (request.platform.names().conda, version_of(request)?);
        let names = ["gxx", FORTRAN].map(|name| format!("{name}_impl_{subdir}"));
        let specs = names.each_ref().map(|name| format!("{name} {version}.*"));
        let found = self.query(web, request, &specs, false).await?;
        let [with_cxx, with_fortran] = names.each_ref().map(|name| {
            let builds = records(&found).filter(|record| name_of(record) == name);
            builds.map(|record| record.package_record.version.version()).collect::<BTreeSet<_>>()
        });
        let release = with_cxx.intersection(&with_fortran).max().ok_or_else(|| {
            bad_input!("conda-forge has no GCC {version} with Fortran. Choose another `gcc`")
        })?;
        self.pin(web, request, names.map(|it| format!("{it} =={release}")).into(), Vec::new()).await
    }

    async fn clang(&self, web: &Web, request: &Request) -> Result<Pin> {
        let version = version_of(request)?;
        let (major, line) = (version.major(), version.cut(1));
        // The package `clang` brings a GCC and settings of its own from 11 on.
        let name = if major > 10 { format!("clang-{major}") } else { "clang".to_owned() };
        // Other builds are forks, such as ROOT's.
        let builds = format!("{name} {version}.* default*");
        let found = self.query(web, request, &[builds], false).await?;
        let pin = |roots: Vec<String>| self.pin(web, request, roots, Vec::new());
        let releases = records(&found).map(|record| &record.package_record.version);
        let mut alone = None;
        for release in releases.sorted().rev().dedup() {
            let compiler = vec![format!("{name} =={release} default*")];
            let tried = unless_unreachable(pin(compiler.clone()).await)?;
            if alone.insert(tried.map(|pin| (compiler, pin))).is_ok() {
                break;
            }
        }
        let Some(alone) = alone else { return Err(self.missing(web, request, "clang").await?) };
        let (compiler, Pin { version, mut archives, .. }) = alone?;
        let extras = self.those_there(web, request, &DATA.conda.clang_extras, &line).await?;
        if let Ok(whole) = unless_unreachable(pin([&compiler[..], &extras].concat()).await)? {
            return Ok(whole);
        }
        // Some are there only for an earlier patch release, which has the same ABI.
        for extra in extras {
            let solved = unless_unreachable(pin(vec![extra]).await)?;
            archives.extend(solved.into_iter().flat_map(|pin| pin.archives));
        }
        let by_name =
            archives.into_iter().unique_by(|it| pins::package(&it.file_name()).0.to_owned());
        Ok(Pin::new(Source::Conda, version, by_name.collect()))
    }

    /// A spec for each of `names` that has a release in this line.
    async fn those_there(
        &self,
        web: &Web,
        request: &Request,
        names: &[String],
        line: &Version,
    ) -> Result<Vec<String>> {
        let subdir = request.platform.names().conda;
        let specs = names.iter().map(|it| format!("{} {line}.*", it.replace("{subdir}", subdir)));
        let mut specs = specs.collect_vec();
        let found = self.query(web, request, &specs, false).await?;
        specs.retain(|spec| records(&found).any(|record| name_of(record) == package_name(spec)));
        Ok(specs)
    }

    /// That of the cell's CUDA, or else the next newer, or else the newest.
    async fn sanitizer(&self, web: &Web, request: &Request) -> Result<Pin> {
        let wanted = version_of(request)?;
        let found = self.query(web, request, &[SANITIZER.to_owned()], false).await?;
        let release = |record: &RepoDataRecord| {
            Some(record.package_record.version.as_str().parse::<Version>().ok()?.cut(2))
        };
        let releases = records(&found).filter_map(release).sorted().collect_vec();
        let nearest = releases.iter().find(|release| **release >= wanted).or(releases.last());
        let nearest = nearest.context("conda-forge has no compute-sanitizer")?;
        self.pin(web, request, vec![format!("{SANITIZER} {nearest}.*")], Vec::new()).await
    }

    /// Nothing, if conda-forge lacks this release.
    pub(crate) async fn cuda(
        &self,
        web: &Web,
        request: &Request,
        version: &Version,
    ) -> Result<Option<Pin>> {
        let line = version.cut(2);
        let mut constraints = cuda_constraints(&line.to_string()).to_vec();
        let mut nvcc = format!("{NVCC} {version}.*");
        if version.parts().get(2).is_some_and(|patch| *patch <= HIGHEST_LABEL_PATCH) {
            // Only the metapackages say which components a release label stands for.
            let metapackages =
                [format!("cuda-compiler =={version}"), format!("cuda-libraries-dev =={version}")];
            let found = self.query(web, request, &metapackages, false).await?;
            let components = found
                .iter()
                .flat_map(RepoData::iter)
                .flat_map(|record| &record.package_record.depends);
            constraints.extend(components.filter(|spec| spec.contains(' ')).cloned());
            let Some(own) = constraints.iter().find_map(|spec| spec.strip_prefix("cuda-nvcc "))
            else {
                return Ok(None);
            };
            nvcc = format!("{NVCC} {own}");
        }
        let found = self.query(web, request, std::slice::from_ref(&nvcc), false).await?;
        if records(&found).next().is_none() {
            return Ok(None);
        }
        let extras = self.those_there(web, request, &DATA.conda.cuda_extras, &line).await?;
        let roots = [vec![nvcc], extras, request.specs.clone()].concat();
        self.pin(web, request, roots, constraints).await.map(Some)
    }

    async fn query(
        &self,
        web: &Web,
        request: &Request,
        specs: &[String],
        recursive: bool,
    ) -> Result<Vec<RepoData>> {
        let client = web.client()?;
        let gateway = self.gateway.get_or_init(|| {
            Gateway::builder().with_client(client.clone()).with_cache_dir(&self.cache).finish()
        });
        let channel = match web.mirror(Source::Conda)? {
            Some(mirror) => Channel::from_url(mirror),
            None => Channel::from_str(
                "conda-forge",
                &ChannelConfig::default_with_root_dir(self.cache.clone()),
            )?,
        };
        let specs: Vec<_> = specs.iter().map(|spec| match_spec(spec)).try_collect()?;
        let subdir: Subdir = request.platform.names().conda.parse()?;
        let query = || async {
            let query = gateway.query([channel.clone()], [subdir, Subdir::NoArch], specs.clone());
            Ok(query.recursive(recursive).await?.repodata)
        };
        let unreachable = |error: anyhow::Error| {
            anyhow!(
                "cannot read conda-forge's index: {}. {}",
                error.root_cause(),
                web::advice(Source::Conda)
            )
        };
        web::retry(query).await.map_err(unreachable)
    }

    /// The first root gives the part its version.
    async fn pin(
        &self,
        web: &Web,
        request: &Request,
        roots: Vec<String>,
        constraints: Vec<String>,
    ) -> Result<Pin> {
        let available = self.query(web, request, &roots, true).await?;
        for root in &roots {
            let name = package_name(root);
            if !records(&available).any(|record| name_of(record) == name) {
                return Err(self.missing(web, request, root).await?);
            }
        }
        let puzzle = Puzzle { request: request.clone(), roots: roots.clone(), constraints };
        let first_try = puzzle.clone();
        let Some(solved) = files::blocking(move || first_try.solve(&available)).await? else {
            let names = roots.iter().map(|root| package_name(root).to_owned()).collect_vec();
            let every_version = self.query(web, request, &names, true).await?;
            let why = files::blocking(move || Ok(puzzle.why_not(&every_version))).await?;
            return Err(bad_input!("{why}"));
        };
        let kept = reachable(&request.role, &roots, &solved);
        let archive = |record: &&RepoDataRecord| {
            let sha256 = record
                .package_record
                .sha256
                .with_context(|| format!("conda-forge has no SHA-256 for {}", record.identifier))?;
            let url = web.without_login(record.url.clone());
            anyhow::Ok(Archive {
                url,
                sha256: hex::encode(sha256),
                size: record.package_record.size.unwrap_or(0),
            })
        };
        let main = kept.first().filter(|_| request.role != Role::Packages);
        let version = main.map(|record| record.package_record.version.to_string());
        Ok(Pin::new(Source::Conda, version, kept.iter().map(archive).try_collect()?))
    }

    async fn missing(&self, web: &Web, request: &Request, spec: &str) -> Result<anyhow::Error> {
        let name = package_name(spec);
        let all = self.query(web, request, &[name.to_owned()], false).await?;
        let versions = records(&all)
            .map(|record| record.package_record.version.version())
            .sorted()
            .map(ToString::to_string);
        let lines = versions
            .map(|version| version.split('.').take(2).join("."))
            .dedup()
            .tail(24)
            .join(", ");
        let is_listed = request.specs.iter().any(|other| other == spec);
        Ok(match (lines.is_empty(), is_listed) {
            (true, _) => {
                bad_input!("conda-forge has no package `{name}`. Check its spelling in `packages`")
            }
            (false, true) if request.role == Role::Cuda => bad_input!(
                "conda-forge has no `{spec}`. Write just `{name}`, which takes the cell's CUDA"
            ),
            (false, true) => bad_input!("conda-forge has no `{spec}`. Choose from {lines}"),
            (false, false) => bad_input!(
                "conda-forge has no {}. Choose from {lines}, or name a folder or an archive for \
                 it under `parts`",
                request.title()
            ),
        })
    }
}

/// The inner error says that there is no such solution. Only then may another be locked.
fn unless_unreachable(tried: Result<Pin>) -> Result<Result<Pin>> {
    match tried {
        Err(error) if !is_bad_input(&error) => Err(error),
        answer => Ok(answer),
    }
}

fn version_of(request: &Request) -> Result<Version> {
    Ok(request.version.as_deref().context("it names no version")?.parse()?)
}

fn records(found: &[RepoData]) -> impl Iterator<Item = &RepoDataRecord> {
    found.iter().flat_map(RepoData::iter)
}

fn name_of(record: &RepoDataRecord) -> &str {
    record.package_record.name.as_normalized()
}

/// The roots and what they need, short of anything that another part supplies.
fn reachable<'a>(
    role: &Role,
    roots: &[String],
    solved: &'a [RepoDataRecord],
) -> Vec<&'a RepoDataRecord> {
    let comes_from_elsewhere = |name: &str| match (role, axis_that_supplies(name)) {
        (Role::Gcc | Role::NvccGcc, Some(Axis::Gcc)) => !name.starts_with("gcc_impl"),
        (Role::Binutils, Some(Axis::Gcc)) => !name.starts_with("ld_impl"),
        (Role::Cuda, Some(Axis::Cuda)) => !name.starts_with("cuda-nvcc-"),
        // Packages run their own scripts with the Python that they were solved for, and may link
        // cuDNN.
        (Role::Packages, Some(Axis::Python | Axis::Cudnn)) | (Role::Cudnn, Some(Axis::Cudnn)) => {
            false
        }
        (Role::Tool(_) | Role::Os | Role::Auditwheel, _) => false,
        (Role::Sanitizer, _) => true,
        (_, Some(_)) => true,
        (Role::Cuda, None) => {
            OS_LIBRARIES.contains(&name)
                || name == "cuda-nvdisasm"
                || name.starts_with("libnvptxcompiler")
                    && !roots.iter().any(|root| root.starts_with("libnvptxcompiler"))
        }
        (Role::Clang, None) => {
            ["clang", "clangxx", "libclang", "libclang13"].contains(&name)
                || name.starts_with("clang-format")
        }
        (Role::Cudnn, None) => OS_LIBRARIES.contains(&name) || name == "libzlib",
        (Role::Python, None) => ["setuptools", "wheel"].contains(&name),
        _ => false,
    };
    let mut names = roots.iter().map(|root| package_name(root)).collect_vec();
    let mut seen: HashSet<_> = names.iter().copied().collect();
    let mut kept = Vec::new();
    let mut next = 0;
    while let Some(name) = names.get(next).copied() {
        next += 1;
        let Some(record) = solved.iter().find(|record| name_of(record) == name) else { continue };
        let needs = record.package_record.depends.iter().map(|spec| package_name(spec));
        names.extend(needs.filter(|name| !comes_from_elsewhere(name) && seen.insert(name)));
        kept.push(record);
    }
    kept.into_iter().unique_by(|record| name_of(record)).collect()
}
