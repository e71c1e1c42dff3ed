//! The address after `--to`, and the tag that each image gets there.

use anyhow::Result;
use oci_client::Reference;

use super::Flavor;
use crate::base::exit::bad_input;

const LONGEST_TAG: usize = 128;

pub(crate) struct Destination {
    /// `oras` or `docker`.
    pub(super) scheme: String,
    repository: Reference,
    /// The one that the user gave.
    tag: Option<String>,
    is_for_one_cell: bool,
}

impl Destination {
    pub(crate) fn parse(address: &str, is_for_one_cell: bool) -> Result<Self> {
        // It is not repeated, as it may hold a password.
        let mistake = || {
            bad_input!(
                "--to takes oras://HOST/REPOSITORY or docker://HOST/REPOSITORY, with a :TAG if \
                 you like, and with no login or digest"
            )
        };
        let (scheme, name) = address
            .split_once("://")
            .filter(|(scheme, name)| ["oras", "docker"].contains(scheme) && !name.contains('@'))
            .ok_or_else(mistake)?;
        let repository: Reference = name.trim_end_matches('/').parse().map_err(|_| mistake())?;
        // Without a host it would go to a public registry that the user never named.
        if !name.starts_with(&format!("{}/", repository.registry())) {
            return Err(mistake());
        }
        let tag =
            repository.tag().filter(|tag| name.ends_with(&format!(":{tag}"))).map(str::to_owned);
        Ok(Self { scheme: scheme.to_owned(), repository, tag, is_for_one_cell })
    }

    pub(super) fn reference(&self, id: &str, flavor: Flavor) -> Result<Reference> {
        let id = id.replace(
            |letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter),
            "_",
        );
        let own = if flavor == Flavor::Devel { format!("{id}-devel") } else { id };
        let tag = match &self.tag {
            Some(tag) if self.is_for_one_cell => tag.clone(),
            Some(tag) => format!("{tag}-{own}"),
            None => own,
        };
        if tag.len() > LONGEST_TAG {
            return Err(bad_input!(
                "the tag {tag} is longer than {LONGEST_TAG} letters. Publish this cell alone, and \
                 give --to a :TAG"
            ));
        }
        Ok(Reference::with_tag(
            self.repository.registry().to_owned(),
            self.repository.repository().to_owned(),
            tag,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cell_and_flavor_gets_a_tag_of_its_own() {
        let tagged = |address, is_one, flavor| {
            Destination::parse(address, is_one)
                .unwrap()
                .reference("cuda12.4-x_a+b", flavor)
                .unwrap()
                .whole()
        };
        assert_eq!(
            tagged("oras://r.example:5000/a/b", true, Flavor::Runtime),
            "r.example:5000/a/b:cuda12.4-x_a_b"
        );
        assert_eq!(
            tagged("docker://r.example/a:v1", false, Flavor::Devel),
            "r.example/a:v1-cuda12.4-x_a_b-devel"
        );
        assert_eq!(tagged("docker://r.example/a:v1", true, Flavor::Runtime), "r.example/a:v1");
        for address in [
            "r.example/a",
            "library://r.example/a",
            "oras://me:pw@r.example/a",
            "docker://team/a",
            "oras://r.example/A",
        ] {
            assert!(Destination::parse(address, true).is_err(), "{address}");
        }
    }
}
