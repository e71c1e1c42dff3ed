//! What must not leave this machine in a bundle, an image or a wheel.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::contents::{Contents, Node};
use crate::base::{
    exit::bad_input,
    secret_search::{self, Reach},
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
pub(crate) fn check_none_in(contents: &Contents, project: &Path) -> Result<()> {
    for (path, node) in contents.0.iter().filter(|(path, _)| path.starts_with("/cell")) {
        let Node::File(place) = node else { continue };
        check_file(place, path.strip_prefix(project).unwrap_or(path))?;
    }
    Ok(())
}

pub(crate) fn check_file(place: &Path, shown_as: &Path) -> Result<()> {
    if let Some(name) = secret_search::first_in(place, Reach::Shipped)? {
        return Err(bad_input!(
            "{} holds the value of {name}. Leave the file out of `artifacts`, or pass \
             --allow-env-values if that is no secret",
            shown_as.display(),
        ));
    }
    Ok(())
}
