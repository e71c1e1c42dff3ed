//! Keeps the docs in step with the code.

mod support;

use std::{fs, path::PathBuf};

use clap::{CommandFactory, Parser};
use cuda_matrix::internals::{self, Cli, Matrix};
use itertools::Itertools;
use regex::Regex;
use support::repository;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = walkdir::WalkDir::new(repository().join("docs")).into_iter().flatten();
    let paths = docs
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain([repository().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

fn blocks(text: &str, language: &str) -> Vec<String> {
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_command_reference_is_the_programs_own_help() {
    let mut cli = Cli::command().term_width(100);
    let mut text = format!(
        "# Commands\n\nThis page is the program's own help.\n\n```text\n{}```\n",
        cli.clone().render_help()
    );
    for command in cli.get_subcommands_mut().filter(|command| !command.is_hide_set()) {
        let name = command.get_name().to_owned();
        text += &format!(
            "\n## {name}\n\n```text\n{}```\n",
            command.clone().term_width(100).bin_name(format!("matrix {name}")).render_help()
        );
    }
    let text = text.lines().map(str::trim_end).join("\n") + "\n";
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(repository().join("docs/reference/commands.md"), &text).unwrap();
    }
    assert!(page("docs/reference/commands.md") == text, "run UPDATE_DOCS=1 cargo test --test docs");
}

#[test]
fn every_key_and_variable_is_documented() {
    let schema = internals::json_schema();
    let keys = |schema: &serde_json::Value| {
        schema["properties"].as_object().unwrap().keys().cloned().collect_vec()
    };
    let rule = &schema["properties"]["rules"]["anyOf"][1];
    for (name, schema) in
        [("matrix-yaml", &schema), ("hpc", &schema["properties"]["slurm"]), ("planning", rule)]
    {
        let text = page(&format!("docs/reference/{name}.md"));
        assert_eq!(
            keys(schema).iter().filter(|key| !text.contains(&format!("`{key}`"))).collect_vec(),
            [""; 0],
            "{name}"
        );
    }
    let (all, setting) = (
        pages().into_iter().map(|(_, text)| text).join(""),
        Regex::new(r#""(MATRIX_[A-Z]+_[A-Z_]+)""#).unwrap(),
    );
    for file in walkdir::WalkDir::new(repository().join("src")).into_iter().flatten() {
        for found in setting.captures_iter(&fs::read_to_string(file.path()).unwrap_or_default()) {
            assert!(all.contains(&found[1]), "{} is not documented", &found[1]);
        }
    }
}

#[test]
fn every_example_is_valid() {
    let mut checked = 0;
    for (path, text) in pages() {
        for yaml in blocks(&text, "yaml")
            .iter()
            .filter(|yaml| yaml.lines().any(|line| line.starts_with("matrix:")))
        {
            Matrix::parse(yaml, &path).unwrap_or_else(|error| panic!("{error}"));
            checked += 1;
        }
        for line in blocks(&text, "sh")
            .join("")
            .replace("\\\n", "")
            .lines()
            .filter(|line| line.starts_with("matrix "))
        {
            let words = shlex::split(line)
                .unwrap()
                .into_iter()
                .take_while(|word| ![">", ">>", "|", "&&", "||"].contains(&word.as_str()));
            Cli::try_parse_from(words)
                .unwrap_or_else(|error| panic!("{}: {line}: {error}", path.display()));
            checked += 1;
        }
    }
    assert!(checked > 20);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    for (path, text) in pages() {
        for found in link.captures_iter(&text) {
            let target =
                if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            assert!(target.exists(), "{}: {}", path.display(), &found[0]);
            if let Some(anchor) = found.get(2) {
                let headings = fs::read_to_string(target)
                    .unwrap()
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace('`', "");
                assert!(
                    headings.contains(&format!("#-{}\n", anchor.as_str())),
                    "{}: {}",
                    path.display(),
                    &found[0]
                );
            }
        }
        let name = path.strip_prefix(repository()).unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || page("README.md").contains(&format!("({name})")),
            "the README lacks {name}"
        );
    }
}
