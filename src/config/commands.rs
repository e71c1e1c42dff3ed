//! A command that is written as a list, as one script in which every item must succeed.

use std::collections::BTreeSet;

use itertools::Itertools;
use tree_sitter::{Node, Parser, Tree};

use super::shapes::Text;

/// The nodes whose children are commands that run one after another.
const SEQUENCES: [&str; 8] = [
    "program",
    "compound_statement",
    "subshell",
    "do_group",
    "if_statement",
    "elif_clause",
    "else_clause",
    "case_item",
];
/// The commands that can fail without `bash -e` stopping.
const EXEMPT: [&str; 2] = ["list", "negated_command"];

pub(crate) const ITEM_FAILED: &str = "of the list ended with";

/// Nothing, if it is blank.
pub(super) fn script(items: &[Text]) -> Option<String> {
    let script = joined(&items.iter().map(|item| item.text.trim_end()).collect_vec());
    Some(script).filter(|script| !script.trim().is_empty())
}

fn joined(items: &[&str]) -> String {
    let plain = items.join("\n");
    if items.len() < 2 || !(plain.contains("&&") || plain.contains('!')) {
        return plain;
    }
    let (unchecked, mut rows) = (rows_that_may_fail_unseen(&plain), 0);
    let with_check = |(index, item): (usize, &&str)| {
        rows += item.split('\n').count();
        // A subshell that fails does stop `bash -e`, and leaves `$?` as it was under `set +e`.
        let check = format!(
            "\n(code=$?; [ $code = 0 ] || echo \"item {} {ITEM_FAILED} $code\"; exit \
             $code) 2>/dev/null",
            index + 1
        );
        let is_checked = index + 1 < items.len() && unchecked.contains(&(rows - 1));
        format!("{item}{}", if is_checked { &check } else { "" })
    };
    items.iter().enumerate().map(with_check).join("\n")
}

fn parsed(script: &str) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the versions match");
    parser.parse(format!("{script}\n"), None).expect("nothing cancels it")
}

/// The pipeline that reaches over `row`, if only one does.
pub(crate) fn pipeline_at(script: &str, row: usize) -> Option<&str> {
    let tree = parsed(script);
    let (mut pending, mut found) = (vec![tree.root_node()], Vec::new());
    while let Some(node) = pending.pop() {
        match node.kind() {
            _ if !(node.start_position().row..=node.end_position().row).contains(&row) => {}
            "pipeline" => {
                let whole = node.parent().filter(|it| it.kind() == "redirected_statement");
                found.push(whole.unwrap_or(node).byte_range());
            }
            _ => pending.extend(node.children(&mut node.walk())),
        }
    }
    script.get(found.into_iter().exactly_one().ok()?)
}

/// The rows that end with a whole command which is, or holds, an exempt one.
fn rows_that_may_fail_unseen(script: &str) -> BTreeSet<usize> {
    let tree = parsed(script);
    let (mut pending, mut commands, mut exempt) = (vec![tree.root_node()], Vec::new(), Vec::new());
    while let Some(node) = pending.pop() {
        let children = node.children(&mut node.walk()).collect_vec();
        if SEQUENCES.contains(&node.kind()) {
            // What comes before these is a condition or a pattern.
            let opens_body = |child: &Node| match node.kind() {
                "case_item" => child.kind() == ")",
                _ => child.kind() == "then",
            };
            let body = &children[children.iter().position(opens_body).unwrap_or(0)..];
            let is_command = |child: &&Node| {
                child.is_named() && child.kind() != "comment" && !child.kind().ends_with("_clause")
            };
            commands.extend(body.iter().filter(is_command).copied());
        }
        exempt.extend(EXEMPT.contains(&node.kind()).then(|| node.start_byte()));
        // A here-document takes in the rest of its first line.
        exempt.extend((node.kind() == "&&").then(|| node.start_byte()));
        pending.extend(children);
    }
    let exempt: BTreeSet<_> = exempt.into_iter().collect();
    let ends_its_row = |command: &Node| {
        let rest = script.get(command.end_byte()..).unwrap_or_default().lines().next();
        let rest = rest.unwrap_or_default().trim_start();
        let rest = rest.trim_prefix(';').trim_start();
        rest.is_empty() || rest.starts_with('#')
    };
    let holds_exempt = |command: &Node| exempt.range(command.byte_range()).next().is_some();
    let found = commands.into_iter().filter(holds_exempt).filter(ends_its_row);
    found.map(|command| command.end_position().row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_must_succeed_and_all_share_one_shell() {
        let rows: &[(&[&str], bool)] = &[
            (&["false && true", "true"], false),
            (&["true && false && true; # why", "true"], false),
            (&["! true", "true"], false),
            (&["false && true >/dev/null 2>&1", "true"], false),
            (&["false &&", "true", "true"], false),
            (&["true\nfalse && \\\n true", "true"], false),
            (&["for x in 1; do false && true; done", "true"], false),
            (&["{ false && true; }", "true"], false),
            (&["if true; then", "false && true", "true", "fi"], false),
            (&["if false; then", "true", "else", "false && true", "true", "fi"], false),
            (&["case a in", "a)", "false && true", "true", ";;", "esac"], false),
            (&["false <<E && true\ntext\nE", "true"], false),
            (&["false && cat <<E\ntext\nE", "true"], false),
            (&["x=1 && cd /", "test $x$PWD = 1/"], true),
            (&["false && true || true", "! false", "true"], true),
            (&["if false && true", "then false", "else", "# a && b", "true", "fi", "true"], true),
            (&["if ! true; then", "false", "elif false && true", "then false", "fi", ":"], true),
            (&["while false && true", "do false", "done", "true"], true),
            (&["x=$(cat <<E", "a && b", "E", ")", "test \"$x\" = 'a && b'"], true),
            (&["x='a", "b && c", "d'", "test ${#x} = 10"], true),
            (&["[[ -n a &&", "-n b", "]]", "true"], true),
            (&["set +e", "sh -c 'exit 3' && true", "test $? = 3"], true),
            (&["false && true &", "! wait $!", "true"], true),
        ];
        for (items, succeeds) in rows {
            let mut bash = std::process::Command::new("bash");
            let ran = bash.args(["-ec", &joined(items)]).output().unwrap();
            assert_eq!((ran.status.success(), ran.stderr), (*succeeds, Vec::new()), "{items:?}");
        }
    }
}
