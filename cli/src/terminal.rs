//! The only way to the terminal. Text goes in, and nothing that a terminal would obey comes out.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use clap::builder::styling::{AnsiColor, Style};

use crate::error::{Error, Result};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// Control characters, and the overrides that show text in another order than it is read.
pub fn is_unsafe(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells unsafe characters as JSON does, which leaves the meaning of JSON text unchanged.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) {
            shown.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// At most `width` characters of `text`, on one line.
pub fn one_line(text: &str, width: usize) -> String {
    let mut chars = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(width).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Text in our own styles, and no others.
#[derive(Debug, Clone, Default)]
pub struct Styled(String);

impl Styled {
    pub fn new(style: Style, text: impl AsRef<str>) -> Self {
        Self::default().then(style, text)
    }

    pub fn then(mut self, style: Style, text: impl AsRef<str>) -> Self {
        self.0.push_str(&format!("{style}{}{style:#}", harmless(text.as_ref())));
        self
    }

    pub fn append(mut self, other: Self) -> Self {
        self.0.push_str(&other.0);
        self
    }

    pub fn line(self) -> Self {
        self.then(PLAIN, "\n")
    }

    /// Writes a result to standard output.
    pub fn print(&self) -> Result {
        let mut stdout = anstream::stdout().lock();
        stdout.write_all(self.0.as_bytes()).and_then(|()| stdout.flush()).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::BrokenPipe => Error::OutputClosed,
                _ => Error::io(Path::new("standard output"))(cause),
            }
        })
    }

    /// Writes progress to standard error. Losing it is no reason to stop the work that it reports.
    pub fn report(&self) {
        // In one write, so that a line from another thread cannot land in the middle.
        let mut whole = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stderr()));
        let _ = whole.write_all(self.0.as_bytes()).and_then(|()| io::stderr().write_all(&whole.into_inner()));
    }

    pub fn unstyled(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }
}

/// Writes a result to standard output, ending its last line.
pub fn print(text: impl AsRef<str>) -> Result {
    let text = text.as_ref();
    Styled::new(PLAIN, text.strip_suffix('\n').unwrap_or(text)).line().print()
}

pub fn note(text: impl AsRef<str>) {
    Styled::new(PLAIN, text).line().report();
}

/// On a terminal only, where the next one takes its place.
pub fn progress(text: impl AsRef<str>) {
    if io::stderr().is_terminal() {
        _ = write!(io::stderr(), "\r\x1b[K{}", one_line(&harmless(text.as_ref()), 78));
    }
}

pub fn warn(text: impl AsRef<str>) {
    Styled::new(WARN.bold(), "warning: ").then(PLAIN, text).line().report();
}

/// Standard error for the local host's log, whose fields can quote a vendor or a server.
pub struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        Styled::new(PLAIN, String::from_utf8_lossy(line)).report();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_shown_and_not_obeyed() {
        assert_eq!(harmless("a\x1b[2Jb\rc\u{9b}d\u{202e}\x07"), r"a\u001b[2Jb\u000dc\u009bd\u202e\u0007");
    }

    #[test]
    fn ordinary_text_in_any_script_is_left_alone() {
        assert_eq!(harmless("日本語\tשלום 👩‍👩‍👧\r\nnext"), "日本語\tשלום 👩‍👩‍👧\nnext");
    }

    #[test]
    fn a_line_is_cut_only_when_it_is_too_long() {
        assert_eq!(one_line(" a\n b ", 3), "a b");
        assert_eq!(one_line("日本語です", 3), "日本…");
    }
}
