//! Values that must not be printed or stored.

use std::{borrow::Cow, fmt, sync::LazyLock};

use indexmap::IndexMap;
use rattler_redaction::redact_url_for_display;
use regex::bytes;
use url::Url;

const HIDDEN: &str = "***";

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

/// A proxy's address often holds a login.
pub(crate) fn proxies() -> Secrets {
    const NAMES: [&str; 5] = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"];
    from_environment(NAMES.iter().flat_map(|name| [name.to_string(), name.to_uppercase()]))
}

pub(crate) fn revealed(secrets: &Secrets) -> impl Iterator<Item = (String, String)> {
    secrets.iter().map(|(name, value)| (name.clone(), value.reveal().to_owned()))
}

/// Hides the logins, tokens and signatures in any address.
pub(crate) fn redact(text: &[u8]) -> Cow<'_, [u8]> {
    static ADDRESS: LazyLock<bytes::Regex> = LazyLock::new(|| {
        let pattern = r#"(?i-u)((?:https?|socks[45]?[ah]?)://)([^/\s]+@)?([^\s"'<>,;)]*)"#;
        bytes::Regex::new(pattern).expect("a valid pattern")
    });
    if memchr::memmem::find(text, b"://").is_none() {
        return text.into();
    }
    ADDRESS.replace_all(text, |found: &bytes::Captures| {
        // A token often stands in the place of the user's name, which rattler leaves.
        let login = found.get(2).map_or(String::new(), |_| format!("{HIDDEN}@"));
        let rest = without_tokens(&found[3]);
        [&found[1], login.as_bytes(), rest.as_ref().map_or(&found[3], String::as_bytes)].concat()
    })
}

pub(crate) fn redacted(text: &str) -> String {
    String::from_utf8_lossy(&redact(text.as_bytes())).into_owned()
}

/// For an address from its host on. Nothing, if it holds no token.
fn without_tokens(address: &[u8]) -> Option<String> {
    let url = Url::parse(&format!("http://{}", str::from_utf8(address).ok()?)).ok()?;
    let hidden = redact_url_for_display(&url, HIDDEN).filter(|hidden| *hidden != url)?;
    Some(hidden[url::Position::BeforeHost..].to_owned())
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
            ("HTTP://A.example/ä/../b me@a.example", "HTTP://A.example/ä/../b me@a.example"),
        ] {
            assert_eq!(redacted(text), safe);
        }
    }
}
