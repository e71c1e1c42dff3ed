//! Python packages, PyTorch extensions among them.

use std::path::Path;

use itertools::Itertools;
use toml::{Table, Value};

use super::{
    Draft, cmake, meson,
    reading::Reading,
    regex,
    survey::{self, Survey},
    text::Phrase,
    versions,
};
use crate::{
    base::version::{Range, Version},
    model::{facts::RELEASES, packaging::package_name},
};

/// Most projects have wheels for it.
const USUAL: &str = "3.12";
/// A CUDA, and the last or first PyTorch whose default wheels are built with that major version.
/// PyTorch refuses to build an extension with another.
const TORCH: [(&str, &str); 2] = [("12.8", "2.10"), ("13.0", "2.11")];
/// What a setup.py may import without declaring it, and the package that has it.
const IMPORTS: [(&str, &str); 8] = [
    ("Cython", "cython"),
    ("numpy", "numpy"),
    ("packaging", "packaging"),
    ("psutil", "psutil"),
    ("pybind11", "pybind11"),
    ("setuptools_rust", "setuptools-rust"),
    ("skbuild", "scikit-build"),
    ("torch", "torch"),
];

fn read(folder: &Path, name: &str) -> String {
    fs_err::read_to_string(folder.join(name)).unwrap_or_default()
}

fn pyproject(folder: &Path) -> Value {
    Value::Table(read(folder, "pyproject.toml").parse::<Table>().unwrap_or_default())
}

/// A pyproject.toml may only configure a linter.
pub(crate) fn is_package(folder: &Path) -> bool {
    let file = pyproject(folder);
    folder.join("setup.py").is_file() || file.get("project").or(file.get("build-system")).is_some()
}

pub(crate) fn compiles_something(folder: &Path) -> bool {
    let builders = regex!(
        "ext[_-]modules|cmdclass|skbuild|scikit.build|maturin|mesonpy|setuptools.rust|py.build.\
         cmake"
    );
    ["setup.py", "pyproject.toml"].iter().any(|name| builders.is_match(&read(folder, name)))
}

/// The usual Python, or the nearest that the project accepts.
pub(crate) fn version(survey: &Survey) -> String {
    let asked =
        survey.captures(regex!(r#"(?:requires-python|python_requires)\s*=\s*["']([^"']+)"#)).next();
    let accepts = |python: &&Version| {
        // A series stands for its newest release, so it meets a bound within it.
        let term = |term: &str| {
            regex!(r"(\d+\.\d+)[.\d*]*").replace(term, "$1").replace("~=", ">=").parse::<Range>()
        };
        asked
            .iter()
            .flat_map(|asked| asked.split(','))
            .flat_map(term)
            .all(|range| range.contains(python))
    };
    let usual = RELEASES.python.iter().position(|python| python.to_string() == USUAL).unwrap_or(0);
    let nearest =
        RELEASES.python[usual..].iter().chain(RELEASES.python[..usual].iter().rev()).find(accepts);
    nearest.map_or(USUAL.to_owned(), Version::to_string)
}

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) -> Reading {
    // Without isolation the build uses the locked `pip`, which a PyTorch extension must.
    draft.build = vec!["python -m pip wheel . --no-build-isolation --no-deps -v -w dist".into()];
    draft.artifacts = vec!["dist/*.whl".into()];
    draft.makes_wheels = true;
    draft.python = Some(version(survey));

    let file = pyproject(&survey.folder);
    let list = |table, key| {
        let items = file.get(table).and_then(|table| table.get(key)?.as_array());
        items.into_iter().flatten().filter_map(Value::as_str).map(str::trim)
    };
    let setup = survey.text("setup.py");
    let imported =
        regex!(r"(?m)^\s*(?:from|import)\s+(\w+)").captures_iter(&setup).filter_map(|found| {
            IMPORTS.iter().find(|(module, _)| *module == &found[1]).map(|(_, package)| *package)
        });
    // A backend asks for this only once it runs, which without isolation is too late.
    let for_the_version = survey.mentions(regex!("setuptools.scm|use_scm_version"));
    let requirements = list("build-system", "requires")
        .chain(imported)
        .chain(for_the_version.then_some("setuptools-scm"));
    // A marker can give one package twice, and `pip` keeps only one entry for each.
    let requirements =
        requirements.map(|spec| if spec.contains(';') { package_name(spec) } else { spec });
    let requirements = requirements.filter(|spec| !["", "wheel"].contains(&package_name(spec)));
    let (torch, others): (Vec<_>, Vec<_>) = requirements
        .unique_by(|spec| package_name(spec).to_lowercase().replace('_', "-"))
        .partition(|spec| package_name(spec) == "torch");
    draft.pip = others.into_iter().map(str::to_owned).collect();

    let is_test =
        |path: &Path| regex!(r"(^|/)(test_\w+|\w+_test)\.py$").is_match(&path.to_string_lossy());
    // pytest does not look for these names by itself.
    let has_cases = |path: &&str| regex!(r"TestCase\)|(?m)^def test_").is_match(&survey.text(path));
    let lone = ["test.py", "tests.py", "test/test.py", "tests/test.py"].into_iter().find(has_cases);
    draft.test = match survey.paths.iter().any(|path| is_test(path) && survey::is_own(path)) {
        true => Some("python -m pytest".into()),
        false => lone.map(|path| format!("python -m pytest {path}")),
    };
    draft.pip.extend(draft.test.is_some().then(|| "pytest".into()));

    let mut reading = read_backend(survey, &setup, draft);
    add_script(&setup, &mut reading);
    let switch = regex!(concat!(
        r#"["']((?:\w+_)?(?:WITH|USE|BUILD|ENABLE)_(?:CUDA|GPU))["']"#,
        r#"(?:[^=\n]*==\s*["'](?i:(1|on|true|yes))["'])?"#
    ));
    for line in setup.lines().filter(|line| line.contains("environ") || line.contains("getenv")) {
        let found = switch.captures_iter(line).filter(|found| !found[1].contains("NO_"));
        draft.env.extend(
            found.map(|it| (it[1].to_owned(), it.get(2).map_or("1", |on| on.as_str()).to_owned())),
        );
    }
    if !torch.is_empty() {
        let at_run_time =
            list("project", "dependencies").filter(|spec| package_name(spec) == "torch");
        add_torch(torch.into_iter().chain(at_run_time), draft);
        // Given any arch flag, PyTorch ignores TORCH_CUDA_ARCH_LIST.
        if setup.contains("CUDAExtension") {
            draft.follows_archs =
                !reading.mentions(regex!(r"-gencode|-arch\b|TORCH_CUDA_ARCH_LIST"));
        }
        // With neither, it asks a GPU.
        if !draft.follows_archs {
            let archs = versions::usual_archs(0).into_iter().map(|arch| arch.dotted()).join(";");
            draft.env.insert("TORCH_CUDA_ARCH_LIST".into(), archs);
        }
    }
    reading
}

/// Of the CMake or Meson files that the package is built by.
fn read_backend(survey: &Survey, setup: &str, draft: &mut Draft) -> Reading {
    let backend = survey.text("pyproject.toml") + setup;
    if survey.has("meson.build") && backend.contains("mesonpy") {
        draft.packages.insert("patchelf".into());
        let (options, reading) = meson::configure(survey, draft);
        draft.build[0].extend(options.iter().map(|option| format!(" -Csetup-args={option}")));
        return reading;
    }
    if survey.has("CMakeLists.txt") && regex!("(?i)cmake|skbuild|scikit.build").is_match(&backend) {
        draft.packages.insert("ninja".into());
        let (mut options, reading) = cmake::configure(survey, draft);
        // CMake itself reads $CUDAARCHS too late for a project that has a default.
        if draft.follows_archs && !versions::archs_in(&reading.certain).is_empty() {
            options.push("-DCMAKE_CUDA_ARCHITECTURES=$CUDAARCHS".into());
        }
        if !options.is_empty() {
            draft.build.insert(0, format!("export CMAKE_ARGS=\"{}\"", options.join(" ")));
        }
        return reading;
    }
    draft.follows_archs = setup.contains("CUDAARCHS");
    let mut reading = Reading::default();
    if regex!(r"(?i)\bc?make\b").is_match(setup) {
        reading.add_unread(survey, Path::new(""), regex!("(?i)makefile|CMakeLists"));
        draft.packages.extend(setup.contains("cmake").then(|| "cmake".into()));
    }
    reading
}

/// Only the statements that stand in no block are certain.
fn add_script(setup: &str, reading: &mut Reading) {
    let mut is_certain = true;
    for line in setup.lines() {
        if line.starts_with(|first: char| first.is_alphabetic()) {
            is_certain =
                !line.trim_end().ends_with(':') && !regex!("^(if|def|for) ").is_match(line);
        }
        reading.add(Path::new(""), &Phrase::from(line), is_certain && !line.contains("environ"));
    }
    if regex!(r"glob|walk\(|listdir|iterdir|\.format\(|\bf[\x22']").is_match(setup) {
        reading.add_all_sources(Path::new(""));
    }
}

fn add_torch<'a>(mut requirements: impl Iterator<Item = &'a str>, draft: &mut Draft) {
    draft.packages.insert("ninja".into());
    let pairs = TORCH.iter().filter_map(|(cuda, torch)| {
        cuda.parse::<Version>().ok().zip(torch.parse::<Version>().ok())
    });
    let mut pairs = pairs.collect_vec();
    let capped = requirements.find_map(|spec| {
        let cap = regex!(r"(==|~=|<=?)\s*(\d+(?:\.\d+)?)").captures(spec)?;
        let newest: Version = cap[2].parse().ok()?;
        let allows =
            |torch: &Version| if &cap[1] == "<" { *torch < newest } else { *torch <= newest };
        Some((spec, pairs.iter().rposition(|(_, torch)| allows(torch)).unwrap_or(0)))
    });
    match capped {
        Some((spec, pair)) => {
            draft.pip.push(spec.to_owned());
            pairs = vec![pairs.swap_remove(pair)];
        }
        None => {
            draft.torch =
                pairs.iter().map(|(cuda, torch)| (cuda.major(), torch.to_string())).collect()
        }
    }
    draft.cuda = pairs.into_iter().map(|(cuda, _)| cuda).collect();
}
