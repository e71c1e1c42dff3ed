//! `-v`: each command that `matrix` runs, and the reasons for its choices.

use std::ffi::OsStr;

use itertools::Itertools;
use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::{progress, secret, text};

/// Goes through [`progress::say`], which hides logins and keeps clear of the progress bars.
struct Terminal;

impl std::io::Write for Terminal {
    fn write(&mut self, event: &[u8]) -> std::io::Result<usize> {
        progress::say(String::from_utf8_lossy(event).trim_end());
        Ok(event.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(crate) fn turn_on() {
    let lines = tracing_subscriber::fmt::layer().with_writer(|| Terminal);
    tracing_subscriber::registry()
        .with(lines.without_time().with_level(false).with_target(false))
        .with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG))
        .init();
}

/// Shows a command that is about to run.
pub(crate) fn command(command: &std::process::Command) {
    tracing::debug!("$ {}", as_typed(command));
}

/// For a shell. A variable that only hands on this machine's value is left out, as it may be
/// secret.
fn as_typed(command: &std::process::Command) -> String {
    let word = |word: &OsStr| on_one_line(&secret::redacted(&word.to_string_lossy()));
    let (unset, set): (Vec<_>, Vec<_>) = command.get_envs().partition(|(_, value)| value.is_none());
    let unset = unset.iter().map(|(name, _)| format!("-u {}", word(name)));
    let set = set.iter().filter_map(|(name, value)| {
        let value = value.filter(|value| std::env::var_os(name).as_deref() != Some(value))?;
        Some(format!("{}={}", name.display(), word(value)))
    });
    let changes = unset.chain(set).collect_vec();
    itertools::chain!(
        command.get_current_dir().map(|folder| format!("cd {} &&", word(folder.as_os_str()))),
        (!changes.is_empty()).then(|| "env".to_owned()),
        changes,
        [command.get_program()].into_iter().chain(command.get_args()).map(word),
    )
    .join(" ")
}

fn on_one_line(word: &str) -> String {
    match word.contains(char::is_control) {
        true => format!("$'{}'", word.as_bytes().escape_ascii()),
        false => text::quoted(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_command_does_the_same() {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", "echo \"$PWD $A ${HOME-none}\"\n\techo 'it'\\''s' $0", "a b"]);
        command.current_dir("/usr").env("A", "x'y").env_remove("HOME");
        let typed = as_typed(&command);
        assert!(!typed.contains('\n'), "{typed}");
        let pasted = std::process::Command::new("bash").args(["-c", &typed]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&pasted.stdout), "/usr x'y none\nit's a b\n");
    }
}
