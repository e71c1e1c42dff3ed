//! Reads a lock in format 1, which is for x86-64 and names each request in words.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::json;

use crate::model::{
    pins::Pin,
    platform::Platform,
    request::{Request, Role},
};

/// As in `pip with six, wheel from https://index.example/ (python 3.12, glibc 2.36)`.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?s)^(?<role>\S+)(?: (?<version>[^\s(]\S*))??(?: with (?<specs>.+?))?",
        r"(?<sources>(?: from \S+)*)",
        r"(?: \((?:cuda (?<cuda>[\d.]+)(?:, )?)?(?:python (?<python>[\d.]+)(?:, )?)?",
        r"(?:glibc (?<glibc>[\d.]+))?\))?$",
    ))
    .expect("a valid pattern")
});

pub(crate) fn read(parts: &str) -> Result<BTreeMap<Request, Pin>> {
    let parts: BTreeMap<String, Pin> = serde_json::from_str(parts)?;
    let keyed = |(name, pin): (String, Pin)| {
        Ok((request(&name).with_context(|| format!("`{name}` names no part"))?, pin))
    };
    parts.into_iter().map(keyed).collect()
}

fn request(name: &str) -> Option<Request> {
    let found = NAME.captures(name)?;
    let field = |name| found.name(name).map(|field| field.as_str().to_owned());
    let role = serde_json::from_value(json!(&found["role"]));
    let role = role.unwrap_or_else(|_| Role::Tool(found["role"].to_owned()));
    let mut sources = found["sources"].split(" from ").skip(1).map(str::to_owned);
    Some(Request {
        platform: Platform::X86_64,
        version: field("version"),
        specs: field("specs").map_or_default(|specs| split_specs(&specs)),
        image: (role == Role::Os).then(|| sources.next()).flatten(),
        indexes: sources.collect(),
        cuda: field("cuda"),
        python: field("python"),
        glibc: field("glibc").map(|glibc| glibc.parse()).transpose().ok()?,
        role,
    })
}

/// A spec can hold `, ` itself: between bounds, in brackets and in quotes.
fn split_specs(joined: &str) -> Vec<String> {
    let is_closed = |spec: &str| {
        let count = |letter| spec.matches(letter).count();
        count('[') == count(']') && count('(') == count(')') && (count('"') | count('\'')) % 2 == 0
    };
    let mut specs: Vec<String> = Vec::new();
    for piece in joined.split(", ") {
        let starts_a_name =
            piece.starts_with(|first: char| first.is_alphanumeric() || first == '_');
        match specs.last_mut() {
            Some(last) if !is_closed(last) || !starts_a_name => *last += &format!(", {piece}"),
            _ => specs.push(piece.to_owned()),
        }
    }
    specs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_of_a_name_is_read() {
        let os = request("os site_linux from registry.example/os:1").unwrap();
        assert_eq!(os.version.as_deref(), Some("site_linux"));
        assert_eq!(os.image.as_deref(), Some("registry.example/os:1"));
        let pip = request(concat!(
            "pip with a[x, y]>=1, <2, b (>=1, <2), c from https://a.example/",
            " from https://b.example/",
            " (python 3.12, glibc 2.36)"
        ));
        let expected = Request {
            specs: ["a[x, y]>=1, <2", "b (>=1, <2)", "c"].map(String::from).into(),
            indexes: ["https://a.example/", "https://b.example/"].map(String::from).into(),
            python: Some("3.12".into()),
            glibc: "2.36".parse().ok(),
            platform: Platform::X86_64,
            ..Request::new(Role::Pip)
        };
        assert_eq!(pip, Some(expected));
        assert_eq!(request("nvcc-gcc 11 (glibc 2.28)").unwrap().role, Role::NvccGcc);
        assert_eq!(request("rust (glibc 2.28)").unwrap().version, None);
    }
}
