//! HTTP with retries, mirrors and logins.

use std::{
    sync::{Mutex, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, Response, StatusCode, header};
use url::Url;

use crate::{
    base::{
        exit::{self, bad_input},
        machine, secret,
    },
    model::{
        pins::{Archive, Source},
        platform::Platform,
    },
};

const RETRIES: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const DEFAULT_TIMEOUT_SECONDS: u64 = 30;

pub struct Web {
    client: OnceLock<Client>,
    pub offline: bool,
    /// How long a server may be silent.
    pub timeout: Duration,
    /// Addresses with credentials, which go to the same origin and nowhere else.
    logins: Mutex<Vec<Url>>,
}

/// An error that another attempt would only repeat.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Final(pub String);

#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}")]
struct Busy {
    status: StatusCode,
    wait: Option<Duration>,
}

/// The variable that holds a source's address.
pub(crate) fn setting(source: Source) -> Option<&'static str> {
    match source {
        Source::Conda => Some("MATRIX_CONDA_MIRROR"),
        Source::Debian => Some("MATRIX_DEBIAN_MIRROR"),
        Source::Nvidia => Some("MATRIX_NVIDIA_MIRROR"),
        Source::Image => Some("MATRIX_IMAGE_MIRROR"),
        Source::Pip => Some("MATRIX_PIP_INDEX"),
        Source::Own => None,
    }
}

/// The next step after a network fault.
pub(crate) fn advice(source: Source) -> String {
    let mirror = setting(source).map_or_default(|name| format!(", or set {name} to a mirror"));
    format!("Check the network and the proxy settings{mirror}, then run the command again")
}

/// Tries again after a pause that doubles, unless the error is [`Final`].
pub(crate) async fn retry<T, F: Future<Output = Result<T>>>(
    attempt: impl FnMut() -> F,
) -> Result<T> {
    let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(RETRIES);
    let as_asked = |error: &anyhow::Error, pause: Option<Duration>| {
        let asked = error.downcast_ref::<Busy>().and_then(|busy| busy.wait);
        pause.map(|pause| asked.unwrap_or(pause).min(LONGEST_PAUSE))
    };
    let may_pass = |error: &anyhow::Error| {
        !(error.is::<Final>() || exit::is_bad_input(error) || exit::is_disk_full(error))
    };
    attempt.retry(pauses).when(may_pass).adjust(as_asked).await
}

/// `/t/TOKEN`, as conda's servers take it, or nothing.
fn token_in_path(url: &Url) -> &str {
    let end = url.path().strip_prefix("/t/").and_then(|rest| rest.find('/'));
    &url.path()[..end.map_or(0, |end| end + "/t/".len())]
}

/// The pairs that are tokens or signatures, and the others.
fn query_of(url: &Url) -> (Vec<&str>, Vec<&str>) {
    url.query().into_iter().flat_map(|query| query.split('&')).partition(|pair| {
        let alone = format!("http://host/?{pair}");
        secret::without_logins(&alone) != alone
    })
}

impl Web {
    pub fn new(offline: bool) -> Result<Self> {
        let seconds =
            machine::variable("MATRIX_HTTP_TIMEOUT").map(|seconds| seconds.parse()).transpose();
        let seconds = seconds
            .map_err(|_| bad_input!("MATRIX_HTTP_TIMEOUT must be a whole number of seconds"))?;
        let timeout = Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
        let web = Self { client: OnceLock::new(), offline, timeout, logins: Mutex::default() };
        for index in ["MATRIX_PIP_INDEX", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"]
            .into_iter()
            .filter_map(machine::variable)
        {
            index
                .split_whitespace()
                .filter_map(|url| url.parse().ok())
                .for_each(|url| drop(web.without_login(url)));
        }
        Ok(web)
    }

    /// Made on first use, because reading the CA store would slow every command down.
    pub fn client(&self) -> Result<&Client> {
        self.check_online()?;
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let builder =
            Client::builder().user_agent(concat!("cuda-matrix/", env!("CARGO_PKG_VERSION")));
        let client = builder.connect_timeout(self.timeout).read_timeout(self.timeout).build();
        let client =
            client.context("cannot set up HTTPS. Install CA certificates, or set SSL_CERT_FILE")?;
        Ok(self.client.get_or_init(|| client))
    }

    pub fn check_online(&self) -> Result<()> {
        if self.offline {
            bail!(Final("it is not on this machine, and --offline forbids fetching it".to_owned()));
        }
        Ok(())
    }

    /// The user's address for a source, ending in `/`, with its credentials.
    pub fn mirror(&self, source: Source) -> Result<Option<Url>> {
        setting(source).map_or(Ok(None), |name| self.address_in(name))
    }

    /// Nothing, if the variable is not set or is `none`.
    pub(super) fn address_in(&self, name: &str) -> Result<Option<Url>> {
        let Some(value) = machine::variable(name) else { return Ok(None) };
        match Url::parse(&format!("{}/", value.trim_end_matches('/'))) {
            Ok(url) if ["http", "https", "file"].contains(&url.scheme()) => {
                self.without_login(url.clone());
                Ok(Some(url))
            }
            _ if value == "none" => Ok(None),
            _ => Err(bad_input!(
                "{name} must be an address that starts with https://, http:// or file://"
            )),
        }
    }

    /// The address as it may be written down. Its credentials are kept for later requests.
    pub fn without_login(&self, url: Url) -> Url {
        let mut bare = url.clone();
        bare.set_username("").and(bare.set_password(None)).ok();
        bare.set_path(&url.path()[token_in_path(&url).len()..]);
        let (tokens, others) = query_of(&url);
        if !tokens.is_empty() {
            bare.set_query(Some(others.join("&").as_str()).filter(|it| !it.is_empty()));
        }
        let mut logins = self.logins.lock().expect("not poisoned");
        if bare != url && !logins.contains(&url) {
            secret::hide_logins_in(url.as_str());
            logins.push(url);
        }
        bare
    }

    pub fn with_login(&self, url: &Url) -> Url {
        let logins = self.logins.lock().expect("not poisoned");
        let rivals = logins.iter().rev().filter(|login| login.origin() == url.origin());
        // A signature is for one file.
        let is_for_it = |login: &&Url| login.path()[token_in_path(login).len()..] == *url.path();
        let Some(login) = rivals.max_by_key(is_for_it) else { return url.clone() };
        let mut whole = url.clone();
        whole.set_username(login.username()).and(whole.set_password(login.password())).ok();
        if token_in_path(url).is_empty() {
            whole.set_path(&[token_in_path(login), url.path()].concat());
        }
        match (query_of(login).0, query_of(url)) {
            (tokens, (own, _)) if tokens.is_empty() || !own.is_empty() => {}
            _ if is_for_it(&login) => whole.set_query(login.query()),
            (tokens, (_, others)) => whole.set_query(Some(&[others, tokens].concat().join("&"))),
        }
        whole
    }

    /// Where to get a locked archive: from the user's mirror, wherever the lock was made.
    pub fn locate(&self, source: Source, archive: &Archive) -> Result<Url> {
        let subdir = format!("/{}/", Platform::HOST.names().conda);
        let starts: &[&str] = match source {
            Source::Conda => &[&subdir, "/noarch/"],
            Source::Debian => &["/pool/"],
            Source::Nvidia => &["/cuda/redist/"],
            _ => return Ok(archive.url.clone()),
        };
        let path = archive.url.path();
        match (self.mirror(source)?, starts.iter().find_map(|start| path.rfind(start))) {
            (Some(mirror), Some(start)) => Ok(self.without_login(mirror.join(&path[start + 1..])?)),
            _ => Ok(archive.url.clone()),
        }
    }

    /// Nothing, if the server says that there is no such file.
    pub(super) async fn get(&self, url: &Url, from_byte: u64) -> Result<Option<Response>> {
        let mut request =
            self.client()?.get(self.with_login(url)).header(header::ACCEPT_ENCODING, "identity");
        if from_byte > 0 {
            request = request.header(header::RANGE, format!("bytes={from_byte}-"));
        }
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        match response.status() {
            status if status.is_success() => Ok(Some(response)),
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                bail!(Final(format!("the server answered {status}")))
            }
            status => {
                let seconds = response
                    .headers()
                    .get(header::RETRY_AFTER)
                    .and_then(|value| value.to_str().ok()?.parse().ok());
                bail!(Busy { status, wait: seconds.map(Duration::from_secs) })
            }
        }
    }

    /// A small file, if it is there.
    pub async fn read(&self, url: &Url) -> Result<Option<Vec<u8>>> {
        if let Some(path) = local(url) {
            return Ok(path.exists().then(|| fs_err::read(&path)).transpose()?);
        }
        retry(|| async {
            let Some(response) = self.get(url, 0).await? else { return Ok(None) };
            Ok(Some(response.bytes().await?.to_vec()))
        })
        .await
    }

    pub async fn size(&self, url: &Url) -> Option<u64> {
        let response = self
            .client()
            .ok()?
            .head(self.with_login(url))
            .send()
            .await
            .ok()?
            .error_for_status()
            .ok()?;
        response.headers().get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
    }
}

pub(super) fn local(url: &Url) -> Option<std::path::PathBuf> {
    url.to_file_path().ok().filter(|_| url.scheme() == "file")
}
