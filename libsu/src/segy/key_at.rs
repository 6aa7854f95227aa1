//! Keys that a file keeps at other bytes than the standard's.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ibm;
use super::trace_header::{Raw, number};
use crate::header::{HEADER_BYTES, Kind};
use crate::{ByteOrder, Error, Key, Result, invalid, require};

/// Where to find a key in a file's trace headers. It parses from `iline=9` or `iline=9:i16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyAt {
    /// The key that gets the value.
    pub key: Key,
    /// The field's first byte, from 0.
    offset: usize,
    kind: Kind,
    /// Whether a float is in IBM's format.
    is_ibm: bool,
}

impl KeyAt {
    pub(super) fn read(&self, raw: &Raw, order: ByteOrder) -> f64 {
        let bits = number(&raw[self.offset..][..self.kind.bytes()], order);
        match self.kind {
            Kind::I16 => (bits as i16).into(),
            Kind::U16 => (bits as u16).into(),
            Kind::I32 => (bits as i32).into(),
            Kind::F32 if self.is_ibm => ibm::to_f64(bits as u32),
            Kind::F32 => f32::from_bits(bits as u32).into(),
        }
    }
}

impl FromStr for KeyAt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, place) = text
            .split_once('=')
            .ok_or_else(|| invalid!("write KEY=BYTE[:TYPE], as in iline=9 or iline=9:i16"))?;
        let key: Key = name.parse()?;
        require!(key != Key::NS, "ns cannot be moved: it is the length of the file's traces");
        let (byte, kind) = match place.split_once(':') {
            None => (place, key.kind),
            Some((byte, "i16")) => (byte, Kind::I16),
            Some((byte, "u16")) => (byte, Kind::U16),
            Some((byte, "i32")) => (byte, Kind::I32),
            Some((byte, "f32" | "ibm")) => (byte, Kind::F32),
            Some((_, other)) => {
                return Err(invalid!("'{other}' is not a type: use i16, u16, i32, f32 or ibm"));
            }
        };
        let last = HEADER_BYTES + 1 - kind.bytes();
        let first = byte.parse().ok().filter(|first| (1..=last).contains(first));
        let first = first.ok_or_else(|| invalid!("'{byte}' is not a byte from 1 to {last}"))?;
        Ok(Self { key, offset: first - 1, kind, is_ibm: place.ends_with(":ibm") })
    }
}
