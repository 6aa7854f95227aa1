//! Text headers: 40 lines of 80 characters, in EBCDIC or ASCII.

use std::{fmt, iter};

use ebcdic::ebcdic::Ebcdic;
use serde::{Deserialize, Serialize};

pub(super) const LINES: usize = 40;
const COLUMNS: usize = 80;
pub(super) const BYTES: usize = LINES * COLUMNS;
/// The first line of a header that parsu generates.
pub(super) const GENERATED_TITLE: &str = "Written by parsu";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    Ebcdic,
    Ascii,
}

/// One text header, held as lines so that a manifest shows it, from which every byte can be restored.
///
/// It displays as printable text, without blanks at the ends of lines or empty lines at its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text {
    encoding: Encoding,
    /// What was trimmed from the end of each line.
    padding: char,
    lines: Vec<String>,
}

impl Default for Text {
    /// A blank one.
    fn default() -> Self {
        Self::of(Vec::new())
    }
}

impl Text {
    pub(super) fn read(bytes: &[u8]) -> Self {
        let (encoding, latin) = to_latin(bytes);
        let count = |wanted: u8| latin.iter().filter(|&&byte| byte == wanted).count();
        let padding = if count(0) > count(b' ') { '\0' } else { ' ' };
        let line = |bytes: &[u8]| String::from_iter(bytes.iter().map(|&byte| char::from(byte)));
        let mut lines: Vec<String> =
            latin.chunks(COLUMNS).map(|bytes| line(bytes).trim_end_matches(padding).into()).collect();
        while lines.pop_if(|line| line.is_empty()).is_some() {}
        Self { encoding, padding, lines }
    }

    /// An EBCDIC header of these lines. What does not fit is left out.
    pub(super) fn of(lines: Vec<String>) -> Self {
        Self { encoding: Encoding::Ebcdic, padding: ' ', lines }
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let lines = self.lines.iter().map(String::as_str).chain(iter::repeat("")).take(LINES);
        let characters = lines.flat_map(|line| line.chars().chain(iter::repeat(self.padding)).take(COLUMNS));
        let latin: Vec<u8> = characters.map(|character| character.try_into().unwrap_or(b'?')).collect();
        let mut bytes = latin.clone();
        if self.encoding == Encoding::Ebcdic {
            Ebcdic::ascii_to_ebcdic(&latin, &mut bytes, BYTES, false);
        }
        bytes
    }

    /// Whether parsu generated it.
    pub(super) fn is_generated(&self) -> bool {
        self.lines.first().is_some_and(|line| line.strip_prefix("C 1 ") == Some(GENERATED_TITLE))
    }

    /// The lines, without padding.
    pub(super) fn get_lines(&self) -> &[String] {
        &self.lines
    }

    /// Whether it has the stanza that closes a run of extended headers. Case and blanks do not count.
    pub(super) fn ends_the_run(&self) -> bool {
        self.lines.concat().replace(' ', "").to_ascii_lowercase().contains("((seg:endtext))")
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (_, latin) = to_latin(&self.to_bytes());
        let shown = |&byte: &u8| Some(char::from(byte)).filter(|c| !c.is_control()).unwrap_or(' ');
        // Some writers end their lines with a newline instead of filling them.
        let lines = latin.split(|&byte| byte == b'\n').flat_map(|line| line.chunks(COLUMNS));
        let lines: Vec<String> =
            lines.map(|line| String::from_iter(line.iter().map(shown)).trim_end().into()).collect();
        f.write_str(lines.join("\n").trim_end())
    }
}

/// `bytes` in Latin-1, from the encoding in which more of them are letters, digits or blanks.
fn to_latin(bytes: &[u8]) -> (Encoding, Vec<u8>) {
    let mut latin = vec![0; bytes.len()];
    Ebcdic::ebcdic_to_ascii(bytes, &mut latin, bytes.len(), false, false);
    let words =
        |text: &[u8]| text.iter().filter(|&&byte| byte.is_ascii_alphanumeric() || byte == b' ').count();
    if words(bytes) > words(&latin) { (Encoding::Ascii, bytes.to_vec()) } else { (Encoding::Ebcdic, latin) }
}

/// How many of `bytes` are characters of plain text, and how many are NUL.
pub(super) fn census(bytes: &[u8]) -> (usize, usize) {
    let (_, latin) = to_latin(bytes);
    let plain = latin.iter().filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()).count();
    (plain, latin.iter().filter(|&&byte| byte == 0).count())
}

/// Whether `bytes` are text nearly throughout, which a trace header, with its many zeros, never is.
pub(super) fn is_prose(bytes: &[u8]) -> bool {
    10 * census(bytes).0 > 9 * bytes.len()
}

/// Whether `bytes` are `name` in either encoding.
pub(super) fn spells(bytes: &[u8], name: &str) -> bool {
    to_latin(bytes).1 == name.as_bytes()
}

/// Whether `start` begins with a storage unit label: a sequence number, a revision such as `SY1.0`, and `RECORD`.
pub(super) fn is_tape_label(start: &[u8]) -> bool {
    start.get(4..15).is_some_and(|bytes| {
        matches!(&to_latin(bytes).1[..], [b'S', b'Y', _, b'.', _, structure @ ..] if structure == b"RECORD" || structure == b"FIXREC")
    })
}
