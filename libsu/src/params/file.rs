//! Reading a `par=` file.

use std::path::Path;

use super::Setting;
use crate::words::{self, Word};
use crate::{Result, invalid, require};

/// The settings in a parameter file, in order.
pub fn read(path: &Path) -> Result<Vec<Setting>> {
    let (name, text) = (path.display().to_string(), words::read_text(path)?);
    let settings = parse(&text, &name).map_err(|error| invalid!("{name}: {error}"))?;
    // The defaults would give a result that looks right. /dev/null is how scripts ask for them.
    let cause = if text.trim().is_empty() { "is empty" } else { "has only comments, and no name=value" };
    require!(!settings.is_empty() || !path.is_file(), "{name}: {cause}. Did the step that writes it fail?");
    Ok(settings)
}

fn parse(text: &str, file: &str) -> Result<Vec<Setting>> {
    let mut settings: Vec<Setting> = Vec::new();
    let mut words = words::split(text, &['='])?.into_iter().peekable();
    let mut value_line = 0;
    while let Some(Word { text, line, is_mark }) = words.next() {
        let is_name = !is_mark && words.next_if(|next| next.is_mark).is_some();
        match settings.last_mut() {
            _ if is_name && text.chars().all(|c| c.is_alphanumeric() || "_.".contains(c)) => {
                settings.push(Setting {
                    name: text,
                    value: String::new(),
                    origin: Some(format!("{file}: line {line}")),
                });
            }
            // A value may stand apart from its `=`, and a list goes on wherever a comma joins it.
            Some(Setting { value, .. })
                if !is_name
                    && !is_mark
                    && (value.is_empty() || value.ends_with(',') || text.starts_with(',')) =>
            {
                value.push_str(&text);
            }
            last => {
                let word: String = text.escape_debug().take(40).collect();
                let advice = match last {
                    Some(last) if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
                        format!(
                            "If it continues {}= from line {value_line}, put a comma before it",
                            last.name
                        )
                    }
                    _ => "A comment starts with #".into(),
                };
                return Err(invalid!("line {line}: {word} is not of the form name=value. {advice}"));
            }
        }
        value_line = line;
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> Vec<String> {
        parse(text, "v.par")
            .unwrap()
            .iter()
            .map(|setting| format!("{}={}", setting.name, setting.value))
            .collect()
    }

    #[test]
    fn lists_continue_across_spaces_lines_and_comments() {
        for text in [
            "tnmo=0,1,2 vnmo=3",
            "tnmo=0,1,\r\n  2\r\nvnmo=3\r\n",
            "tnmo=0,1\n ,2 vnmo=3",
            "tnmo = 0, 1, 2\tvnmo=\"3\"",
            "tnmo=0,1,\\\n2 \\\n vnmo=3",
            "# smute=5\ntnmo=0, # it's shallow\n1,2\rvnmo=3 #lmute=1",
        ] {
            assert_eq!(pairs(text), ["tnmo=0,1,2", "vnmo=3"], "{text:?}");
        }
    }

    #[test]
    fn a_stray_word_is_refused_with_its_line() {
        let error = parse("cdp=1\nvnmo=1500\n1600", "v.par").unwrap_err().to_string();
        assert!(
            error.starts_with("line 3: 1600") && error.contains("continues vnmo= from line 2"),
            "{error}"
        );
        assert!(
            parse("Picks of line 7\nvnmo=1500", "v.par").unwrap_err().to_string().contains("starts with #")
        );
    }

    #[test]
    fn a_byte_order_mark_is_not_part_of_the_first_name() {
        let utf16: Vec<u8> = "\u{feff}vnmo=1".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["\u{feff}vnmo=1".as_bytes(), &utf16] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read(file.path()).unwrap()[0].name, "vnmo");
        }
    }

    #[test]
    fn a_file_without_settings_is_refused() {
        for (text, cause) in [(" \n", "is empty"), ("# picks\n# vnmo=1500\n", "has only comments")] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text).unwrap();
            assert!(read(file.path()).unwrap_err().to_string().contains(cause), "{text}");
        }
        assert_eq!(read(Path::new("/dev/null")).unwrap(), []);
    }
}
