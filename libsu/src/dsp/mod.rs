//! Numerical building blocks that operators share.

pub(crate) mod circular;
pub(crate) mod cubic;
mod curve;
mod denormals;
pub(crate) mod lanes;
pub(crate) mod power;
pub(crate) mod resample;
pub mod sinc;
pub mod toeplitz;
pub(crate) mod window;

pub use curve::Curve;
pub use denormals::without_denormals;
use fearless_simd::{Level, dispatch};

/// Runs `work`, compiled for the widest vectors that this CPU has.
///
/// Mark the closure, and whatever it calls, `#[inline(always)]`: only inlined code is compiled anew.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _ => work())
}

/// The whole number nearest to `value`, with halves away from zero. Sums of a few results cannot overflow.
#[inline]
pub(crate) fn nearest(value: impl Into<f64>) -> i64 {
    (value.into().round() as i32).into()
}

/// An axis made by repeated addition. It drifts by a visible share of a sample, and SU's results show that.
pub(crate) fn drifting_axis(first: f32, step: f32) -> impl Iterator<Item = f32> {
    std::iter::successors(Some(first), move |value| Some(value + step))
}

/// The last result of a costly function, since neighbouring traces mostly need the same one.
pub(crate) struct Memo<K, V>(Option<(K, V)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, V> Memo<K, V> {
    /// The value for `key`, from `make` unless it was also the last key.
    #[inline(always)]
    pub fn get(&mut self, key: K, make: impl FnOnce() -> crate::Result<V>) -> crate::Result<&mut V> {
        let entry = match self.0.take() {
            Some(entry) if entry.0 == key => entry,
            _ => (key, make()?),
        };
        Ok(&mut self.0.insert(entry).1)
    }
}

/// Replaces each sample with a function of it.
#[inline(always)]
pub(crate) fn map(samples: &mut [f32], function: impl Fn(f32) -> f32) {
    vectorised(
        #[inline(always)]
        move || {
            for sample in samples {
                *sample = function(*sample);
            }
        },
    );
}

/// Replaces each sample with a function of it and its own of `others`.
#[inline(always)]
pub(crate) fn combine(samples: &mut [f32], others: &[f32], function: impl Fn(f32, f32) -> f32) {
    vectorised(
        #[inline(always)]
        move || {
            for (sample, &other) in samples.iter_mut().zip(others) {
                *sample = function(*sample, other);
            }
        },
    );
}
