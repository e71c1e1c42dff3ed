//! CMake projects.

use std::path::Path;

use itertools::Itertools;
use regex::Regex;

use super::{Draft, is_plain, regex, survey::Survey};

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) {
    // A `build` that the project already has may hold a cache from another machine.
    let is_taken = survey.paths.iter().any(|path| path.starts_with("build"));
    let build = if is_taken { "build-matrix" } else { "build" };
    draft.build = vec![
        format!(
            "cmake -B {build} -G Ninja -DCMAKE_BUILD_TYPE=Release \
             -DCMAKE_CUDA_ARCHITECTURES=\"$CUDAARCHS\""
        ),
        format!("cmake --build {build}"),
    ];
    draft.suggested_test = "ctest --test-dir build";
    add_tools(survey, draft);
    let mut targets = Targets::default();
    targets.read(survey, Path::new(""), "");
    let is_renamed = mentions(
        survey,
        regex!(concat!(
            r"\b(OUTPUT_NAME|PREFIX|SUFFIX|\w*POSTFIX|EXCLUDE_FROM_ALL",
            r"|\w*_OUTPUT_(DIRECTORY|PATH)|CUDA_PTX_COMPILATION)\b"
        )),
    );
    draft.artifacts =
        match targets.files.is_empty() || targets.may_be_more && !targets.has_kernels || is_renamed
        {
            true => vec![build.to_owned()],
            false => targets.files.iter().map(|file| format!("{build}/{file}")).collect(),
        };
}

/// Also for a Python package that CMake builds.
pub(crate) fn add_tools(survey: &Survey, draft: &mut Draft) {
    // CMake 4 refuses a project that asks for less than 3.5.
    let is_old =
        mentions(survey, regex!(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(2\.|3\.[0-4]\b)"));
    draft.packages.extend([if is_old { "cmake<4" } else { "cmake" }, "ninja"].map(str::to_owned));
    let has_own_way = regex!(concat!(
        r"(?i)(set\s*\(\s*CMAKE_|PROPERT[^)]*\s)CUDA_ARCHITECTURES",
        r"|cuda_(add_\w+|compile\w*)\s*\(|[\s\x22]-(gencode|arch)\b"
    ));
    draft.follows_archs = !mentions(survey, has_own_way);
    if mentions(survey, regex!(r"(?i)set\s*\(\s*Boost_USE_STATIC_LIBS\s+(on|true)")) {
        draft.notes.push(
            "conda-forge has only a shared Boost, so the build fails while it sets \
             Boost_USE_STATIC_LIBS"
                .into(),
        );
    }
    if mentions(survey, regex!(r#"CUDA_ARCHITECTURES[\s"]+native"#)) {
        draft.notes.push(
            "CMake refuses `native` archs without a GPU, and cells build without one. Set them \
             only `if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)`"
                .into(),
        );
    }
}

/// A Makefile that only calls CMake uses the same words for other things.
fn mentions(survey: &Survey, pattern: &Regex) -> bool {
    survey.build_files.iter().any(|(path, text)| {
        path.extension().is_some_and(|ending| ending == "txt" || ending == "cmake")
            && pattern.is_match(text)
    })
}

/// The programs and libraries that are built whatever the options.
#[derive(Default)]
struct Targets {
    files: Vec<String>,
    /// One of them names a .cu file.
    has_kernels: bool,
    may_be_more: bool,
}

impl Targets {
    fn read(&mut self, survey: &Survey, folder: &Path, project: &str) {
        let mut project = project.to_owned();
        let mut depth = 0;
        let commands = regex!(r"(?m)^\s*(\w+)\s*\(([^)]*)");
        for command in commands.captures_iter(survey.text(folder.join("CMakeLists.txt"))) {
            let arguments = command[2].replace("${PROJECT_NAME}", &project).replace('"', "");
            let words = arguments.split_whitespace().collect_vec();
            let name = words.first().copied().filter(|name| is_plain(name) && depth == 0);
            let has = |word| words.contains(&word);
            match (command[1].to_lowercase().trim_start_matches("cuda_"), name) {
                ("if" | "foreach" | "while" | "function" | "macro", _) => depth += 1,
                ("endif" | "endforeach" | "endwhile" | "endfunction" | "endmacro", _) => depth -= 1,
                ("project", Some(name)) => project = name.to_owned(),
                ("add_subdirectory", Some(name)) if words.len() == 1 => {
                    self.read(survey, &folder.join(name), &project)
                }
                _ if has("ALIAS") || has("IMPORTED") || has("INTERFACE") => {}
                (kind @ ("add_executable" | "add_library"), Some(name)) if !has("OBJECT") => {
                    let file = match kind {
                        "add_executable" => name.to_owned(),
                        _ if has("SHARED") || has("MODULE") => format!("lib{name}.so"),
                        _ if has("STATIC") => format!("lib{name}.a"),
                        _ => format!("lib{name}.{{a,so}}"),
                    };
                    self.files.push(folder.join(file).to_string_lossy().into_owned());
                    self.has_kernels |= words.iter().any(|word| word.ends_with(".cu"));
                }
                (other, _) => {
                    self.may_be_more |=
                        regex!("add_(executable|library|subdirectory|module)$").is_match(other)
                }
            }
        }
    }
}
