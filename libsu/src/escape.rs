//! Escaping of file names and other user text for display on a terminal.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write as _};

/// Replaces control characters and bidirectional overrides with `\uXXXX`, which is also valid in a JSON string.
///
/// ```
/// assert_eq!(libsu::escape::escape_line("a\x1b[2J\n\u{9b}é"), r"a\u001b[2J\u000a\u009bé");
/// ```
pub fn escape_line(line: &str) -> String {
    escape_except(line, &[])
}

/// Like [`escape_line`], but keeps newlines and tabs.
///
/// ```
/// assert_eq!(libsu::escape::escape_text("a\r\n\tb"), "a\\u000d\n\tb");
/// ```
pub fn escape_text(text: &str) -> String {
    escape_except(text, &['\n', '\t'])
}

/// Writes another program's `output` to standard error: escaped on a terminal, and otherwise unchanged, because it
/// may be that program's result.
pub fn forward_to_stderr(output: &[u8]) -> io::Result<()> {
    let mut stderr = io::stderr();
    if stderr.is_terminal() {
        return stderr.write_all(escape_text(&String::from_utf8_lossy(output)).as_bytes());
    }
    stderr.write_all(output)
}

fn escape_except(text: &str, allowed_controls: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let is_control =
            character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if is_control && !allowed_controls.contains(&character) {
            write!(escaped, "\\u{:04x}", u32::from(character)).expect("writing to a String cannot fail");
        } else {
            escaped.push(character);
        }
    }
    escaped
}
