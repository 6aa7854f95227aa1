//! Sample formats, and decoding them to `f32`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Losses, ibm};
use crate::dsp::vectorised;
use crate::{ByteOrder, Error, Result, invalid};

macro_rules! formats {
    ($($variant:ident $code:literal $bytes:literal $name:literal;)*) => {
        /// A sample format that can be read. It parses from its code in the binary header.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum Format {
            $(#[doc = concat!("Code ", $code, ": ", $name, ".")] $variant = $code),*
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The size of a sample.
            pub const fn bytes(self) -> usize {
                match self { $(Self::$variant => $bytes),* }
            }
        }

        impl fmt::Display for Format {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $name),* })
            }
        }
    };
}

formats! {
    Ibm 1 4 "IBM floats";
    I32 2 4 "32-bit integers";
    I16 3 2 "16-bit integers";
    F32 5 4 "IEEE floats";
    F64 6 8 "64-bit IEEE floats";
    I24 7 3 "24-bit integers";
    I8 8 1 "8-bit integers";
    I64 9 8 "64-bit integers";
    U32 10 4 "unsigned 32-bit integers";
    U16 11 2 "unsigned 16-bit integers";
    U64 12 8 "unsigned 64-bit integers";
    U24 15 3 "unsigned 24-bit integers";
    U8 16 1 "unsigned 8-bit integers";
}

/// A sample format that can be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FloatFormat {
    /// IEEE floats, which hold every sample exactly.
    #[default]
    Ieee,
    /// IBM floats, which keep 21 to 24 bits of a sample's 24.
    Ibm,
}

impl From<FloatFormat> for Format {
    fn from(format: FloatFormat) -> Self {
        match format {
            FloatFormat::Ieee => Self::F32,
            FloatFormat::Ibm => Self::Ibm,
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(code: &str) -> Result<Self> {
        let format = code.parse().ok().and_then(Self::from_code);
        format.ok_or_else(|| invalid!("a sample format is one of SEG-Y's codes 1-3, 5-12, 15 and 16"))
    }
}

impl Format {
    pub(super) fn from_code(code: u64) -> Option<Self> {
        Self::ALL.iter().copied().find(|&format| format as u64 == code)
    }

    pub(super) fn is_integer(self) -> bool {
        !matches!(self, Self::Ibm | Self::F32 | Self::F64)
    }

    /// Converts the samples of one trace.
    pub(super) fn decode(self, order: ByteOrder, bytes: &[u8], samples: &mut [f32]) -> Losses {
        match order {
            ByteOrder::Big => vectorised(
                #[inline(always)]
                || self.decode_from::<true>(bytes, samples),
            ),
            ByteOrder::Little => vectorised(
                #[inline(always)]
                || self.decode_from::<false>(bytes, samples),
            ),
        }
    }

    #[inline(always)]
    fn decode_from<const BIG: bool>(self, bytes: &[u8], samples: &mut [f32]) -> Losses {
        // Stores each `$number` as `$convert` makes it, and counts those that it flags.
        macro_rules! each {
            ($number:ident: $type:ty => $convert:expr) => {
                if BIG {
                    each!($number = <$type>::from_be_bytes => $convert)
                } else {
                    each!($number = <$type>::from_le_bytes => $convert)
                }
            };
            ($number:ident = $read:expr => $convert:expr) => {{
                let mut flagged = 0u32;
                for (sample, &raw) in samples.iter_mut().zip(bytes.as_chunks().0) {
                    let $number = $read(raw);
                    let (value, flag): (f32, bool) = $convert;
                    *sample = value;
                    flagged += u32::from(flag);
                }
                u64::from(flagged)
            }};
        }
        // A 3-byte number goes in the high end of a word, so that a shift extends its sign.
        let high = |[a, b, c]: [u8; 3]| u32::from_be_bytes(if BIG { [a, b, c, 0] } else { [c, b, a, 0] });
        let changed = match self {
            Self::F32 => each!(n: f32 => (n, false)),
            Self::I8 => each!(n: i8 => (n.into(), false)),
            Self::U8 => each!(n: u8 => (n.into(), false)),
            Self::I16 => each!(n: i16 => (n.into(), false)),
            Self::U16 => each!(n: u16 => (n.into(), false)),
            Self::I24 => each!(n = high => ((n as i32 >> 8) as f32, false)),
            Self::U24 => each!(n = high => ((n >> 8) as f32, false)),
            Self::I32 => each!(n: i32 => narrow(n.into())),
            Self::U32 => each!(n: u32 => narrow(n.into())),
            Self::F64 => each!(n: f64 => narrow(n)),
            Self::I64 => each!(n: i64 => (n as f32, is_too_long(n.unsigned_abs()))),
            Self::U64 => each!(n: u64 => (n as f32, is_too_long(n))),
            // Real data is never near the ends of the range, so the slower count seldom runs.
            Self::Ibm => match each!(n: u32 => (ibm::to_f32(n), ibm::is_doubtful(n, ibm::to_f32(n)))) {
                0 => 0,
                _ => each!(n: u32 => narrow(ibm::to_f64(n))),
            },
        };
        let overflowed = match self {
            Self::Ibm if changed > 0 => samples.iter().filter(|sample| sample.is_infinite()).count() as u64,
            Self::F64 if changed > 0 => each!(n: f64 => (n as f32, n.is_finite() & (n as f32).is_infinite())),
            _ => 0,
        };
        Losses { rounded: changed - overflowed, overflowed, ..Losses::default() }
    }
}

/// The nearest `f32`, and whether it is another number.
#[inline(always)]
fn narrow(exact: f64) -> (f32, bool) {
    (exact as f32, (f64::from(exact as f32) != exact) & !exact.is_nan())
}

/// Whether `number` has more significant bits than an `f32`.
#[inline(always)]
fn is_too_long(number: u64) -> bool {
    number.leading_zeros() + number.trailing_zeros() < u64::BITS - f32::MANTISSA_DIGITS
}
