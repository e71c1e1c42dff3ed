//! Values that must not be printed or stored.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, LazyLock, RwLock},
};

use aho_corasick::AhoCorasick;
use indexmap::IndexMap;
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use regex::bytes;

const HIDDEN: &str = "***";
/// A shorter value turns up in any large file by chance.
pub(super) const SHORTEST: usize = 8;

static ADDRESS: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r#"(?i-u)(?<scheme>[a-z0-9]://)(?:(?<login>[^/\s"<>]+)@)?(?<rest>[^\s"'<>,;)]*)"#,
        // With no scheme: a login before a host, or a host before a token.
        r#"|(?<bare_login>[\w.%+-]+:[^\s/:"<>]+)@"#,
        r#"(?<bare_rest>(?:[\w-]+(?:\.[\w-]|:[0-9])|localhost|\[[0-9a-f]*:)[^\s"'<>,;)]*)"#,
        r#"|(?<bare_path>[\w-]\.[a-z]+(?::[0-9]+)?/t/[\w-]{8,})"#,
    );
    bytes::Regex::new(pattern).expect("a valid pattern")
});
/// In an address from its host on. rattler_redaction knows too few of the names in a query.
static TOKEN: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?i-u)(?<before>^[^/]*/t/|[?&][\w-]*",
        r"(?:token|key|secret|password|passwd|pwd|sig|signature|auth|credential|jwt)=)",
        r"(?<token>[^&#/]+)",
    );
    bytes::Regex::new(pattern).expect("a valid pattern")
});
static KNOWN: RwLock<Option<Arc<KnownSecrets>>> = RwLock::new(None);

pub(crate) struct KnownSecrets {
    /// Each after what it may be called in a message.
    pub(super) values: Vec<(String, String)>,
    pub(super) finder: AhoCorasick,
}

/// It has no `Display` and no `Serialize`, so it cannot reach a message or a file by accident.
#[derive(Clone, PartialEq)]
pub(crate) struct Secret(String);

/// By the names of their variables.
pub(crate) type Secrets = IndexMap<String, Secret>;

impl Secret {
    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// Those of these variables that this machine has.
pub(crate) fn from_environment(names: impl IntoIterator<Item = impl AsRef<str>>) -> Secrets {
    let read = |name: &str| Some((name.to_owned(), Secret(std::env::var(name).ok()?)));
    names.into_iter().filter_map(|name| read(name.as_ref())).collect()
}

/// The values of `pass_env`, which are hidden from here on.
pub(crate) fn passed_on(names: &[String]) -> Secrets {
    let secrets = from_environment(names);
    for (name, Secret(value)) in &secrets {
        // A log is hidden line by line, and an address may be printed in pieces.
        let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        lines.for_each(|line| hide(&format!("${name}"), line));
        hide_logins_in(value);
    }
    secrets
}

/// A proxy's address often holds a login.
pub(crate) fn proxies() -> Secrets {
    const NAMES: [&str; 5] = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"];
    let all =
        from_environment(NAMES.iter().flat_map(|name| [name.to_string(), name.to_uppercase()]));
    all.values().for_each(|address| hide_login_of_proxy(address.reveal()));
    all
}

/// From here on, the passwords and tokens of any address in `text` are hidden wherever they stand.
pub(crate) fn hide_logins_in(text: &str) {
    for found in ADDRESS.captures_iter(text.as_bytes()) {
        let (login, rest) = login_and_rest(&found);
        let tokens =
            TOKEN.captures_iter(rest).map(|it| String::from_utf8_lossy(&it["token"]).into());
        tokens.for_each(|token: String| hide_login(&token));
        hide_login(&String::from_utf8_lossy(login.unwrap_or_default()));
    }
}

/// A user's name alone is no secret where there is a password.
fn hide_login(login: &str) {
    let password = login.split_once(':').filter(|(_, password)| password.len() >= SHORTEST);
    let value = password.map_or(login, |(_, password)| password);
    for form in [value, &percent_decode_str(value).decode_utf8_lossy()] {
        hide("a login from an address", form);
    }
}

/// Whatever stands before an `@` there is a login, in any form.
pub(crate) fn hide_login_of_proxy(address: &str) {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    address.rsplit_once('@').into_iter().for_each(|(login, _)| hide_login(login));
}

pub(crate) fn hide_all(values: &[String]) {
    values.iter().for_each(|value| hide("a secret", value));
}

fn hide(name: &str, value: &str) {
    let mut known = KNOWN.write().expect("not poisoned");
    if value.len() >= SHORTEST && !known.iter().flat_map(|it| &it.values).any(|(_, it)| it == value)
    {
        let mut values = known.iter().flat_map(|it| it.values.clone()).collect::<Vec<_>>();
        values.push((name.to_owned(), value.to_owned()));
        *known = Some(Arc::new(KnownSecrets::new(values)));
    }
}

/// Nothing, while no value is hidden.
pub(crate) fn known() -> Option<Arc<KnownSecrets>> {
    KNOWN.read().expect("not poisoned").clone()
}

/// The hidden values that `text` holds.
pub(crate) fn among(text: &str) -> Vec<String> {
    let values = known().map_or_default(|known| known.values.clone());
    values.into_iter().map(|(_, value)| value).filter(|value| text.contains(value)).collect()
}

impl KnownSecrets {
    pub(super) fn new(values: Vec<(String, String)>) -> Self {
        let finder = AhoCorasick::new(values.iter().map(|(_, value)| value));
        Self { finder: finder.expect("variables are small"), values }
    }
}

pub(crate) fn revealed(secrets: &Secrets) -> impl Iterator<Item = (String, String)> {
    secrets.iter().map(|(name, value)| (name.clone(), value.reveal().to_owned()))
}

/// Hides the values that are known to be secret, and the logins and tokens in any address.
pub(crate) fn redact(text: &[u8]) -> Cow<'_, [u8]> {
    let Some(known) = known().filter(|known| known.finder.is_match(text)) else {
        return hide_in_addresses(text, "***@");
    };
    // One value may be part of another.
    let places = known.finder.find_overlapping_iter(text).map(|it| (it.start(), it.end()));
    let (mut safe, mut done) = (Vec::new(), 0);
    for (start, end) in places.sorted() {
        if start >= done {
            safe.extend([&text[done..start], HIDDEN.as_bytes()].concat());
        }
        done = done.max(end);
    }
    safe.extend(&text[done..]);
    hide_in_addresses(&safe, "***@").into_owned().into()
}

/// For a file that others will use: each address still leads to its server.
pub(crate) fn without_logins(text: &str) -> String {
    String::from_utf8_lossy(&hide_in_addresses(text.as_bytes(), "")).into_owned()
}

fn hide_in_addresses<'a>(text: &'a [u8], for_login: &str) -> Cow<'a, [u8]> {
    if ["@", "://", "/t/"].iter().all(|it| memchr::memmem::find(text, it.as_bytes()).is_none()) {
        return text.into();
    }
    ADDRESS.replace_all(text, |found: &bytes::Captures| {
        let (login, rest) = login_and_rest(found);
        let safe = without_tokens(rest);
        if login.is_none() && safe.is_none() {
            return found[0].to_vec();
        }
        let scheme = found.name("scheme").map_or(&b""[..], |it| it.as_bytes());
        let login = login.map_or("", |_| for_login).as_bytes();
        [scheme, login, safe.as_deref().unwrap_or(rest)].concat()
    })
}

/// A token often stands in the place of the user's name, so all of a login counts.
fn login_and_rest<'a>(found: &bytes::Captures<'a>) -> (Option<&'a [u8]>, &'a [u8]) {
    let first = |names: &[&str]| Some(names.iter().find_map(|it| found.name(it))?.as_bytes());
    let rest = first(&["rest", "bare_rest", "bare_path"]).unwrap_or_default();
    // Every git server's SSH user, an image's digest, and an e-mail address.
    let is_login = |login: &&[u8]| {
        *login != b"git" && !rest.starts_with(b"sha256:") && !login.starts_with(b"mailto:")
    };
    (first(&["login", "bare_login"]).filter(is_login), rest)
}

pub(crate) fn redacted(text: &str) -> String {
    String::from_utf8_lossy(&redact(text.as_bytes())).into_owned()
}

/// For an address from its host on. Nothing, if it holds no token.
fn without_tokens(address: &[u8]) -> Option<Vec<u8>> {
    let hide = |found: &bytes::Captures| [&found["before"], HIDDEN.as_bytes()].concat();
    TOKEN.is_match(address).then(|| TOKEN.replace_all(address, hide).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_logins_and_tokens_and_changes_nothing_else() {
        for (text, safe) in [
            ("at https://me:p@ss@a.example/x, then", "at https://***@a.example/x, then"),
            ("socks5h://token@a.example:1080", "socks5h://***@a.example:1080"),
            ("'https://a.example/t/tk-1/forge/x'", "'https://a.example/t/***/forge/x'"),
            ("https://a.example/x?v=1&sig=abc", "https://a.example/x?v=1&sig=***"),
            (
                "git+ssh://me:pw@a.example/x redis://:pw@a",
                "git+ssh://***@a.example/x redis://***@a",
            ),
            ("proxy=me:pw@a.example:3128 me:pw@proxy:80", "proxy=***@a.example:3128 ***@proxy:80"),
            ("ssh://git@a.example git@a.example:x", "ssh://git@a.example git@a.example:x"),
            ("os:1@sha256:0a mailto:me@a.example", "os:1@sha256:0a mailto:me@a.example"),
            ("f@GLIBC_2.2.5 std::f@@V_1.2", "f@GLIBC_2.2.5 std::f@@V_1.2"),
            (
                "http://a/?v=1&access_token=t&X-Amz-Signature=s",
                "http://a/?v=1&access_token=***&X-Amz-Signature=***",
            ),
            ("me:p@w@localhost me:p'w@[::1]:1", "***@localhost ***@[::1]:1"),
            (
                "a.example/t/tk-1234567/x main/t/tcp-wrappers/",
                "a.example/t/***/x main/t/tcp-wrappers/",
            ),
            ("HTTP://A.example/ä/../b me@a.example", "HTTP://A.example/ä/../b me@a.example"),
        ] {
            assert_eq!(redacted(text), safe);
        }
    }

    #[test]
    fn a_login_that_was_seen_in_an_address_is_hidden_anywhere() {
        hide_logins_in("https://long-user-name:pass%2Fword@a.example/t/path-token/x/long-folder");
        hide("$LONGER", "path-token-and-more");
        assert_eq!(
            redacted("long-user-name pass/word path-token path-token-and-more long-folder"),
            "long-user-name *** *** *** long-folder"
        );
        assert_eq!(without_logins("https://me:pw@a.example/x"), "https://a.example/x");
    }
}
