//! Projects that start with `./configure`.

use std::{collections::HashMap, path::Path};

use itertools::Itertools;

use super::{Draft, reading::Reading, regex, survey::Survey, text::Phrase};

pub(crate) const NAMES: [&str; 3] = ["configure.ac", "configure.in", "configure"];

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) -> Reading {
    let source = NAMES.iter().find(|name| survey.has(name)).map_or("", |name| name);
    let is_automake = survey.has("Makefile.am");
    let mut make = r#"make -j"$JOBS""#.to_owned();
    if !survey.has("configure") || is_automake && !survey.has("Makefile.in") {
        draft.packages.extend(["autoconf", "automake", "libtool"].map(str::to_owned));
        draft.build.push("autoreconf --force --install".into());
    } else if is_automake {
        // A checkout's times would have make call for the very tools that its author had.
        make += " ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=:";
    }
    draft.packages.insert("pkg-config".into());
    let macros =
        survey.build_files.iter().filter(|(path, _)| path.extension().is_some_and(|it| it == "m4"));
    let script = macros.map(|(_, text)| text.clone()).chain([survey.text(source)]).join("\n");
    if !draft.build.is_empty()
        && regex!(r"\bAX_\w+")
            .find_iter(&script)
            .any(|it| !script.contains(&format!("DEFUN([{}", it.as_str())))
    {
        draft.packages.insert("autoconf-archive".into());
    }
    let options = cuda_options(&script).into_iter().chain(options_around_kernels(survey, &script));
    let options = options.unique_by(|it| it.split('=').next().map(str::to_owned)).collect_vec();
    draft.notes.extend(options.iter().map(|option| format!("`{option}` is given for the kernels")));
    draft.build.push(["./configure".to_owned()].into_iter().chain(options).join(" "));
    draft.build.push(make);
    if survey.mentions(regex!(r"(?m)^\s*(TESTS\s*\+?=|check(-local)?\s*:)")) {
        draft.test = Some("make check".into());
    }

    // configure goes without most libraries that it does not find.
    let mut reading = Reading::default();
    let outermost = script
        .lines()
        .filter(|line| regex!(r"^(AC_PROG_F|PKG_CHECK_MODULES|AX_MPI)").is_match(line));
    let for_cuda = script.lines().filter(|line| regex!(r"(?i)nvcc|-lcu|\bsm_").is_match(line));
    for line in outermost.chain(for_cuda) {
        reading.add(Path::new(""), &Phrase::doubtful(line), false);
    }
    let insists = regex!(r"AC_CHECK_LIB\(\s*\[?(\w+)[^()]*AC_MSG_ERROR");
    insists.captures_iter(&script).for_each(|found| reading.require(&found[1], true));
    let defines = regex!(r"AC_DEFINE\w*\(\[?(\w*(CUDA|GPU)\w*)").captures_iter(&script);
    reading.add(
        Path::new(""),
        &Phrase::doubtful(&defines.map(|found| found[1].to_owned()).join(" ")),
        false,
    );
    reading.add_unread(
        survey,
        Path::new(""),
        if is_automake { regex!(r"^Makefile\.am$") } else { regex!("^Makefile") },
    );
    reading
}

fn cuda_options(script: &str) -> Vec<String> {
    let declared = regex!(concat!(
        r"(?i)(?:AC_ARG_|--)(with|enable)(?:\(\s*\[?|-)",
        r"(cuda(?:[-_](?:dir|path|home|prefix))?|gpu)[\],\s=@\[)]"
    ));
    let options = declared.captures_iter(script).map(|found| {
        let option = format!("--{}-{}", &found[1], found[2].replace('_', "-")).to_lowercase();
        let shows_a_value = script
            .match_indices(&option)
            .any(|(at, _)| regex!(r"^(\[|@<:@)*=").is_match(&script[at + option.len()..]));
        let is_a_path = regex!(r"\$\{?(withval|with_cuda)\}?/|(?i:cuda)\w*=\W{0,2}\$\{?withval")
            .is_match(script)
            && !regex!(r"(?i)cuda\w*\W{1,8}x?(yes|no)\b").is_match(script);
        let takes_a_folder = option.starts_with("--with-cuda")
            && (shows_a_value || is_a_path || option != "--with-cuda");
        if takes_a_folder { format!("{option}=\"$CUDA_HOME\"") } else { option }
    });
    options.collect()
}

/// Where every `.cu` file stands in one of automake's conditionals, the fewest options for one.
fn options_around_kernels(survey: &Survey, script: &str) -> Vec<String> {
    let conditionals =
        regex!(r"AM_CONDITIONAL\(\s*\[?(\w+)\]?\s*,[^\n]*?\$\{?(enable|with)_(\w+)\W+=\W+x?yes");
    let options: HashMap<_, _> = conditionals
        .captures_iter(script)
        .map(|it| (it[1].to_owned(), format!("--{}-{}", &it[2], it[3].replace('_', "-"))))
        .collect();
    let mut ways: Vec<Vec<String>> = Vec::new();
    for (_, text) in survey.build_files.iter().filter(|(path, _)| path.ends_with("Makefile.am")) {
        let mut open = Vec::new();
        for line in text.lines() {
            match line.split_whitespace().collect_vec()[..] {
                ["if", name] => open.push(options.get(name).cloned()),
                ["else", ..] => open.last_mut().into_iter().for_each(|it| *it = None),
                ["endif", ..] => drop(open.pop()),
                _ if regex!(r"\w\.cu\b").is_match(line) && !line.starts_with("EXTRA_DIST") => {
                    ways.push(open.iter().flatten().cloned().collect());
                }
                _ => {}
            }
        }
    }
    ways.into_iter().min_by_key(Vec::len).unwrap_or_default()
}
