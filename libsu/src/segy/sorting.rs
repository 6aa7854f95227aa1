//! The binary header's sorting code and ensemble counts.

use serde::{Deserialize, Serialize};

use super::FileHeaders;
use super::binary::{self, Binary, Field};
use crate::Key;

/// The standard's codes for CDP, common source, common receiver and common offset, with the keys that they imply.
const ENSEMBLE_CODES: [(Key, u16); 6] =
    [(Key::CDP, 2), (Key::FLDR, 5), (Key::EP, 5), (Key::SX, 5), (Key::GX, 6), (Key::OFFSET, 7)];
const AS_RECORDED: u16 = 1;
const COUNT_FIELDS: [Field; 3] = [binary::ENSEMBLE_TRACES, binary::ENSEMBLE_AUXILIARIES, binary::FOLD];
const WIDE_COUNT_FIELDS: [Field; 3] =
    [binary::WIDE_ENSEMBLE_TRACES, binary::WIDE_ENSEMBLE_AUXILIARIES, binary::WIDE_FOLD];

/// How traces are grouped. The default is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sorting {
    /// The value of bytes 3229-3230.
    pub code: u16,
    /// The key that the traces of an ensemble share.
    pub key: Option<Key>,
}

impl Sorting {
    /// Horizontally stacked traces.
    pub const STACKED: Self = Self { code: 4, key: None };

    /// The sorting of traces that are sorted by `key` first.
    pub fn from_key(key: Key) -> Self {
        let entry = ENSEMBLE_CODES.into_iter().find(|entry| entry.0 == key);
        entry.map_or_else(Self::default, |(key, code)| Self { code, key: Some(key) })
    }

    /// Whether the code remains true when the values of its key change.
    pub fn is_independent_of_key(&self) -> bool {
        self.code == AS_RECORDED || self.key.is_none()
    }
}

impl FileHeaders {
    /// The sorting that the binary header states.
    pub fn get_sorting(&self) -> Sorting {
        let code = self.binary.get(binary::SORTING) as u16;
        let key = ENSEMBLE_CODES.into_iter().find(|entry| entry.1 == code).map(|entry| entry.0);
        Sorting { code, key: key.or((code == AS_RECORDED).then_some(Key::FLDR)) }
    }

    pub(super) fn clear_differing_ensemble_fields(&mut self, other: &Binary) {
        let differs = |field| self.binary.get(field) != other.get(field);
        let (code_differs, count_differs) = (differs(binary::SORTING), COUNT_FIELDS.into_iter().any(differs));
        if code_differs {
            self.binary.clear(binary::SORTING);
        }
        if code_differs || count_differs {
            clear_counts(&mut self.binary);
        }
    }
}

/// States `sorting` and `ensemble_size`, which is `None` if ensembles differ in size. A count of 0 means unknown.
pub(super) fn update_ensembles(binary: &mut Binary, sorting: Sorting, ensemble_size: Option<u64>) {
    let [data_count, auxiliary_count, _] = COUNT_FIELDS.map(|field| binary.get(field));
    let is_stacked = sorting == Sorting::STACKED;
    let ensemble_size =
        if is_stacked { Some(1) } else { ensemble_size.filter(|&size| size <= i16::MAX as u64) };
    if binary.get(binary::SORTING) == u64::from(sorting.code)
        && ensemble_size == Some(data_count + auxiliary_count)
    {
        return;
    }
    clear_counts(binary);
    binary.set(binary::SORTING, sorting.code.into());
    // How many auxiliary traces remain in an ensemble is not known.
    if let Some(size) = ensemble_size.filter(|_| is_stacked || auxiliary_count == 0) {
        binary.set(binary::ENSEMBLE_TRACES, size);
        binary.set(binary::FOLD, if is_stacked || sorting.key == Some(Key::CDP) { size } else { 0 });
    }
}

fn clear_counts(binary: &mut Binary) {
    let wide_fields = if binary.revision() == 2 { &WIDE_COUNT_FIELDS[..] } else { &[] };
    COUNT_FIELDS.iter().chain(wide_fields).for_each(|&field| binary.clear(field));
}
