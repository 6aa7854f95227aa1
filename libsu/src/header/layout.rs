//! Whose keys lie in the last 60 bytes of the header.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{HEADER_BYTES, Header, Key};
use crate::{Error, Result, invalid, require};

/// The bytes that SU and SEG-Y read alike.
const SHARED_BYTES: usize = Key::D1.offset;

/// What bytes 181-240 hold. The header itself does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HeaderLayout {
    /// SU's `d1`, `f1`, `d2`, `f2` and the keys after them.
    #[default]
    Su,
    /// SEG-Y's `cdpx`, `cdpy`, `iline`, `xline` and `sp`.
    Segy,
}

impl HeaderLayout {
    /// Infers the layout of an SU file, which may have been made from SEG-Y, from a sample of its `headers`.
    /// Returns `None` if bytes 181-200 are zero in all of them.
    ///
    /// A line number or a coordinate, read as a float, is too small to be a spacing or a position, or is NaN.
    /// Only a coordinate above 8e8 can pass for one, so the bytes of `cdpx` and `cdpy` are weaker evidence.
    pub fn infer<'a>(headers: impl Iterator<Item = &'a Header> + Clone) -> Option<Self> {
        let field_groups = [(&[Key::D2, Key::F2][..], false), (&[Key::D1, Key::F1, Key::UNGPOW], true)];
        field_groups.into_iter().find_map(|(keys, are_coordinates)| {
            let values = headers.clone().flat_map(|header| keys.iter().map(|&key| header.get(key)));
            let mut values = values.filter(|&value| value != 0.0).peekable();
            values.peek()?;
            // A coordinate below -2^23 reads as a huge negative float.
            let is_integer =
                |value: f64| value.is_nan() || value.abs() < 1e-12 || (are_coordinates && value < -1e12);
            // SU's `f1` is often tiny after rounding, but is then accompanied by a valid `d1`.
            let has_spacing = headers.clone().any(|header| Self::is_plausible_su_value(header.get(keys[0])));
            Some(if values.any(is_integer) && !has_spacing { Self::Segy } else { Self::Su })
        })
    }

    /// Whether `value` has a magnitude that a spacing or position in one of SU's float keys can have.
    pub fn is_plausible_su_value(value: f64) -> bool {
        (1e-12..1e12).contains(&value.abs())
    }

    /// The keys that hold, in the order of the header.
    pub fn keys(self) -> impl Iterator<Item = Key> + Clone {
        let (end, own) = match self {
            Self::Su => (HEADER_BYTES, &[][..]),
            Self::Segy => (SHARED_BYTES, Key::SEGY),
        };
        Key::ALL.iter().take_while(move |key| key.offset < end).chain(own).copied()
    }

    /// Whether `key` holds.
    pub fn has(self, key: Key) -> bool {
        self.keys().any(|own| own == key)
    }

    /// Refuses a key of the other layout.
    pub fn require(self, key: Key) -> Result<()> {
        let holding = match self {
            Self::Su => {
                "SU's d1, f1, d2 and f2: the traces are not from SEG-Y, or segyclean cleared them. For an SU file that does have SEG-Y's keys, give --header-layout segy"
            }
            Self::Segy => "SEG-Y's cdpx, cdpy, iline and xline",
        };
        require!(self.has(key), "{key} is not a key of these traces, whose bytes from 181 on hold {holding}");
        Ok(())
    }
}

impl FromStr for HeaderLayout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "su" => Ok(Self::Su),
            "segy" => Ok(Self::Segy),
            _ => Err(invalid!("a header layout is su or segy")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Ranges;

    #[test]
    fn the_same_bytes_are_an_inline_in_one_layout_and_d2_in_the_other() {
        let mut header = Header::default();
        header.set("iline".parse().unwrap(), 111).unwrap();
        let mut ranges = Ranges::default();
        ranges.include([header].iter());
        assert_eq!(Vec::from_iter(ranges.in_use(HeaderLayout::Segy)), [(Key::ILINE, [111.0; 2])]);
        assert_eq!(Vec::from_iter(ranges.in_use(HeaderLayout::Su).map(|(key, _)| key)), [Key::D2]);
        assert!(
            HeaderLayout::Segy.require(Key::D2).is_err() && HeaderLayout::Su.require(Key::ILINE).is_err()
        );
    }

    #[test]
    fn the_layout_is_inferred_from_all_sampled_headers() {
        let infer = |values: &[(Key, f64)]| {
            let mut headers = [Header::default(); 2];
            values.iter().for_each(|&(key, value)| headers[1].set(key, value).unwrap());
            HeaderLayout::infer(headers.iter())
        };
        assert_eq!(infer(&[(Key::NTR, 5.0)]), None);
        assert_eq!(infer(&[(Key::XLINE, -3.0)]), Some(HeaderLayout::Segy));
        assert_eq!(infer(&[(Key::CDPX, 5e7), (Key::CDPY, 8.5e8)]), Some(HeaderLayout::Segy));
        assert_eq!(infer(&[(Key::D1, 0.004), (Key::F1, 1e-17)]), Some(HeaderLayout::Su));
        assert_eq!(infer(&[(Key::D2, f32::MIN.into())]), Some(HeaderLayout::Su));
        assert_eq!(infer(&[(Key::CDPX, -5e7)]), Some(HeaderLayout::Segy));
        assert_eq!(infer(&[(Key::F2, 1500.0)]), Some(HeaderLayout::Su));
    }
}
