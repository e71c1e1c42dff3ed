//! CMake's variables, as they would be in a cell.

use std::collections::HashMap;

use super::syntax::Argument;
use crate::export::init::{regex, text::Phrase};

const IN_EVERY_CELL: [(&str, &str); 14] = [
    ("UNIX", "1"),
    ("LINUX", "1"),
    ("CMAKE_HOST_UNIX", "1"),
    ("CMAKE_SYSTEM_NAME", "Linux"),
    ("CMAKE_SIZEOF_VOID_P", "8"),
    ("CMAKE_BUILD_TYPE", "Release"),
    ("CMAKE_GENERATOR", "Unix Makefiles"),
    ("CMAKE_COMPILER_IS_GNUCXX", "1"),
    ("CMAKE_C_COMPILER_ID", "GNU"),
    ("CMAKE_CXX_COMPILER_ID", "GNU"),
    ("CMAKE_Fortran_COMPILER_ID", "GNU"),
    ("CMAKE_CUDA_COMPILER_ID", "NVIDIA"),
    ("CMAKE_SOURCE_DIR", "/"),
    ("CMAKE_BINARY_DIR", "/$build"),
];

pub(super) struct CmakeVariables {
    /// The innermost comes last. One that was unset has no value.
    pub scopes: Vec<HashMap<String, Option<Phrase>>>,
    pub cache: HashMap<String, Phrase>,
    /// The starts of names that CMake, or a package that it found, may have set.
    pub set_by_others: Vec<String>,
}

impl CmakeVariables {
    pub(super) fn new() -> Self {
        let cache = IN_EVERY_CELL.iter().map(|(name, value)| ((*name).to_owned(), value.into()));
        let set_by_others = vec!["CMAKE_".to_owned()];
        Self { scopes: vec![HashMap::new()], cache: cache.collect(), set_by_others }
    }

    /// Nothing, if it is not defined.
    pub(super) fn get(&self, name: &str) -> Option<Phrase> {
        let own = self.scopes.iter().rev().find_map(|scope| scope.get(name)).cloned().flatten();
        own.or_else(|| self.cache.get(name).cloned()).or_else(|| {
            let starts_empty = name.contains("_FLAGS") || name.contains("_ARCH");
            let is_foreign =
                self.set_by_others.iter().any(|it| name.to_uppercase().starts_with(it));
            (is_foreign && !starts_empty).then(|| Phrase::unknown(name))
        })
    }

    /// `levels_up` is 1 for `PARENT_SCOPE`.
    pub(super) fn set(
        &mut self,
        name: &str,
        value: Option<Phrase>,
        is_certain: bool,
        levels_up: usize,
    ) {
        let value = match is_certain {
            true => value,
            false => Some(self.get(name).unwrap_or_default().or(&value.unwrap_or_default())),
        };
        if let Some(scope) = self.scopes.iter_mut().rev().nth(levels_up) {
            scope.insert(name.to_owned(), value);
        }
    }

    fn expand(&self, text: &str) -> Phrase {
        // The text so far, and then the name of each `${` that is still open.
        let mut open = vec![(Phrase::default(), false)];
        for piece in
            regex!(r"(?s)\$(?:ENV|CACHE)?\{|\}|[^$}]+|.").find_iter(text).map(|it| it.as_str())
        {
            let value = match piece {
                "${" | "$CACHE{" | "$ENV{" => {
                    open.push((Phrase::default(), piece == "$ENV{"));
                    continue;
                }
                "}" if open.len() > 1 => match open.pop().unwrap_or_default() {
                    (name, true) if !name.possible.starts_with("CUDA") => Phrase::default(),
                    (name, false) if name.known().is_some() => {
                        self.get(&name.certain).unwrap_or_default()
                    }
                    (name, _) => Phrase::unknown(&name.possible),
                },
                _ => piece.into(),
            };
            open.last_mut().into_iter().for_each(|(text, _)| text.push(&value));
        }
        open.swap_remove(0).0
    }

    /// Each with whether it was quoted.
    pub(super) fn words(&self, arguments: &[Argument]) -> Vec<(Phrase, bool)> {
        let each = arguments.iter().flat_map(|argument| {
            let value = self.expand(&argument.text);
            match value.known().filter(|_| !argument.is_quoted) {
                Some(list) => list
                    .split(';')
                    .filter(|it| !it.is_empty())
                    .map(|it| (it.into(), false))
                    .collect(),
                None => vec![(value, argument.is_quoted)],
            }
        });
        each.collect()
    }
}
