//! The user's terminal, while a container has it.

use rustix::termios::{self, OptionalActions, Termios};

/// Puts the terminal back as it was when dropped.
pub(crate) struct RawMode(Termios);

impl RawMode {
    /// Nothing, unless both input and output are a terminal.
    pub(crate) fn enter() -> Option<Self> {
        let saved = termios::tcgetattr(std::io::stdin()).ok().filter(|_| is_interactive())?;
        let mut raw = saved.clone();
        raw.make_raw();
        termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &raw).ok()?;
        Some(Self(saved))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &self.0).ok();
    }
}

pub(crate) fn is_interactive() -> bool {
    termios::isatty(std::io::stdin()) && termios::isatty(std::io::stdout())
}

/// Columns and rows.
pub(crate) fn size() -> Option<(i32, i32)> {
    termios::tcgetwinsize(std::io::stdout())
        .ok()
        .map(|size| (size.ws_col.into(), size.ws_row.into()))
}
