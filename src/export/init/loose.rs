//! Source files with nothing that builds them.

use std::path::Path;

use itertools::Itertools;

use super::{Draft, reading::Reading, sources, survey, survey::Survey, text::Phrase};
use crate::base::text::quoted;

pub(crate) fn describe(survey: &Survey, draft: &mut Draft) -> Reading {
    let own = || survey.sources.keys().filter(|path| survey::is_own(path));
    let folder_of =
        |path: &Path| Path::new(".").join(path).parent().map(|it| quoted(&it.to_string_lossy()));
    let pattern =
        |path: &Path| Some(format!("{}/*.{}", folder_of(path)?, path.extension()?.to_str()?));
    let compiled = own().filter(|path| sources::is_compiled(path) && !sources::is_fortran(path));
    let patterns = compiled.filter_map(|path| pattern(path)).unique();
    let headers = own().filter(|path| sources::is_header(path));
    let roots = headers.map(|path| {
        path.ancestors()
            .find(|it| it.ends_with("include"))
            .map(|it| it.join("any"))
            .unwrap_or(path.clone())
    });
    let searched = roots.filter_map(|path| Some(format!("-I{}", folder_of(&path)?))).unique();
    let command = itertools::chain!(["nvcc -c".to_owned()], searched, patterns).join(" ");
    draft.notes.push("there is no build file, so `build` only compiles each source file".into());
    let mut reading = Reading::default();
    reading.add(Path::new(""), &Phrase::from(&command), true);
    reading.add_all_sources(Path::new(""));
    draft.build = vec![command];
    draft.artifacts = vec!["*.o".into()];
    reading
}
