//! The commands of a CMake file.

use crate::export::init::regex;

#[derive(Clone, Default)]
pub(super) struct CmakeCommand {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<Argument>,
}

#[derive(Clone)]
pub(super) struct Argument {
    pub text: String,
    pub is_quoted: bool,
}

pub(super) fn parse(text: &str) -> Vec<CmakeCommand> {
    let tokens = regex!(concat!(
        r"(?s)#\[=*\[.*?\]=*\]|#[^\n]*|\[=*\[(.*?)\]=*\]",
        r#"|"((?:[^"\\]|\\.)*)"|([()]|(?:[^\s()#"\\]|\\.)(?:[^\s()#"\\]|\\.|"[^"\n]*")*)"#
    ));
    let (mut commands, mut current, mut depth) = (Vec::new(), CmakeCommand::default(), 0);
    for token in tokens.captures_iter(text) {
        let quoted = token.get(1).or(token.get(2));
        let Some(text) = quoted.or(token.get(3)).map(|it| it.as_str()) else { continue };
        match (depth, text, quoted.is_some()) {
            (0, "(", false) => depth = 1,
            (0, name, _) => current.name = name.to_lowercase(),
            (1, ")", false) => {
                depth = 0;
                commands.push(std::mem::take(&mut current));
            }
            (_, text, is_quoted) => {
                depth += i32::from(!is_quoted) * (i32::from(text == "(") - i32::from(text == ")"));
                current.arguments.push(Argument { text: text.to_owned(), is_quoted });
            }
        }
    }
    commands
}

/// Splits off the body of the block that `opener` began, without its `end…` command.
pub(super) fn block<'a>(
    opener: &str,
    rest: &'a [CmakeCommand],
) -> (&'a [CmakeCommand], &'a [CmakeCommand]) {
    let mut depth = 1;
    let end = rest.iter().position(|command| {
        depth += i32::from(command.name == opener);
        depth -= i32::from(command.name.strip_prefix("end") == Some(opener));
        depth == 0
    });
    end.map_or((rest, &[]), |end| (&rest[..end], &rest[end + 1..]))
}
