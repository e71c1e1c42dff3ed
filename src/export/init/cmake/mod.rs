//! CMake projects.

mod condition;
mod reader;
mod syntax;
mod variables;

use itertools::Itertools;

use super::{
    Draft,
    reading::{Reading, Switch},
    regex,
    survey::Survey,
    switches::{self, MOST_TRIED},
};

const ARCHS: &str = "CMAKE_CUDA_ARCHITECTURES";
/// Stands for the cell's archs, to see whether they reach the targets.
const GIVEN: &str = "given-archs";
/// FindCUDA asks no GPU if it has this answer already.
const DETECTED_GPU: &str = "-DCUDA_GPU_DETECT_OUTPUT=8.0";

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) -> Reading {
    let (options, reading) = configure(survey, draft);
    let build = super::build_folder(survey);
    let archs = draft.follows_archs.then(|| format!("-D{ARCHS}=\"$CUDAARCHS\""));
    // Otherwise the build runs each test program to list its cases, with no driver.
    let lists_later = reading
        .mentions(regex!("(?m)^gtest_discover_tests"))
        .then(|| "-DCMAKE_GTEST_DISCOVER_TESTS_DISCOVERY_MODE=PRE_TEST".to_owned());
    let start = format!("cmake -B {build} -DCMAKE_BUILD_TYPE=Release");
    draft.build = vec![
        itertools::chain!([start], archs, options, lists_later).join(" "),
        format!("cmake --build {build}"),
    ];
    if reading.has_tests {
        draft.test = Some(format!("ctest --test-dir {build} --output-on-failure"));
    }
    draft.artifacts = match reading.made.is_empty() {
        true => vec![build.to_owned()],
        false => reading.made.iter().map(|file| format!("{build}/{file}")).collect(),
    };
    reading
}

/// Gives the `-D` options to add. Also for a Python package that CMake builds.
pub(crate) fn configure(survey: &Survey, draft: &mut Draft) -> (Vec<String>, Reading) {
    let for_a_wheel = draft.makes_wheels.then(|| Switch::new("SKBUILD", "2"));
    let read = |on: &[Switch], archs: Option<&str>| {
        let archs = archs.map(|archs| Switch::new(ARCHS, archs));
        reader::read(survey, &itertools::chain!(on, &archs, &for_a_wheel).collect_vec())
    };
    let (mut on, told) = switches::choose(survey, draft, "-D", |on| read(on, Some(GIVEN)));
    let mut settings = regex!(r"CUDA_ARCHITECTURES (.*)").captures_iter(&told.possible);
    // Another property may follow.
    let is_as_given = |value: &str| {
        value.strip_prefix(GIVEN).is_some_and(|rest| regex!("^($| [A-Z_]{4})").is_match(rest))
    };
    draft.follows_archs = settings.all(|found| is_as_given(&found[1]))
        && !told.mentions(regex!(
            r"(?m)^cuda_(add_\w+|compile\w*) |[\s;]--?(gencode|arch|generate-code)\b"
        ));
    let mut by_itself = read(&on, None);
    if lacks_an_arch(&by_itself)
        && let Some((arch, with_it)) = arch_to_fill_in(survey, &on, |on| read(on, None))
    {
        let spelt = arch.spelt("-D");
        draft.notes.push(format!("`{spelt}` names an arch, as the build has none of its own"));
        on.push(arch);
        by_itself = with_it;
    }
    let reading = match draft.follows_archs {
        true => Reading { certain: by_itself.certain, ..told },
        false => by_itself,
    };

    // CMake 4 refuses a project that asks for less than 3.5, or that asks for nothing.
    let is_old = reading.mentions(regex!(
        r"(?m)^cmake_minimum_required VERSION (2\.|3\.[0-4]\b)|^cmake_policy .* OLD"
    )) || !reading.mentions(regex!("(?m)^cmake_minimum_required"));
    draft.packages.insert(if is_old { "cmake<4" } else { "cmake" }.to_owned());
    let mut options = on.iter().map(|switch| switch.spelt("-D")).collect_vec();
    if reading.mentions(regex!("(?m)^cuda_(detect_installed_gpus|select_nvcc_arch_flags)")) {
        options.push(DETECTED_GPU.into());
        draft.notes.push(format!("`{DETECTED_GPU}` names a GPU, as a build has none to ask"));
    }
    (options, reading)
}

/// An empty variable has left a flag such as `-arch=sm_${ARCH}` unfinished.
fn lacks_an_arch(reading: &Reading) -> bool {
    regex!(r"=(sm|compute)_[\s,;]").is_match(&reading.certain)
}

/// A value for that variable, and what the build does with it.
fn arch_to_fill_in(
    survey: &Survey,
    on: &[Switch],
    read: impl Fn(&[Switch]) -> Reading,
) -> Option<(Switch, Reading)> {
    let names = survey.captures(regex!(r"=(?:sm|compute)_\$\{(\w+)\}")).unique().take(MOST_TRIED);
    names.map(|name| Switch::new(name, "80")).find_map(|arch| {
        let with_it = read(&[on, std::slice::from_ref(&arch)].concat());
        (!lacks_an_arch(&with_it)).then_some((arch, with_it))
    })
}
