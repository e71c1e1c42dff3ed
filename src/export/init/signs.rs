//! The packages and axes that a build visibly needs.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Deserializer};

use super::{Draft, python, reading::Reading, regex, sources::BuiltSources, survey::Survey};
use crate::model::{
    facts,
    packaging::{FORTRAN, package_name},
};

static SIGNS: LazyLock<Vec<Sign>> = LazyLock::new(|| facts::embedded(include_str!("signs.yaml")));

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Sign {
    packages: Vec<String>,
    axis: Option<Supplier>,
    header: Names,
    library: Names,
    program: Names,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Supplier {
    Cudnn,
    Python,
}

#[derive(Default)]
struct Names(Option<Regex>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let whole = format!(
            "(?i-u)^(?:{})$",
            String::deserialize(deserializer)?.replace('.', r"\.").replace('@', "[!-~]*")
        );
        Regex::new(&whole).map(|pattern| Self(Some(pattern))).map_err(serde::de::Error::custom)
    }
}

impl Names {
    fn has_any(&self, names: impl IntoIterator<Item: AsRef<str>>) -> bool {
        self.0.as_ref().is_some_and(|it| names.into_iter().any(|name| it.is_match(name.as_ref())))
    }
}

/// What the build requires and no sign supplies.
pub(crate) fn unknown_needs(reading: &Reading) -> Vec<&String> {
    let is_known = |name: &&String| SIGNS.iter().any(|sign| sign.library.has_any([name]));
    reading.requires.keys().filter(|name| !is_known(name)).collect()
}

pub(crate) fn add_needs(
    survey: &Survey,
    reading: &Reading,
    built: &BuiltSources,
    draft: &mut Draft,
) {
    // As a flag, in CMake, in a build script of Cargo's, and as a string in a list.
    let linked = regex!(concat!(
        r#"(?:[\s;"'=,]-l|CUDA::|\bCUDA_|link-lib=(?:\w+=)?|["']|/lib)"#,
        r"(\w+?)(?:_LIBRAR\w+)?\b"
    ));
    let flags = linked.captures_iter(&reading.possible).filter_map(|it| Some(it.get(1)?.as_str()));
    let words = |text| regex!(r"[\w+-]+").find_iter(text).map(|word| word.as_str());
    let lists = regex!(r"(?m)^(target_link|link)_libraries .*|pkg-config\b.*|PKG_CHECK_MODULES.*");
    let lists = lists.find_iter(&reading.possible).flat_map(|line| words(line.as_str()).skip(1));
    // CMake links a target of the project's own by the same bare name.
    let own = regex!(
        r"(?m)^(?:cuda_)?add_(?:library|executable) (\S+).*|^(?i:FetchContent_Declare) (\S+)"
    );
    let own = own
        .captures_iter(&reading.possible)
        .filter(|it| !regex!(" (IMPORTED|ALIAS)").is_match(&it[0]))
        .filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str()));
    let own: BTreeSet<_> = own.collect();
    let named = flags.chain(lists).chain(reading.requires.keys().map(String::as_str));
    let libraries: BTreeSet<_> = named.filter(|name| !own.contains(name)).collect();
    let programs: BTreeSet<_> = words(&reading.possible).collect();
    let is_built_here = |package: &String| {
        own.contains(package_name(package)) || package == "gtest" && own.contains("googletest")
    };
    for sign in SIGNS.iter().filter(|sign| !sign.packages.iter().any(is_built_here)) {
        if sign.header.has_any(&built.headers)
            || sign.library.has_any(&libraries)
            || sign.program.has_any(&programs)
        {
            draft.packages.extend(sign.packages.iter().cloned());
            match sign.axis {
                Some(Supplier::Cudnn) => draft.cudnn = true,
                Some(Supplier::Python) => draft.python = Some(python::version(survey)),
                None => {}
            }
        }
    }
    let capped = draft.packages.iter().filter(|it| it.as_str() != package_name(it));
    let capped: BTreeSet<_> = capped.map(|it| package_name(it).to_owned()).collect();
    draft.packages.retain(|package| !capped.contains(package));
    if built.has_fortran
        || reading.mentions(regex!(
            r"(?im)^\s*(project|enable_language|add_languages)\b.*\bfortran\b|^\s*AC_PROG_F(C|77)"
        ))
    {
        draft.packages.insert(FORTRAN.into());
    }
}
