//! Writing Nix.

use itertools::Itertools;
use serde_json::Value;

use crate::{
    base::templates,
    model::platform::{Platform, PlatformNames},
};

/// One of the built-in Nix files, for this machine's platform.
pub(crate) fn file(name: &str) -> String {
    let text = templates::built_in(&format!("nix/{name}")).expect("the file is built in");
    let PlatformNames { cpu, loader, .. } = Platform::HOST.names();
    text.replace("@cpu@", cpu).replace("@loader@", loader.rsplit('/').next().unwrap_or(loader))
}

/// The same data in Nix. Text stays text, and may be indented without changing it.
pub(crate) fn literal(value: &Value) -> String {
    let block = |open: &str, entries: Vec<String>, close: &str| {
        let on_one_line = entries.join(" ");
        match on_one_line.len() < 80 && !on_one_line.contains('\n') {
            true => format!("{open} {on_one_line} {close}"),
            false => format!("{open}\n  {}\n{close}", entries.join("\n").replace('\n', "\n  ")),
        }
    };
    match value {
        Value::String(text) if text.trim_end_matches('\n').contains('\n') => {
            let lines = text.split('\n').map(string).collect();
            block("(builtins.concatStringsSep \"\\n\" [", lines, "])")
        }
        Value::String(text) => string(text),
        Value::Array(items) => block("[", items.iter().map(literal).collect(), "]"),
        Value::Object(fields) => {
            let field =
                |(name, value): (&String, _)| format!("{} = {};", key(name), literal(value));
            block("{", fields.iter().map(field).collect_vec(), "}")
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

fn key(name: &str) -> String {
    const KEYWORDS: [&str; 10] =
        ["assert", "else", "if", "in", "inherit", "let", "or", "rec", "then", "with"];
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_word && !KEYWORDS.contains(&name) { name.to_owned() } else { string(name) }
}

fn string(text: &str) -> String {
    let escapes =
        [("\\", "\\\\"), ("\"", "\\\""), ("${", "\\${"), ("\n", "\\n"), ("\r", "\\r"), ("\0", "")];
    let escaped = escapes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    format!("\"{escaped}\"")
}
