//! A call's arguments, without those that cells differ in and that seldom matter.
//!
//! This only finds the entries to look at. Each entry says which of those arguments did matter.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::{
    base::hash,
    toolchain::{call::Call, nvcc},
};

const NAMING: [&str; 8] = [
    "-o",
    "-MF",
    "-MT",
    "-MQ",
    "--output-file",
    "--dependency-output",
    "--dependency-target-name",
    "-output-file",
];
const SEARCHING: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
/// No shell, option file or dependency file gives one of these characters a meaning.
const PLAIN_PATH: &str = r"[\w/.+][\w/.+-]*";

#[derive(Debug, Default, PartialEq)]
pub(super) struct CallShape {
    /// All the other arguments.
    pub words: Vec<String>,
    /// The outputs and the dependency file's target. `words` has only their last components.
    pub names: Vec<String>,
    /// Each folder to search for headers, after its option.
    pub folders: Vec<(String, String)>,
    /// Files of which all that matters is in the rest of this.
    pub absorbed: Vec<String>,
}

fn is_plain(path: &str) -> bool {
    static WHOLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?-u)^{PLAIN_PATH}$")).expect("a valid pattern"));
    WHOLE.is_match(path)
}

/// The next word is for another program, or no option at all.
fn passes_on(word: &str) -> bool {
    let takes_any = ["-D", "-U", "-include", "-imacros", "-x", "-L", "-l", "-B", "-T", "-u"];
    (word.starts_with("-X") || word.starts_with("--") && word.ends_with("-options"))
        && !word.contains('=')
        || takes_any.contains(&word)
}

/// The order of the folders that were understood, before or after these, then matters.
fn may_name_folders(word: &str) -> bool {
    let starts = [
        "-I",
        "-iw",
        "-cxx-isystem",
        "--include-",
        "--system-include",
        "--options-file",
        "-optf",
        "@",
    ];
    starts.iter().chain(&SEARCHING).any(|start| word.starts_with(start))
}

pub(super) fn last_component(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl CallShape {
    /// Nothing, if an argument is not UTF-8.
    pub(super) fn of(call: &Call) -> Option<Self> {
        let words: Vec<_> = call.arguments.iter().map(|it| it.to_str()).collect::<Option<_>>()?;
        Some(Self::read(call.tool(), &words))
    }

    fn read(tool: &str, words: &[&str]) -> Self {
        let (mut shape, mut words) = (Self::default(), words.iter().copied().peekable());
        // nvcc gives ptxas's files random names.
        let is_ptxas = tool == nvcc::PTXAS;
        let is_name = |it: &&str| is_plain(it) && !it.contains("./") && !it.contains("//");
        // For each folder, how many other words come before it.
        let mut places = Vec::new();
        while let Some(word) = words.next() {
            let place = shape.words.len();
            let is_list =
                |it: &&str| ["--options-file", "-optf"].contains(&word) && shape.absorb(it);
            if words.next_if(is_list).is_some()
                || word.strip_prefix('@').is_some_and(|file| shape.absorb(file))
            {
                // Its folders are taken in.
            } else if let Some(name) = words.next_if(|it| NAMING.contains(&word) && is_name(it)) {
                let kept = if is_ptxas { "" } else { last_component(name) };
                shape.name(name, &format!("{word} {kept}"));
            } else if let Some(folder) =
                words.next_if(|it| SEARCHING.contains(&word) && is_plain(it))
            {
                shape.folders.push((word.to_owned(), folder.to_owned()));
            } else if let Some(folder) = joined_folder(word, tool) {
                shape.folders.push(folder);
            } else if let Some(hash) = Some(word)
                .filter(|it| is_ptxas && it.ends_with(".ptx") && is_name(it))
                .and_then(|input| hash::of_file(input.as_ref()).ok())
            {
                shape.name(word, &hash);
                shape.absorbed.push(word.to_owned());
            } else {
                shape.words.push(word.to_owned());
                shape.words.extend(words.next_if(|_| passes_on(word)).map(str::to_owned));
            }
            places.resize(shape.folders.len(), place);
        }
        if shape.words.iter().any(|word| may_name_folders(word)) {
            let placed = places.iter().zip(&shape.folders);
            shape.words.extend(
                placed.map(|(place, (option, folder))| format!("\0{place} {option} {folder}")),
            );
        }
        shape
    }

    /// Whether an option that was not understood may spell out `name`, or the `.d` file beside it.
    pub(super) fn may_repeat(&self, name: &str) -> bool {
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let mut words = self.words.iter();
        words.any(|word| word.starts_with('@') || word.starts_with('-') && word.contains(stem))
    }

    fn name(&mut self, name: &str, detail: &str) {
        if !self.names.iter().any(|known| known == name) {
            self.names.push(name.to_owned());
        }
        let number = self.names.iter().position(|known| known == name).unwrap_or_default();
        self.words.push(format!("\0{number} {detail}"));
    }

    /// Takes in an option file that only lists folders, as CMake's do.
    fn absorb(&mut self, file: &str) -> bool {
        static OPTION: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                format!(r#"(?-u)(-I|-isystem )(?:({PLAIN_PATH})|"({PLAIN_PATH})")(?:\s|$)"#);
            Regex::new(&pattern).expect("a valid pattern")
        });
        let Ok(text) = std::fs::read_to_string(file) else { return false };
        if !OPTION.replace_all(&text, "").trim().is_empty() {
            return false;
        }
        let options = OPTION.captures_iter(&text).map(|found| found.extract::<2>().1);
        let folders = options.map(|[option, folder]| (option.trim().to_owned(), folder.to_owned()));
        self.folders.extend(folders.collect_vec());
        self.absorbed.push(file.to_owned());
        true
    }
}

fn joined_folder(word: &str, tool: &str) -> Option<(String, String)> {
    // To GCC, `=` stands for the system root.
    let system = if tool == nvcc::NVCC { "-isystem=" } else { "-isystem" };
    let split = |option| Some((option, word.strip_prefix(option).filter(|it| is_plain(it))?));
    let (option, folder) = split("-I").or_else(|| split(system))?;
    Some((option.trim_end_matches('=').to_owned(), folder.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(line: &str) -> CallShape {
        CallShape::read("gcc", &line.split(' ').collect_vec())
    }

    #[test]
    fn only_folders_and_the_places_of_outputs_are_left_out() {
        let first = shape("-Ia -isystem /py/3.10 -MT t310/x.o -c x.c -o t310/x.o");
        assert_eq!(first.words, shape("-MT t9/x.o -I b -c x.c -o t9/x.o").words);
        assert_eq!((first.names, first.folders.len()), (vec!["t310/x.o".to_owned()], 2));
        for other in [
            "-MT a/x.o -c x.c -o b/x.o",
            "-MT a/y.o -c x.c -o a/y.o",
            "-MT ./x.o -c x.c -o ./x.o",
            "-I- -MT a/x.o -c x.c -o a/x.o",
            "-Xlinker -Ia -MT a/x.o -c x.c -o a/x.o",
        ] {
            assert_ne!(first.words, shape(other).words, "{other}");
        }
    }
}
