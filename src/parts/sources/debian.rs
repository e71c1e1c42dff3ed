//! Debian's signed archive. The machine's apt checks the signatures and resolves, with a state of
//! its own.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use tempfile::TempDir;
use url::Url;

use super::web::{self, Web};
use crate::{
    base::{files, machine, memo::Memo, process, version::Version},
    model::{
        facts::{MANAGERS, SYSTEMS},
        packaging::{DATA, cuda_library, package_name},
        pins::{Archive, Pin, Source},
        platform::Platform,
        request::Request,
    },
};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// The machine's hooks and preferences are about the machine. Its proxy settings still apply.
const APT_SETTINGS: &str = r#"
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
#clear APT::Default-Release;
APT::Update::Error-Mode "any";
APT::Sandbox::User "root";
APT::Install-Recommends "false";
Acquire::ForceHash "sha256";
Acquire::Languages "none";
Acquire::GzipIndexes "false";
Acquire::Retries "3";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "";
Debug::NoLocking "true";
"#;

pub(crate) struct Debian {
    scratch: PathBuf,
    suites: Memo<String, Option<Arc<Apt>>>,
}

struct Apt(TempDir);

impl Debian {
    pub(crate) fn new(scratch: PathBuf) -> Self {
        Self { scratch, suites: Memo::default() }
    }

    /// Nothing, where no mirror is known or it lacks the suite.
    pub(crate) async fn root(&self, web: &Web, suite: &str) -> Result<Option<Pin>> {
        let Some(apt) = self.suite(web, suite).await? else { return Ok(None) };
        let manager = MANAGERS
            .iter()
            .find(|manager| manager.name == "apt")
            .context("no apt in the catalogue")?;
        // The cell gets the machine's own CA bundle.
        let tools = manager.tools.iter().filter(|tool| *tool != "ca-certificates");
        let packages =
            ["?essential", &manager.headers].into_iter().chain(tools.map(String::as_str));
        let archives = apt.archives(web, "install", packages.map(str::to_owned).collect()).await?;
        Ok(Some(Pin::new(Source::Debian, Some(suite.to_owned()), archives)))
    }

    /// Nothing, where Debian lacks this release or one of the libraries.
    pub(crate) async fn cuda(
        &self,
        web: &Web,
        request: &Request,
        version: &Version,
    ) -> Result<Option<Pin>> {
        let Some(release) =
            DATA.debian.cuda.iter().find(|release| release.label.starts_with(version))
        else {
            return Ok(None);
        };
        let mut packages =
            DATA.debian.cuda_packages.iter().chain(&release.packages).cloned().collect_vec();
        for spec in &request.specs {
            let is_static =
                package_name(spec).ends_with("-static") && !spec.starts_with("cuda-cudart");
            match cuda_library(spec)
                .and_then(|library| library.debian.as_ref())
                .filter(|_| !is_static)
            {
                Some(patterns) => packages.extend(patterns.iter().map(|pattern| {
                    format!("?and(?name(^{pattern}$),?source-package(^nvidia-cuda-toolkit$))")
                })),
                None => return Ok(None),
            }
        }
        let Some(apt) = self.suite(web, &release.suite).await? else { return Ok(None) };
        let archives = apt.archives(web, "download", packages).await?;
        Ok(Some(Pin::new(Source::Debian, Some(release.label.to_string()), archives)))
    }

    async fn suite(&self, web: &Web, suite: &str) -> Result<Option<Arc<Apt>>> {
        let update = async {
            let Some(mirror) = mirror(web)? else { return Ok(None) };
            web.check_online()?;
            let (scratch, suite) = (self.scratch.clone(), suite.to_owned());
            files::blocking(move || Ok(Apt::update(&scratch, &mirror, &suite)?.map(Arc::new))).await
        };
        self.suites.get(suite.to_owned(), update).await
    }
}

/// The mirror to use, if this machine can check its signatures.
pub fn mirror(web: &Web) -> Result<Option<Url>> {
    let is_set = web::setting(Source::Debian).and_then(machine::variable).is_some();
    if which::which("apt-get").is_err() || !Path::new(KEYRING).exists() {
        return Ok(None);
    }
    if is_set {
        return web.mirror(Source::Debian);
    }
    let format = "$(REPO_URI) $(RELEASE) $(COMPONENT)";
    let Ok(targets) = process::text(Command::new("apt-get").args([
        "indextargets",
        "--no-release-info",
        "--format",
        format,
    ])) else {
        return Ok(None);
    };
    let targets = targets.lines().filter_map(|line| line.split(' ').collect_tuple()).collect_vec();
    let is_debian = |release: &str| {
        let mut codenames = SYSTEMS
            .iter()
            .filter(|system| system.id.starts_with("debian"))
            .flat_map(|system| &system.aliases);
        codenames.any(|name| name == release)
            || ["stable", "oldstable", "testing", "unstable", "sid"].contains(&release)
    };
    // Other vendors use Debian's suite names too, but have no -updates beside them.
    let has_updates = |uri: &str| {
        targets.iter().any(|(other, release, _)| {
            *other == uri && release.strip_suffix("-updates").is_some_and(is_debian)
        })
    };
    let candidates = targets.iter().filter(|(uri, release, component)| {
        *component == "main"
            && is_debian(release)
            && (has_updates(uri) || uri.trim_end_matches('/').ends_with("/debian"))
    });
    let Some((uri, _, _)) = candidates.min_by_key(|(uri, _, _)| !has_updates(uri)) else {
        return Ok(None);
    };
    let listed = uri
        .strip_prefix("mirror+file:")
        .and_then(|path| fs_err::read_to_string(path.trim_end_matches('/')).ok());
    let uri = listed
        .as_deref()
        .and_then(|list| list.split_whitespace().find(|word| word.starts_with("http")))
        .unwrap_or(uri);
    Ok(Url::parse(uri).ok().filter(|url| url.scheme().starts_with("http")))
}

impl Apt {
    fn update(scratch: &Path, mirror: &Url, suite: &str) -> Result<Option<Self>> {
        fs_err::create_dir_all(scratch)?;
        let apt = Self(tempfile::Builder::new().prefix("apt-").tempdir_in(scratch)?);
        let folder = apt.0.path();
        for partial in ["lists/partial", "cache/archives/partial", "none"] {
            fs_err::create_dir_all(folder.join(partial))?;
        }
        fs_err::write(folder.join("status"), "")?;
        let arch = Platform::HOST.names().debian;
        let settings = format!("{APT_SETTINGS}APT::Architecture \"{arch}\";\n");
        fs_err::write(folder.join("apt.conf"), settings)?;
        let options = format!("arch={arch} target=Packages signed-by={KEYRING}");
        fs_err::write(
            folder.join("sources.list"),
            format!("deb [{options}] {mirror} {suite} main non-free\n"),
        )?;
        match process::output(apt.command().arg("update")) {
            Ok(_) => Ok(Some(apt)),
            // Old suites move off the mirrors.
            Err(error) if error.to_string().contains("does not have a Release file") => Ok(None),
            Err(error) => Err(anyhow!(
                "cannot read Debian's index for {suite}: {error}. {}",
                web::advice(Source::Debian)
            )),
        }
    }

    fn command(&self) -> Command {
        let folder = self.0.path();
        let mut command = Command::new("apt-get");
        command.current_dir(folder).env("LC_ALL", "C").args(["-qq", "-c", "apt.conf"]);
        for (key, name) in [
            ("State::Lists", "lists"),
            ("State::status", "status"),
            ("State::extended_states", "extended_states"),
            ("Cache", "cache"),
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "none"),
            ("Etc::Preferences", "preferences"),
            ("Etc::PreferencesParts", "none"),
        ] {
            command.arg("-o").arg(format!("Dir::{key}={}", folder.join(name).display()));
        }
        command
    }

    /// `install` adds dependencies, and `download` does not.
    async fn archives(&self, web: &Web, verb: &str, packages: Vec<String>) -> Result<Vec<Archive>> {
        let mut command = self.command();
        command.args([verb, "--print-uris"]).args(packages);
        let listing = files::blocking(move || process::text(&mut command)).await?;
        let archive = |line: &str| {
            let (url, _, size, hash) = line.split(' ').collect_tuple()?;
            let url = web.without_login(url.trim_matches('\'').parse().ok()?);
            Some(Archive {
                url,
                sha256: hash.strip_prefix("SHA256:")?.to_owned(),
                size: size.parse().ok()?,
            })
        };
        let lines = listing.lines().filter(|line| line.starts_with('\''));
        lines
            .map(|line| archive(line).with_context(|| format!("apt gave no SHA-256 in: {line}")))
            .collect()
    }
}
