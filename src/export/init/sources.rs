//! Which source files a build compiles, and what they include.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use super::{reading::Reading, regex, survey, survey::Survey};
use crate::base::files;

#[derive(Default)]
pub(crate) struct SourceFile {
    includes: Vec<Include>,
    defines: Vec<String>,
    pub has_kernels: bool,
    /// The oldest GPU whose instructions it uses.
    least_capability: u32,
    is_cuda_fortran: bool,
}

struct Include {
    header: String,
    /// For each `#if` around it, the macros of which one must be defined.
    guards: Vec<Vec<String>>,
}

#[derive(Default)]
pub(crate) struct BuiltSources {
    /// Those that the project does not hold.
    pub headers: BTreeSet<String>,
    pub with_kernels: HashSet<PathBuf>,
    /// One of them includes a file from above the project's folder.
    pub reach_above: bool,
    pub least_capability: u32,
    pub has_fortran: bool,
    pub has_cuda_fortran: bool,
}

pub(crate) fn is_fortran(path: &Path) -> bool {
    has_ending(path, regex!(r"(?i)^(f|for|f77|f9[05]|f0[38]|cuf)$"))
}

pub(crate) fn is_compiled(path: &Path) -> bool {
    has_ending(path, regex!(r"^(cu|cc?|cpp|cxx|C)$")) || is_fortran(path)
}

pub(crate) fn is_header(path: &Path) -> bool {
    has_ending(path, regex!(r"^(cuh|hh?|hpp|hxx|hcu|inl|inc|tcc|ipp)$"))
}

fn has_ending(path: &Path, endings: &regex::Regex) -> bool {
    path.extension().is_some_and(|ending| endings.is_match(&ending.to_string_lossy()))
}

/// The macros that the first branch needs, and those that its `#else` needs.
fn guards_of(directive: &str, condition: &str) -> [Option<Vec<String>>; 2] {
    let is_given =
        regex!(r"__(CUDA|NVCC|GNUC|linux|unix|cplusplus|x86_64)|CUDA(RT)?_VERSION|\b1\b");
    let names = regex!(r"\b[A-Za-z_]\w*").find_iter(condition).map(|name| name.as_str());
    let names = Some(names.filter(|name| *name != "defined").map(str::to_owned).collect());
    match () {
        () if condition.contains("__has_include") => [Some(Vec::new()), None],
        () if is_given.is_match(condition) && !condition.contains("==") => [None, None],
        () if directive == "ifndef" || condition.contains('!') => [None, names],
        () => [names, None],
    }
}

impl SourceFile {
    pub(crate) fn read(path: &Path, text: &str) -> Self {
        let text = regex!(r"(?s)//[^\n]*|/\*.*?\*/").replace_all(text, "");
        let is_cuda = has_ending(path, regex!("^cu$"));
        let mut file = Self {
            has_kernels: is_cuda || text.contains("__global__"),
            least_capability: match () {
                () if text.contains("__CUDA_ARCH__") => 0,
                () if text.contains("wgmma.") => 90,
                () if regex!(r"cp\.async|m16n8k16|nv_bfloat16|precision::tf32").is_match(&text) => {
                    80
                }
                () => 0,
            },
            is_cuda_fortran: is_fortran(path)
                && regex!(r"(?im)^\s*(use\s+cudafor|attributes\s*\(\s*global)").is_match(&text),
            ..Self::default()
        };
        let mut open: Vec<[Option<Vec<String>>; 2]> = Vec::new();
        for found in regex!(r"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*(.*)").captures_iter(&text) {
            let (_, [directive, rest]) = found.extract();
            match directive {
                "if" | "ifdef" | "ifndef" => open.push(guards_of(directive, rest)),
                "elif" => open.last_mut().into_iter().for_each(|it| *it = guards_of("if", rest)),
                "else" => open.last_mut().into_iter().for_each(|it| it.swap(0, 1)),
                "endif" => drop(open.pop()),
                "define"
                    if !rest.trim_end().ends_with(" 0")
                        && open.iter().all(|it| it[0].is_none()) =>
                {
                    file.defines.extend(rest.split([' ', '\t', '(']).next().map(str::to_owned));
                }
                "include" => file.includes.extend(rest.split(['<', '>', '"']).nth(1).map(|name| {
                    let guards = open.iter().filter_map(|[first, _]| first.clone()).collect();
                    Include { header: name.to_owned(), guards }
                })),
                _ => {}
            }
        }
        file
    }
}

/// The files that `word` may stand for: as a source, its object, its program, or a pattern.
fn named_by<'a>(survey: &'a Survey, folder: &Path, word: &str) -> Vec<&'a PathBuf> {
    let path = files::within_root(&folder.join(word));
    let stem = word.rsplit('/').next().unwrap_or_default().split('.').next().unwrap_or_default();
    if stem.contains(['*', '$']) && (is_compiled(&path) || word.ends_with(".*")) {
        let start = path.ancestors().find(|it| !it.to_string_lossy().contains(['*', '$']));
        let fits = |source: &&PathBuf| {
            let below = source.strip_prefix(start.unwrap_or(folder));
            below.is_ok_and(|below| survey::is_own(below) && !survey::is_side_work(below))
                && (word.ends_with(".*") || source.extension() == path.extension())
        };
        return survey.sources.keys().filter(|it| is_compiled(it)).filter(fits).collect();
    }
    let is_product =
        path.extension().is_none() || has_ending(&path, regex!("^(l?o|ptx|cubin|fatbin)$"));
    let fits =
        |it: &&PathBuf| is_compiled(it) && (is_product || it.file_name() == path.file_name());
    let (beside, elsewhere): (Vec<_>, Vec<_>) =
        survey.sources_with_stem(stem).filter(fits).partition(|it| it.parent() == path.parent());
    // A bare word, such as a target's name, is too little to look elsewhere for.
    if beside.is_empty() && path.extension().is_some() { elsewhere } else { beside }
}

pub(crate) fn built(survey: &Survey, reading: &Reading) -> BuiltSources {
    let roots = reading.named.iter().flat_map(|(folder, word)| named_by(survey, folder, word));
    let mut seen: HashSet<_> = roots.collect();
    let mut waiting: Vec<_> = seen.iter().copied().collect();
    let words = regex!(r"(?:-D)?(\w+)(=0\b)?").captures_iter(&reading.possible);
    let words = words.filter(|it| it.get(2).is_none()).filter_map(|it| Some(it.get(1)?.as_str()));
    let defines = survey.sources.values().flat_map(|file| &file.defines).map(String::as_str);
    let defined: HashSet<_> = words.chain(defines).collect();
    let mut built = BuiltSources::default();
    while let Some(path) = waiting.pop() {
        let file = &survey.sources[path];
        built.with_kernels.extend(file.has_kernels.then(|| path.clone()));
        built.has_fortran |= is_fortran(path);
        built.has_cuda_fortran |= file.is_cuda_fortran;
        if survey::is_own(path) {
            built.least_capability = built.least_capability.max(file.least_capability);
        }
        let is_met = |names: &Vec<String>| names.iter().any(|it| defined.contains(it.as_str()));
        for Include { header, .. } in file.includes.iter().filter(|it| it.guards.iter().all(is_met))
        {
            built.reach_above |= header.matches("../").count() >= path.iter().count()
                && survey.folder.join(path).with_file_name(header).exists();
            let tail = files::within_root(header.as_ref());
            let stem = survey::stem(&tail);
            let mut held =
                survey.sources_with_stem(&stem).filter(|it| it.ends_with(&tail)).peekable();
            // A wrapper often has the name of the header that it wraps.
            if held.clone().all(|it| it == path) && !survey.holds_plain_header(&tail) {
                built.headers.insert(header.clone());
            }
            waiting.extend(held.by_ref().filter(|it| seen.insert(it)));
        }
    }
    built
}
