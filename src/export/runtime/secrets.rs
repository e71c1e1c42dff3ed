//! What must not leave this machine in a bundle or an image.

use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use itertools::Itertools;

use super::contents::{Contents, Node};
use crate::{
    base::{exit::bad_input, secret},
    spec::CellSpec,
};

/// Files and folders in which tools keep history and logins.
const PRIVATE: [&str; 17] = [
    ".git",
    ".git-credentials",
    ".gitconfig",
    ".netrc",
    ".ssh",
    ".gnupg",
    ".aws",
    ".docker",
    ".kube",
    ".env",
    ".envrc",
    ".npmrc",
    ".pypirc",
    ".condarc",
    "pip.conf",
    "credentials",
    "credentials.toml",
];
/// A shorter value turns up in any large file by chance.
const SHORTEST_SECRET: usize = 8;

/// For an absolute path in the cell's copy of the project.
pub(crate) fn is_private(path: &Path) -> bool {
    let mut names = path.iter().filter_map(|name| name.to_str()).tuple_windows();
    names.any(|(folder, name)| match name {
        // Others have source folders of this name.
        "credentials" => folder == ".cargo",
        _ => PRIVATE.contains(&name) || name.starts_with(".env."),
    })
}

/// A build sees the proxies and `pass_env`, and may have written them into its files.
pub(crate) fn check_none_in(contents: &Contents, cell: &CellSpec) -> Result<()> {
    let proxies =
        secret::proxies().into_iter().filter(|(name, _)| !name.eq_ignore_ascii_case("no_proxy"));
    let secrets = proxies.chain(cell.interior.secrets.clone());
    let secrets =
        secrets.filter(|(_, value)| value.reveal().len() >= SHORTEST_SECRET).collect_vec();
    if secrets.is_empty() {
        return Ok(());
    }
    let finder = AhoCorasick::new(secrets.iter().map(|(_, value)| value.reveal()))?;
    for (path, node) in contents.0.iter().filter(|(path, _)| path.starts_with("/cell")) {
        let Node::File(place) = node else { continue };
        if let Some(found) = finder.stream_find_iter(fs_err::File::open(place)?).next() {
            return Err(bad_input!(
                "{} holds the value of ${}. Leave the file out of `artifacts`, or pass \
                 --allow-env-values if that is no secret",
                path.strip_prefix(&cell.interior.folder).unwrap_or(path).display(),
                secrets[found?.pattern().as_usize()].0
            ));
        }
    }
    Ok(())
}
