//! Projects that start with `./configure`.

use std::path::Path;

use itertools::Itertools;

use super::{Draft, reading::Reading, regex, survey::Survey, text::Text};

pub(crate) const NAMES: [&str; 3] = ["configure.ac", "configure.in", "configure"];

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) -> Reading {
    let source = NAMES.iter().find(|name| survey.has(name)).map_or("", |name| name);
    if source != "configure" {
        // make runs these again whenever the files' times call for it.
        draft.packages.extend(["autoconf", "automake", "libtool", "pkg-config"].map(str::to_owned));
        draft.build.push("autoreconf --force --install".into());
    }
    let macros =
        survey.build_files.iter().filter(|(path, _)| path.extension().is_some_and(|it| it == "m4"));
    let script = macros.map(|(_, text)| text.clone()).chain([survey.text(source)]).join("\n");
    if regex!(r"\bAX_\w+")
        .find_iter(&script)
        .any(|it| !script.contains(&format!("DEFUN([{}", it.as_str())))
    {
        draft.packages.insert("autoconf-archive".into());
    }
    let options = cuda_options(&script);
    draft.notes.extend(options.iter().map(|option| format!("`{option}` turns the kernels on")));
    draft.build.push(["./configure".to_owned()].into_iter().chain(options).join(" "));
    draft.build.push(r#"make -j"$JOBS""#.into());
    if survey.mentions(regex!(r"(?m)^\s*(TESTS\s*\+?=|check(-local)?\s*:)")) {
        draft.test = Some("make check".into());
    }

    // configure goes without most libraries that it does not find.
    let mut reading = Reading::default();
    let outermost = script.lines().filter(|line| {
        regex!(r"^(AC_PROG_F|PKG_CHECK_MODULES|AX_(MPI|BOOST_BASE))").is_match(line)
    });
    let for_cuda = script.lines().filter(|line| regex!(r"(?i)nvcc|-lcu|\bsm_").is_match(line));
    for line in outermost.chain(for_cuda) {
        reading.add(Path::new(""), &Text::doubtful(line), false);
    }
    let insists = regex!(r"AC_CHECK_LIB\(\s*\[?(\w+)[^()]*AC_MSG_ERROR");
    reading.requires.extend(insists.captures_iter(&script).map(|found| found[1].to_owned()));
    let defines = regex!(r"AC_DEFINE\w*\(\[?(\w*(CUDA|GPU)\w*)").captures_iter(&script);
    reading.add(
        Path::new(""),
        &Text::doubtful(&defines.map(|found| found[1].to_owned()).join(" ")),
        false,
    );
    let is_automake = survey.has("Makefile.am");
    reading.add_unread(
        survey,
        Path::new(""),
        if is_automake { regex!(r"^Makefile\.am$") } else { regex!("^Makefile") },
    );
    reading
}

fn cuda_options(script: &str) -> Vec<String> {
    let declared = regex!(
        r"(?i)(?:AC_ARG_|--)(with|enable)(?:\(\s*\[?|-)(cuda(?:[-_](?:dir|path|home|prefix))?|gpu)[\],\s=@\[)]"
    );
    let options = declared.captures_iter(script).map(|found| {
        let option = format!("--{}-{}", &found[1], found[2].replace('_', "-")).to_lowercase();
        let shows_a_value = script
            .match_indices(&option)
            .any(|(at, _)| regex!(r"^(\[|@<:@)*=").is_match(&script[at + option.len()..]));
        let takes_a_folder =
            option.starts_with("--with-cuda") && (shows_a_value || option != "--with-cuda");
        if takes_a_folder { format!("{option}=\"$CUDA_HOME\"") } else { option }
    });
    options.unique().collect()
}
