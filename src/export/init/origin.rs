//! Where CI can get the very program that is running.

use anyhow::Result;
use serde::Serialize;

use super::regex;
use crate::base::{exit::bad_input, hash, secret, text::printable};

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct InstallSource {
    /// The address of a release archive or of a git repository. Empty, if it is not known.
    pub source: String,
    /// The SHA-256 of the program in the archive, or the repository's commit. Empty likewise.
    pub pin: String,
}

impl InstallSource {
    /// `named` is `ADDRESS` or `ADDRESS#PIN`.
    pub(crate) fn find(named: Option<&str>) -> Result<Self> {
        let program = std::env::current_exe()?;
        // `cargo install` lists what it installed beside its `bin` folder.
        let installed = program.ancestors().nth(2).map(|root| root.join(".crates.toml"));
        let installed = installed.and_then(|list| fs_err::read_to_string(list).ok());
        let released_at = option_env!("MATRIX_RELEASED_AT");
        Self::of(named, released_at, &installed.unwrap_or_default(), &hash::sha256(&program)?)
    }

    fn of(
        named: Option<&str>,
        released_at: Option<&str>,
        installed: &str,
        sha256: &str,
    ) -> Result<Self> {
        let from_git = regex!(r#""cuda-matrix \S+ \(git\+([^?#]+)[^#)]*#([0-9a-f]{40})\)""#);
        let from_git = from_git.captures(installed).filter(|_| released_at.is_none());
        let [repository, commit] = from_git.as_ref().map_or(["", ""], |found| found.extract().1);
        // A runner has neither this machine's files nor its keys.
        let own = released_at.or(Some(repository).filter(|it| it.starts_with("http")));
        let (source, pin) = named.map_or((own.unwrap_or_default(), None), |named| {
            named.split_once('#').map_or((named, None), |(source, pin)| (source, Some(pin)))
        });
        let is_archive = source.ends_with(".tar.gz") || source.is_empty() && commit.is_empty();
        let pin = pin.unwrap_or(if is_archive { sha256 } else { commit });
        if named.is_some() && !regex!(r"^[a-z+]+://[^\s$]+$").is_match(source) {
            return Err(bad_input!(
                "--install-from takes the address of a .tar.gz or a git repository, and \
                 `{}` is none",
                printable(&secret::without_logins(source))
            ));
        }
        let digits = if is_archive { 64 } else { 40 };
        if !pin.is_empty() && (pin.len() != digits || hex::decode(pin).is_err()) {
            let what = if is_archive { "the program's SHA-256" } else { "a whole commit id" };
            return Err(bad_input!("after the `#`, --install-from takes {what}"));
        }
        Ok(Self { source: secret::without_logins(source), pin: pin.to_lowercase() })
    }

    /// What the user must still do.
    pub(crate) fn gap(&self) -> Option<&'static str> {
        match (self.source.is_empty(), self.pin.is_empty()) {
            (true, _) => Some(
                "`init` cannot know where CI can get this `matrix`, so the workflows stop until \
                 you set MATRIX_SOURCE in them. --install-from ADDRESS sets it in all",
            ),
            (false, true) => Some(
                "`init` cannot know this program's commit, so the workflows stop until you set \
                 MATRIX_PIN in them. --install-from ADDRESS#COMMIT sets it in all",
            ),
            (false, false) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::InstallSource;

    #[test]
    fn the_pin_is_of_the_kind_that_the_source_takes() {
        let (commit, sha256) = ("c".repeat(40), "5".repeat(64));
        let (git, archive) = ("https://git.example/m", "https://files.example/m.tar.gz");
        let installed =
            |from: &str| format!("\"cuda-matrix 0.1.0 (git+{from}?branch=b#{commit})\" = []");
        for (named, released_at, installed, source, pin) in [
            (None, Some(archive), installed(git), archive, sha256.as_str()),
            (None, None, installed("https://bob:secret-word@git.example/m"), git, &commit),
            (None, None, installed("file:///here"), "", &commit),
            (None, None, String::new(), "", &sha256),
            (Some(git), Some(archive), String::new(), git, ""),
            (Some(archive), None, installed(git), archive, &sha256),
            (Some(&format!("{git}#{commit}")), None, String::new(), git, &commit),
        ] {
            let found = InstallSource::of(named, released_at, &installed, &sha256).unwrap();
            assert_eq!((found.source.as_str(), found.pin.as_str()), (source, pin));
        }
        for bad in ["../matrix", "https://git.example/m#main", "https://a.example/${{ secrets.A }}"]
        {
            assert!(InstallSource::of(Some(bad), None, "", &sha256).is_err(), "{bad}");
        }
    }
}
