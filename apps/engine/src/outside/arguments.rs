//! A program's parameters as SU's own library reads them, which is more loosely than built-in operators do.

use std::collections::BTreeMap;
use std::fs::{File, metadata};
use std::io::Read;
use std::os::unix::fs::FileTypeExt;

use anyhow::{Result, bail, ensure};

use crate::At;

/// The size limit of a parameter file.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// The byte-order marks of UTF-8 and UTF-16.
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

/// What a program was given, on its command line and in its `par=` file.
#[derive(Default)]
pub struct Arguments {
    values: BTreeMap<String, String>,
    is_any: bool,
    /// Whether the file starts with a byte-order mark, which SU takes for part of the first word.
    pub has_byte_order_mark: bool,
}

impl Arguments {
    pub fn read(args: &[String]) -> Result<Self> {
        let file = args.iter().filter_map(|arg| arg.strip_prefix("par=")).rfind(|file| !file.is_empty());
        // We read it for the program's scope, and the program would then find it empty, and take its defaults.
        if let Some(pipe) = file.filter(|file| metadata(file).is_ok_and(|found| found.file_type().is_fifo()))
        {
            bail!("par={pipe} is a pipe, which can be read only once. Put the parameters in a file");
        }
        let mut content = Vec::new();
        if let Some(path) = file {
            File::open(path)
                .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut content))
                .at(path)?;
            ensure!(
                content.len() as u64 <= MAX_FILE_BYTES,
                "{path}: exceeds the limit of 64 MiB for a parameter file"
            );
        }
        Ok(Self::new(&content, args))
    }

    /// Parses `content` by SU's rules. The high bit of each byte is cleared. A word starts at a printable
    /// character and ends at unquoted white space, and a NUL hides the rest of it. Either quote opens or closes a
    /// quotation, and stays in the word. Any word with an = is a parameter, even in a comment.
    pub fn new(content: impl AsRef<[u8]>, args: &[impl AsRef<str>]) -> Self {
        let text = String::from_iter(content.as_ref().iter().map(|byte| char::from(byte & 0x7f)));
        let mut is_quoted = false;
        let words = text.split(|next: char| {
            is_quoted ^= matches!(next, '"' | '\'');
            !is_quoted && next.is_whitespace()
        });
        let words = words.filter_map(|word| {
            word.trim_start_matches(|next: char| !next.is_ascii_graphic()).split('\0').next()
        });
        let pairs = words.chain(args.iter().map(AsRef::as_ref)).filter_map(|word| word.split_once('='));
        Self {
            values: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
            is_any: !args.is_empty(),
            has_byte_order_mark: BYTE_ORDER_MARKS.iter().any(|mark| content.as_ref().starts_with(mark)),
        }
    }

    /// The last value of `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Applies one of the tests that the table of scopes is written in.
    pub fn meet(&self, test: &str) -> bool {
        let Some((name, values)) = test.split_once('=') else {
            return test == "-" || (test == "*" && self.is_any) || self.get(test).is_some();
        };
        let are_listed =
            |list: &str| list.split(',').all(|given| values.split('|').any(|value| value == given));
        match name.strip_suffix('!') {
            Some(name) => self.get(name).is_some_and(|list| !are_listed(list)),
            None => self.get(name).is_some_and(are_listed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_su_reads_it() {
        let arguments = Arguments::new("a=1 # b=2\nc=3 # it's\nd=4", &["c=5"]);
        assert_eq!(
            Vec::from_iter(["a", "b", "c", "d"].map(|name| arguments.get(name))),
            [Some("1"), Some("2"), Some("5"), None]
        );
    }

    #[test]
    fn non_ascii_and_control_bytes_are_read_as_su_reads_them() {
        let arguments = Arguments::new(b"\xef\xbb\xbfa=1\r\n\x01b=2\x0bc=3\0d=4 e=5\xa0f=6", &[""; 0]);
        assert_eq!(
            Vec::from_iter(arguments.iter()),
            [("b", "2"), ("c", "3"), ("e", "5"), ("f", "6"), ("o;?a", "1")]
        );
    }

    #[test]
    fn a_pipe_is_refused_and_not_drained() {
        let (reader, _) = std::io::pipe().unwrap();
        let argument = format!("par=/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader));
        assert!(Arguments::read(&[argument]).is_err_and(|error| error.to_string().contains("is a pipe")));
    }

    #[test]
    fn a_list_is_tested_value_by_value() {
        assert_eq!(["b=0,0", "b=0,1"].map(|arg| Arguments::new("", &[arg]).meet("b!=0")), [false, true]);
    }
}
