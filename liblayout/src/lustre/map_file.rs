//! The file in which a user says which host serves an OST.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::ost::canonical;
use super::{Ost, Server};

/// Overrides for an [`OstMap`](super::OstMap). The default has none.
///
/// ```text
/// 7          node1    # an OST, in decimal
/// OST000a    node1    # or as Lustre names it
/// 0-3        node2    # a range, with both ends
/// 192.0.2.9  node3    # every OST at an address
/// 27@gni     node4    # a NID, for an address that is not IP
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MapFile {
    pub(super) by_ost: BTreeMap<Ost, String>,
    pub(super) by_address: BTreeMap<String, String>,
}

impl MapFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("{}: cannot read the OST map", path.display()))?;
        Self::parse(&bytes, path)
    }

    pub(super) fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
        let mut map = Self::default();
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            map.add_line(line).with_context(|| format!("{}: line {number}", path.display()))?;
        }
        Ok(map)
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        // A comment may be in any encoding.
        let line = line.split_once('#').map_or(line, |(before, _)| before).trim();
        ensure!(!line.contains([char::REPLACEMENT_CHARACTER, '\0']), "this is not UTF-8 text");
        let (key, host) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => return Ok(()),
            [key, host] => (key, host),
            _ => bail!("expected `OST HOST` or `ADDRESS HOST`, but found {line:?}"),
        };
        if key.parse::<IpAddr>().is_ok() {
            assign(&mut self.by_address, canonical(key), host)
        } else if key.contains('@') {
            let Server::Address(address) = Server::from_nid(key) else {
                bail!("{key:?} is not the address of one server. Name its OSTs instead");
            };
            assign(&mut self.by_address, address, host)
        } else {
            indices(key)?.try_for_each(|index| assign(&mut self.by_ost, Ost(index), host))
        }
    }
}

fn assign<K: Ord + Display + Clone>(hosts: &mut BTreeMap<K, String>, key: K, host: &str) -> Result<()> {
    let earlier = hosts.entry(key.clone()).or_insert_with(|| host.to_owned());
    ensure!(earlier == host, "{key} is given to {host}, but an earlier line gives it to {earlier}");
    Ok(())
}

fn indices(key: &str) -> Result<RangeInclusive<u32>> {
    let index = |text: &str| match Ost::from_label(text) {
        Some(ost) => Some(ost.0),
        None => text.parse::<u16>().ok().map(u32::from),
    };
    let (first, last) = key.split_once('-').unwrap_or((key, key));
    let (Some(first), Some(last)) = (index(first), index(last)) else {
        bail!("{key:?} is not an OST (10 or OST000a, up to 65535), a range (0-3) or an address");
    };
    ensure!(first <= last, "the range {key} runs backwards");
    Ok(first..=last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: impl AsRef<[u8]>) -> Result<MapFile> {
        MapFile::parse(bytes.as_ref(), Path::new("osts.map"))
    }

    #[test]
    fn an_ost_is_an_index_a_label_or_a_range() {
        let map = parse("7 a\nOST000a b\n0-1 c\nOST000f-OST0010 d\n").unwrap();
        let hosts: Vec<_> = map.by_ost.iter().map(|(ost, host)| (ost.0, host.as_str())).collect();
        assert_eq!(hosts, [(0, "c"), (1, "c"), (7, "a"), (10, "b"), (15, "d"), (16, "d")]);
    }

    #[test]
    fn an_address_is_ip_or_a_nid() {
        let map = parse("192.0.2.1 a\n2001:DB8:0::1 b\n27@gni c\n192.0.2.1@tcp a").unwrap();
        assert!(map.by_address.keys().eq(["192.0.2.1", "2001:db8::1", "27"]));
    }

    #[test]
    fn comments_line_ends_and_byte_order_marks_change_nothing() {
        let plain = parse("0 a\n1 b").unwrap();
        assert_eq!(parse("\u{feff}0\ta # first\r\n\r\n  # all of it\r\n1 b\r\n").unwrap(), plain);
        assert_eq!(parse("# hosts\r0 a\r1 b\r").unwrap(), plain);
        assert_eq!(parse(b"0 a # caf\xe9\n1 b").unwrap(), plain);
        let utf16: Vec<u8> = "\u{feff}0 a\r\n1 b".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(utf16).unwrap(), plain);
    }

    #[test]
    fn an_error_names_the_file_the_line_and_the_cause() {
        for (line, cause) in [
            (&b"3"[..], "expected `OST HOST`"),
            (b"3 a b", "expected `OST HOST`"),
            (b"node1 3", "\"node1\" is not an OST"),
            (b"OST10 a", "\"OST10\" is not an OST"),
            (b"0-4000000000 a", "up to 65535"),
            (b"5-3 a", "runs backwards"),
            (b"0@lo a", "not the address of one server"),
            (b"0-3 b", "OST 2 is given to b, but an earlier line gives it to a"),
            (b"3 n\xf6de", "not UTF-8"),
        ] {
            let error = format!("{:#}", parse([b"# hosts\n2 a\n", line].concat()).unwrap_err());
            assert!(error.starts_with("osts.map: line 3: ") && error.contains(cause), "{error}");
        }
    }
}
