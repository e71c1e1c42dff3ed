//! The built-in templates, each of which a file in `matrix-templates/` beside matrix.yaml can
//! replace.

use std::path::Path;

use anyhow::Result;
use minijinja::{
    Environment, Error, ErrorKind, UndefinedBehavior, syntax::SyntaxConfig, value::Serde,
};
use serde::Serialize;

use super::{exit::bad_input, text};

static BUILT_IN: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/templates");

/// The folder beside matrix.yaml that holds the user's own templates.
const OWN_FOLDER: &str = "matrix-templates";
/// Lets a user's template extend the one that it replaces.
const BUILT_IN_PREFIX: &str = "builtin/";

/// A built-in file as it is.
pub(crate) fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.get_file(name)?.contents_utf8()
}

/// `folder` is the one that matrix.yaml is in. Without it, only built-in templates are used.
pub(crate) fn environment(folder: Option<&Path>) -> Environment<'static> {
    let own = folder.map(|folder| folder.join(OWN_FOLDER));
    let mut environment = Environment::new();
    environment.set_loader(move |name| {
        let own = own.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
        let unreadable =
            |error| Error::new(ErrorKind::InvalidOperation, "cannot read it").with_source(error);
        let own = own.map(fs_err::read_to_string).transpose().map_err(unreadable)?;
        Ok(own.or_else(|| built_in(name.trim_start_matches(BUILT_IN_PREFIX)).map(str::to_owned)))
    });
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build();
    environment.set_syntax(syntax.expect("the usual delimiters are valid"));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.add_filter("sh", |word: &str| text::quoted(word));
    environment
}

pub(crate) fn render(
    environment: &Environment,
    name: &str,
    context: impl Serialize,
) -> Result<String> {
    let rendered =
        environment.get_template(name).and_then(|template| template.render(Serde(context)));
    rendered.map_err(|error| bad_input!("the template {name} failed: {error:#}"))
}
