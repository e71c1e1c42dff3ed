//! PTX text: its header, and whether it defines a kernel.

use anyhow::{Context, Result, ensure};

use super::{
    code::{Code, CodeArch, CodeTarget, toolkit_in_banner},
    identity::Kernel,
};

/// The directive with which every module starts.
pub(crate) const VERSION: &[u8] = b".version";

/// Only comments may come before the header, so a script or source that quotes PTX is not PTX.
pub(crate) fn is_ptx(start: &[u8]) -> bool {
    Tokens::new(start).header().is_some()
}

/// Reads a whole module, which may be padded with zeros.
pub(crate) fn read(text: &[u8]) -> Result<Code> {
    let mut tokens = Tokens::new(text);
    let target = tokens.header().context("PTX has a damaged header")?;
    let toolkit = toolkit_in_banner(&text[..tokens.at]);
    let mut has_kernel = false;
    loop {
        match tokens.next_kernel() {
            PtxStop::Kernel => has_kernel = true,
            PtxStop::End => break,
            PtxStop::Unfinished => anyhow::bail!("PTX is cut off or damaged"),
        }
    }
    ensure!(
        tokens.peek().is_none_or(|byte| byte == 0),
        "PTX holds a second header, or bytes that are not text"
    );
    Ok(Code { target, has_kernel, toolkit })
}

/// Reads a module that starts `data` and has no marked end, as far as its first kernel.
/// Also gives the number of bytes read.
pub(crate) fn read_embedded(data: &[u8]) -> (Option<Code>, usize) {
    let mut tokens = Tokens::new(data);
    let code = tokens.header().map(|target| Code {
        target,
        has_kernel: tokens.next_kernel() == PtxStop::Kernel,
        toolkit: None,
    });
    (code, tokens.at)
}

/// `fatbinary` drops comments and spaces, so only the tokens of each kernel count.
pub(crate) fn kernels(text: &[u8]) -> Vec<Kernel> {
    let mut tokens = Tokens::new(text);
    let Some(target) = tokens.header() else { return Vec::new() };
    let mut kernels = Vec::new();
    while tokens.next_kernel() == PtxStop::Kernel {
        let mut own = Tokens::new(&text[tokens.after_entry..tokens.at]);
        let name = own.next().unwrap_or_default();
        let code = own.collect::<Vec<_>>().join(&b' ');
        kernels.push(Kernel::new(name, target.arch().number, &code));
    }
    kernels
}

#[derive(PartialEq)]
enum PtxStop {
    Kernel,
    End,
    /// The text ends inside a function.
    Unfinished,
}

/// Words, strings and punctuation, without comments, up to the first byte that is not text.
struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
    /// The end of the last `.entry`.
    after_entry: usize,
}

impl<'a> Tokens<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0, after_entry: 0 }
    }

    fn header(&mut self) -> Option<CodeTarget> {
        let mut word = || str::from_utf8(self.next()?).ok();
        word().filter(|word| word.as_bytes() == VERSION)?;
        let (major, minor) = word()?.split_once('.')?;
        let isa = (major.parse().ok()?, minor.parse().ok()?);
        word().filter(|&word| word == ".target")?;
        let arch = CodeArch::parse(word()?)?;
        Some(CodeTarget::Ptx { arch, isa })
    }

    /// Moves past the body of the next `.entry`. One that is only declared has no body.
    fn next_kernel(&mut self) -> PtxStop {
        let mut depth = 0_usize;
        let (mut in_function, mut in_entry, mut in_pragma) = (false, false, false);
        while let Some(token) = self.next() {
            match token {
                VERSION => {
                    self.at -= VERSION.len();
                    break;
                }
                b"{" => depth += 1,
                b"}" if depth == 1 && in_entry => return PtxStop::Kernel,
                b"}" if depth == 1 => (depth, in_function) = (0, false),
                b"}" if depth == 0 => return PtxStop::Unfinished,
                b"}" => depth -= 1,
                _ if depth > 0 => {}
                b".entry" => (in_function, in_entry, self.after_entry) = (true, true, self.at),
                b".func" => (in_function, in_entry) = (true, false),
                // A pragma, with its semicolon, may stand between a kernel's name and body.
                b".pragma" => in_pragma = true,
                b";" if in_pragma => in_pragma = false,
                b";" => (in_function, in_entry) = (false, false),
                _ => {}
            }
        }
        if depth > 0 || in_function { PtxStop::Unfinished } else { PtxStop::End }
    }

    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn skip_while(&mut self, keep: impl Fn(u8) -> bool) {
        while self.peek().is_some_and(&keep) {
            self.at += 1;
        }
    }

    fn skip_block_comment(&mut self) {
        self.at += 2;
        while self.peek().is_some_and(|byte| byte != 0) {
            if self.text[self.at..].starts_with(b"*/") {
                self.at += 2;
                return;
            }
            self.at += 1;
        }
    }

    fn skip_string(&mut self) {
        self.at += 1;
        self.skip_while(|byte| !matches!(byte, b'"' | b'\n' | 0));
        self.at += usize::from(self.peek() == Some(b'"'));
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<Self::Item> {
        let in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"._$%".contains(&byte);
        loop {
            self.skip_while(|byte| byte.is_ascii_whitespace());
            let start = self.at;
            match self.text[start..] {
                [b'/', b'/', ..] => self.skip_while(|byte| byte != b'\n' && byte != 0),
                [b'/', b'*', ..] => self.skip_block_comment(),
                [byte, ..] if byte.is_ascii_graphic() => {
                    match byte {
                        b'"' => self.skip_string(),
                        _ if in_word(byte) => self.skip_while(in_word),
                        _ => self.at += 1,
                    }
                    return Some(&self.text[start..self.at]);
                }
                _ => return None,
            }
        }
    }
}
