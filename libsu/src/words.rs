//! Cutting text into words, as pipelines and parameter files are both written.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Result, invalid, require};

/// The largest text file that is read: a velocity field of a million picks is a quarter of it.
const TEXT_LIMIT: u64 = 64 << 20;

/// A word without its quotes, or one of the characters that the caller asked to have apart.
#[derive(Debug, PartialEq)]
pub(crate) struct Word {
    pub text: String,
    /// The line on which it starts, from 1.
    pub line: usize,
    /// Whether it is an unquoted character from `marks`.
    pub is_mark: bool,
}

/// Reads a text file as editors save them: a byte-order mark is honoured and dropped.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_bytes(path)?).into())
}

/// Reads the lines of such a file. They are bytes, since the names of files need not be UTF-8.
pub fn read_lines(path: &Path) -> Result<Vec<Vec<u8>>> {
    let bytes = read_bytes(path)?;
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    Ok(lines.flat_map(|line| line.split(|&byte| byte == b'\r')).map(Vec::from).collect())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(TEXT_LIMIT + 1).read_to_end(&mut bytes))
        .map_err(|error| invalid!("{}: {error}", path.display()))?;
    require!(
        bytes.len() as u64 <= TEXT_LIMIT,
        "{}: larger than the limit of 64 MiB for a text file",
        path.display()
    );
    let has_mark = encoding_rs::Encoding::for_bom(&bytes).is_some();
    Ok(if has_mark { encoding_rs::UTF_8.decode(&bytes).0.into_owned().into() } else { bytes })
}

/// Splits `text` at white space, with a shell's quotes, backslashes, continued lines and `#` comments.
///
/// Each of `marks` is a word of its own, unless it is quoted. `shlex` cannot tell a quoted `|` from a bare one,
/// nor give lines for messages.
pub(crate) fn split(text: &str, marks: &[char]) -> Result<Vec<Word>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut chars = text.chars().peekable();
    let (mut words, mut open, mut line) = (Vec::new(), None::<Word>, 1);
    let begin = |line| move || Word { text: String::new(), line, is_mark: false };
    while let Some(next) = chars.next() {
        match next {
            '#' if open.is_none() => while chars.next_if(|&c| c != '\n').is_some() {},
            '\\' => {
                // Editors leave spaces after a continuation's backslash, where nobody sees them.
                if chars.clone().find(|c| !matches!(c, ' ' | '\t')).is_none_or(|c| c == '\n') {
                    chars.find(|&c| c == '\n');
                    line += 1;
                } else {
                    open.get_or_insert_with(begin(line)).text.extend(chars.next());
                }
            }
            '\'' | '"' => {
                let word = open.get_or_insert_with(begin(line));
                loop {
                    match chars
                        .next()
                        .ok_or_else(|| invalid!("line {}: a {next} is not closed", word.line))?
                    {
                        c if c == next => break,
                        '\\' if next == '"' => {
                            word.text.push(chars.next_if(|&c| "\"\\$`".contains(c)).unwrap_or('\\'))
                        }
                        c @ ('$' | '`') if next == '"' && marks.contains(&c) => {
                            words.push(Word { text: c.into(), line, is_mark: true });
                        }
                        c => {
                            line += usize::from(c == '\n');
                            word.text.push(c);
                        }
                    }
                }
            }
            c if c.is_whitespace() || marks.contains(&c) => {
                words.extend(open.take());
                if marks.contains(&c) {
                    words.push(Word { text: c.into(), line, is_mark: true });
                }
                line += usize::from(c == '\n');
            }
            c => open.get_or_insert_with(begin(line)).text.push(c),
        }
    }
    words.extend(open);
    Ok(words)
}
