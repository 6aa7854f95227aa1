//! The 400-byte binary header.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ByteOrder, Error, Result, invalid};

pub(super) const BYTES: usize = 400;
/// The standard numbers its bytes from the start of the file.
const FIRST_BYTE: usize = 3201;

/// A field, by the standard's number for its first byte and by its width.
#[derive(Clone, Copy)]
pub(super) struct Field(usize, usize);

pub(super) const ENSEMBLE_TRACES: Field = Field(3213, 2);
pub(super) const ENSEMBLE_AUXILIARIES: Field = Field(3215, 2);
pub(super) const DT: Field = Field(3217, 2);
pub(super) const NS: Field = Field(3221, 2);
pub(super) const FORMAT: Field = Field(3225, 2);
pub(super) const FOLD: Field = Field(3227, 2);
pub(super) const SORTING: Field = Field(3229, 2);
pub(super) const MEASUREMENT_SYSTEM: Field = Field(3255, 2);
/// Two single bytes, the major and the minor number.
pub(super) const REVISION: Field = Field(3501, 2);
pub(super) const FIXED_LENGTH: Field = Field(3503, 2);
pub(super) const TEXT_HEADERS: Field = Field(3505, 2);

// The rest are new in revision 2. Older files have anything there.
pub(super) const WIDE_ENSEMBLE_TRACES: Field = Field(3261, 4);
pub(super) const WIDE_ENSEMBLE_AUXILIARIES: Field = Field(3265, 4);
pub(super) const WIDE_NS: Field = Field(3269, 4);
pub(super) const WIDE_DT: Field = Field(3273, 8);
pub(super) const WIDE_FOLD: Field = Field(3293, 4);
pub(super) const ORDER_MARK: Field = Field(3297, 4);
/// Revision 2.0 has one 4-byte count here, of which 2.1 gave the second half to the survey type.
pub(super) const EXTENSIONS: [Field; 2] = [Field(3507, 2), Field(3509, 2)];
pub(super) const TRACES: Field = Field(3513, 8);
pub(super) const FIRST_TRACE: Field = Field(3521, 8);
pub(super) const TRAILERS: Field = Field(3529, 4);
/// All that revision 2 added.
pub(super) const REVISION_2: [Field; 2] = [Field(3261, 40), Field(3507, 26)];

/// What [`ORDER_MARK`] holds.
pub(super) const MARK: u64 = 0x0102_0304;

/// The numbers in the header, as runs of first byte, width and count.
const NUMBERS: [(usize, usize, usize); 8] = [
    (3201, 4, 3),
    (3213, 2, 24),
    (3261, 4, 3),
    (3273, 8, 2),
    (3289, 4, 3),
    (3503, 2, 5),
    (3513, 8, 2),
    (3529, 4, 1),
];

/// The header in big-endian order. It is stored as its nonzero pairs of bytes, each under its byte number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "BTreeMap<String, u16>", try_from = "BTreeMap<String, u16>")]
pub(super) struct Binary([u8; BYTES]);

impl Default for Binary {
    fn default() -> Self {
        Self([0; BYTES])
    }
}

impl Binary {
    pub fn read(bytes: [u8; BYTES], order: ByteOrder) -> Self {
        Self(reorder(bytes, order))
    }

    pub fn to_bytes(&self, order: ByteOrder) -> [u8; BYTES] {
        reorder(self.0, order)
    }

    pub fn get(&self, Field(byte, width): Field) -> u64 {
        self.0[byte - FIRST_BYTE..][..width].iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    pub fn set(&mut self, Field(byte, width): Field, value: u64) {
        self.0[byte - FIRST_BYTE..][..width].copy_from_slice(&value.to_be_bytes()[8 - width..]);
    }

    pub fn clear(&mut self, Field(byte, width): Field) {
        self.0[byte - FIRST_BYTE..][..width].fill(0);
    }

    /// The major revision, or 0 for nonsense. Many writers store it as a 16-bit number, in the minor's byte.
    pub fn revision(&self) -> u64 {
        match self.get(REVISION) {
            0x0001 | 0x0100 => 1,
            0x0002 | 0x0102 | 0x0200..=0x0209 => 2,
            _ => 0,
        }
    }

    /// A field that only revision 2 has, if the file claims that revision and has set the field.
    pub fn recent(&self, field: Field) -> Option<u64> {
        Some(self.get(field)).filter(|&value| value != 0 && self.revision() == 2)
    }
}

/// Converts between big-endian and `order`, either way.
fn reorder(mut bytes: [u8; BYTES], order: ByteOrder) -> [u8; BYTES] {
    if order == ByteOrder::Little {
        for (byte, width, count) in NUMBERS {
            bytes[byte - FIRST_BYTE..].chunks_exact_mut(width).take(count).for_each(<[u8]>::reverse);
        }
    }
    bytes
}

impl From<Binary> for BTreeMap<String, u16> {
    fn from(binary: Binary) -> Self {
        let pairs =
            (FIRST_BYTE..FIRST_BYTE + BYTES).step_by(2).map(|byte| (byte, binary.get(Field(byte, 2))));
        pairs.filter(|&(_, value)| value != 0).map(|(byte, value)| (byte.to_string(), value as u16)).collect()
    }
}

impl TryFrom<BTreeMap<String, u16>> for Binary {
    type Error = Error;

    fn try_from(pairs: BTreeMap<String, u16>) -> Result<Self> {
        let mut binary = Self::default();
        for (name, value) in pairs {
            let byte = name.parse().ok().filter(|byte| (FIRST_BYTE..FIRST_BYTE + BYTES - 1).contains(byte));
            let byte = byte.ok_or_else(|| invalid!("{name} is not a byte of SEG-Y's binary header"))?;
            binary.set(Field(byte, 2), value.into());
        }
        Ok(binary)
    }
}
