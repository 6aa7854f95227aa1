//! SU's keys of a trace whose header holds SEG-Y's keys in the same bytes.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of_mut};

use super::{Header, Key};

/// The words of the header in which SU has `d1` to `shortpad`.
const WORDS: Range<usize> = Key::D1.offset / 4..Key::SHORTPAD.offset / 4 + 1;

/// The values of `d1` to `shortpad`: bytes 181-212 of a header in SU's layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct SuKeys {
    words: [u32; 8],
    /// 1 if a stage has assigned a key, even if the value is 0.
    assigned_flag: u32,
}

impl SuKeys {
    /// Copies the keys from a `header` in SU's layout.
    #[inline]
    pub fn from_header(header: &Header) -> Self {
        Self { words: header.0[WORDS].try_into().expect("the range has 8 words"), assigned_flag: 0 }
    }

    /// Overwrites bytes 181-212 of `header` with the keys.
    #[inline]
    pub fn write_to(&self, header: &mut Header) {
        header.0[WORDS].copy_from_slice(&self.words);
    }

    /// Exchanges the values with bytes 181-212 of `header`.
    #[inline]
    pub fn swap_with(&mut self, header: &mut Header) {
        header.0[WORDS].swap_with_slice(&mut self.words);
    }

    /// Creates a mask for [`SuKeys::blend`] of the bytes of `keys`, less those of `excluded_keys`.
    pub fn create_mask(keys: &[Key], excluded_keys: &[Key]) -> Self {
        let mut header = Header::default();
        for (keys, byte) in [(keys, 0xff), (excluded_keys, 0)] {
            keys.iter()
                .for_each(|key| bytes_of_mut(&mut header)[key.offset..][..key.kind.bytes()].fill(byte));
        }
        Self::from_header(&header)
    }

    /// Replaces the bytes in `mask` with those of `source`.
    #[inline]
    #[must_use]
    pub fn blend(self, source: &Self, mask: &Self) -> Self {
        let blend_word =
            |index: usize| self.words[index] & !mask.words[index] | source.words[index] & mask.words[index];
        Self { words: std::array::from_fn(blend_word), ..self }
    }

    /// Whether all values are zero.
    pub fn is_zero(&self) -> bool {
        self.words == [0; 8]
    }

    /// Whether a stage has assigned a key.
    pub fn is_assigned(&self) -> bool {
        self.assigned_flag != 0
    }

    /// Sets the result of [`SuKeys::is_assigned`].
    pub fn set_assigned(&mut self, is_assigned: bool) {
        self.assigned_flag = is_assigned.into();
    }

    /// Whether the keys are assigned or nonzero. `ntr` is ignored: it is only a hint to SU's plotting programs.
    #[inline]
    pub fn is_in_use(&self) -> bool {
        let mut words = self.words;
        words[Key::NTR.offset / 4 - WORDS.start] = 0;
        self.is_assigned() || words != [0; 8]
    }
}
