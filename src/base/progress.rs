//! Progress on standard error: bars on a terminal, plain lines anywhere else.

use std::{io::IsTerminal, sync::LazyLock, time::Duration};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::{secret, text};

static BARS: LazyLock<MultiProgress> = LazyLock::new(|| {
    let is_watched = std::io::stderr().is_terminal() && std::env::var_os("CI").is_none();
    MultiProgress::with_draw_target(if is_watched {
        ProgressDrawTarget::stderr()
    } else {
        ProgressDrawTarget::hidden()
    })
});

pub(crate) fn say(line: impl AsRef<str>) {
    use std::io::Write;
    let line = secret::redacted(line.as_ref());
    // A closed pipe must not end a sweep.
    BARS.suspend(|| writeln!(std::io::stderr(), "{}", text::printable(&line)).ok());
}

/// Shows that something is going on, until it is dropped.
pub(crate) fn activity(what: String) -> ProgressBar {
    if BARS.is_hidden() {
        say(&what);
    }
    bar(ProgressBar::no_length(), "{spinner} {msg} {elapsed:.dim}", what)
}

pub(crate) fn download(what: String, bytes: u64) -> ProgressBar {
    bar(ProgressBar::new(bytes), "{spinner} {msg:24} {bar:24} {bytes}/{total_bytes}", what)
}

fn bar(bar: ProgressBar, template: &str, message: String) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar =
        BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear)).with_message(message);
    if !BARS.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}
