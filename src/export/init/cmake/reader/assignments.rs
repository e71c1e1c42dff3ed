//! The commands that only set variables.

use itertools::Itertools;

use super::{CmakeReader, absolute};
use crate::export::init::{regex, survey, text::Phrase};

impl CmakeReader<'_> {
    pub(super) fn assign(&mut self, command: &str, words: &[Phrase], is_certain: bool) {
        let plain = words.iter().map(|word| word.possible.as_str()).collect_vec();
        let old = |name: &str| self.variables.get(name).unwrap_or_default();
        let files = |pattern: &str, depth: &str| {
            let path = self.place(pattern);
            let pattern = path.with_file_name(depth).join(path.file_name().unwrap_or_default());
            self.survey.matching(&pattern).into_iter().map(|path| absolute(&path)).collect_vec()
        };
        let (name, value) = match (command, &plain[..]) {
            ("set", [name, .., "PARENT_SCOPE"]) => {
                let value = Phrase::join(&words[1..words.len() - 1], ";");
                return self.variables.set(name, Some(value), self.always(is_certain), 1);
            }
            ("set", [name, rest @ ..])
                if let Some(end) = rest.iter().position(|it| *it == "CACHE") =>
            {
                let value = Phrase::join(&words[1..=end], ";");
                match rest {
                    [.., "FORCE"] | [.., "INTERNAL", _] => {
                        let value =
                            if self.always(is_certain) { value } else { old(name).or(&value) };
                        self.variables.cache.insert((*name).to_owned(), value);
                    }
                    [.., "BOOL", _] => self.option(name, value),
                    _ => {
                        let value = if self.always(is_certain) {
                            value
                        } else {
                            Phrase::default().or(&value)
                        };
                        self.variables.cache.entry((*name).to_owned()).or_insert(value);
                    }
                }
                return;
            }
            ("set" | "unset", [name] | [name, "CACHE"]) => {
                return self.variables.set(name, None, is_certain, 0);
            }
            ("set", [name, ..]) => (name, Phrase::join(&words[1..], ";")),
            ("list", ["APPEND" | "PREPEND", name, ..]) => {
                (name, Phrase::join([&old(name)].into_iter().chain(&words[2..]), ";"))
            }
            ("string", ["APPEND", name, ..]) => {
                (name, Phrase::join([&old(name)].into_iter().chain(&words[2..]), ""))
            }
            ("string", ["TOUPPER", value, name]) if words[1].known().is_some() => {
                (name, value.to_uppercase().into())
            }
            ("string", ["TOLOWER", value, name]) if words[1].known().is_some() => {
                (name, value.to_lowercase().into())
            }
            ("file", [how @ ("GLOB" | "GLOB_RECURSE"), name, patterns @ ..]) => {
                let depth = if *how == "GLOB" { "" } else { "**" };
                let found = patterns
                    .iter()
                    .filter(|it| it.contains(['*', '.']))
                    .flat_map(|it| files(it, depth));
                (name, Phrase::join(&found.collect_vec(), ";"))
            }
            ("file", ["DOWNLOAD", ..]) => return self.reading.needs_other_code = true,
            ("aux_source_directory", [folder, name]) => (
                name,
                Phrase::join(
                    [&old(name)].into_iter().chain(&files(&format!("{folder}/*"), "")),
                    ";",
                ),
            ),
            ("get_filename_component", [name, path, "NAME_WE"]) if words[1].known().is_some() => {
                (name, survey::stem(path.as_ref()).into())
            }
            ("get_filename_component", [name, ..])
            | ("list", [_, name, ..])
            | ("string" | "file", [.., name]) => {
                // `string(REPLACE a b OUT …)` has its output in the middle.
                let outputs = plain
                    .iter()
                    .skip(1)
                    .filter(|it| command == "string" && regex!(r"^[A-Za-z_]\w*$").is_match(it));
                let value = Phrase::unknown(&format!(" {}", old(name).possible));
                for output in
                    outputs.chain([name]).chain(plain.last().filter(|_| command == "list"))
                {
                    self.variables.set(output, Some(value.clone()), true, 0);
                }
                return;
            }
            _ => return,
        };
        self.knows_all_made &= !regex!("_OUTPUT_(DIRECTORY|PATH)|POSTFIX|_(PRE|SUF)FIX$")
            .is_match(name)
            || *name == "CMAKE_INSTALL_PREFIX";
        // It may reach a target by a way that is not followed here.
        if !name.contains("ARCH") && regex!(r"-[lD]\w").is_match(&value.possible) {
            self.reading.add(
                &self.folder,
                &Phrase::doubtful(&format!(" {}", value.possible)),
                false,
            );
        }
        self.variables.set(name, Some(value), is_certain, 0);
    }
}
