//! A named field of the header, and sets of them.

use std::fmt;
use std::ops::{BitOr, RangeInclusive};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::HeaderLayout;
use crate::{Error, invalid, spelling};

/// How a key's value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A signed 16-bit integer.
    I16,
    /// An unsigned 16-bit integer.
    U16,
    /// A signed 32-bit integer.
    I32,
    /// A 32-bit float.
    F32,
}

impl Kind {
    /// The width in bytes.
    pub const fn bytes(self) -> usize {
        match self {
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::F32 => 4,
        }
    }

    /// The values that fit.
    pub fn limits(self) -> RangeInclusive<f64> {
        match self {
            Self::I16 => i16::MIN.into()..=i16::MAX.into(),
            Self::U16 => 0.0..=u16::MAX.into(),
            Self::I32 => i32::MIN.into()..=i32::MAX.into(),
            Self::F32 => f32::MIN.into()..=f32::MAX.into(),
        }
    }
}

/// A header key, such as [`Key::CDP`]. Keys order as they lie in the header.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// The field's first byte, from 0.
    pub offset: usize,
    /// How the value is stored.
    pub kind: Kind,
    /// SU's name for it.
    pub name: &'static str,
    /// A few words for help texts.
    pub meaning: &'static str,
}

impl Key {
    /// The layout to which the key belongs, or `None` if SU and SEG-Y share it.
    pub fn get_layout(self) -> Option<HeaderLayout> {
        let is_shared = self.offset < Key::D1.offset;
        (!is_shared).then(|| if Key::SEGY.contains(&self) { HeaderLayout::Segy } else { HeaderLayout::Su })
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let keys = || Key::ALL.iter().chain(Key::SEGY).copied();
        keys().find(|key| key.name == name).ok_or_else(|| {
            invalid!("unknown header key {name}{}", spelling::hint(name, keys().map(|key| key.name)))
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// A set of header fields, as a bit for each pair of bytes.
///
/// ```
/// use libsu::{Key, KeySet};
///
/// let written = KeySet::of([Key::CDP, Key::D2]);
/// assert!(written.has(Key::ILINE), "SEG-Y's inline lies in the bytes of SU's d2");
/// assert!(!written.has(Key::OFFSET));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeySet {
    fields: u128,
    /// The subsets of `fields` that were given as keys of only one layout.
    su_fields: u128,
    segy_fields: u128,
}

impl KeySet {
    /// No field.
    pub const NONE: Self = Self { fields: 0, su_fields: 0, segy_fields: 0 };
    /// The whole header, in whichever layout it is.
    pub const ALL: Self = Self { fields: u128::MAX, ..Self::NONE };

    /// The set of these keys.
    pub fn of(keys: impl IntoIterator<Item = Key>) -> Self {
        let create_singleton = |key: Key| {
            let fields = ((1u128 << (key.kind.bytes() / 2)) - 1) << (key.offset / 2);
            let select = |layout| if key.get_layout() == Some(layout) { fields } else { 0 };
            Self { fields, su_fields: select(HeaderLayout::Su), segy_fields: select(HeaderLayout::Segy) }
        };
        keys.into_iter().map(create_singleton).fold(Self::NONE, BitOr::bitor)
    }

    /// Whether the sets share a byte.
    pub fn meets(self, other: Self) -> bool {
        self.fields & other.fields != 0
    }

    /// Whether the set has any byte of `key`.
    pub fn has(self, key: Key) -> bool {
        self.meets(Self::of([key]))
    }

    /// The keys of the set that only `layout` has.
    pub fn list_exclusive_keys(self, layout: HeaderLayout) -> Vec<Key> {
        let fields = if layout == HeaderLayout::Su { self.su_fields } else { self.segy_fields };
        layout.keys().filter(|&key| Self::of([key]).fields & fields != 0).collect()
    }
}

impl BitOr for KeySet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            fields: self.fields | other.fields,
            su_fields: self.su_fields | other.su_fields,
            segy_fields: self.segy_fields | other.segy_fields,
        }
    }
}
