//! The packages and axes that a project visibly needs.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;

use super::{Draft, python, regex, survey::Survey};
use crate::model::facts;

static SIGNS: LazyLock<Vec<Sign>> = LazyLock::new(|| facts::embedded(include_str!("signs.yaml")));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sign {
    #[serde(default)]
    packages: Vec<String>,
    axis: Option<Supplier>,
    header: Option<String>,
    library: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Supplier {
    Cudnn,
    Python,
}

pub(crate) fn add_needs(survey: &Survey, draft: &mut Draft) {
    // As a flag, in CMake, in a build script of Cargo's, and as a string in a list.
    let linked = regex!(concat!(
        r#"(?:[\s"'=]-l|CUDA::|\bCUDA_|(?i:find_package)\s*\(\s*|link-lib=(?:\w+=)?|["'])"#,
        r"(\w+?)(?:_LIBRAR\w+)?\b"
    ));
    let libraries: BTreeSet<_> = survey.captures(linked).collect();
    let headers = survey.headers.iter().map(String::as_str);
    let compile = |pattern: &str| Regex::new(pattern).expect("the built-in data is valid");
    let whole = |pattern: &String| compile(&format!("(?i)^(?:{pattern})$"));
    // A header that the project brings along needs no package.
    let is_bundled = |header: &str| survey.paths.iter().any(|path| path.ends_with(header));
    for sign in SIGNS.iter() {
        let is_included = sign.header.iter().map(whole).any(|pattern| {
            headers.clone().any(|header| pattern.is_match(header) && !is_bundled(header))
        });
        let is_linked = (sign.library.iter().map(whole))
            .any(|pattern| libraries.iter().any(|library| pattern.is_match(library)));
        if is_included || is_linked || sign.text.iter().any(|text| survey.mentions(&compile(text)))
        {
            draft.packages.extend(sign.packages.iter().cloned());
            match sign.axis {
                Some(Supplier::Cudnn) => draft.cudnn = true,
                Some(Supplier::Python) => draft.python = Some(python::version(survey)),
                None => {}
            }
        }
    }
}
