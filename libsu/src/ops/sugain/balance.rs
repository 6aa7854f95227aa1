//! Steps that measure a level, over a trace or a panel, and then adjust the samples by it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::dsp::lanes::LANES;
use crate::dsp::{map, vectorised};

#[derive(Clone, Copy)]
pub enum Balance {
    /// Clips at a quantile of the magnitudes, and perhaps divides by it.
    Quantile {
        share: f32,
        divides: bool,
    },
    Rms,
    Mean,
    Greatest,
}

/// What the levels other than quantiles are found from. Only finite samples count.
#[derive(Clone, Copy)]
pub struct Moments {
    count: u64,
    sum: f64,
    squares: f64,
    greatest: f32,
}

impl Moments {
    pub const NONE: Self = Self { count: 0, sum: 0.0, squares: 0.0, greatest: f32::NEG_INFINITY };

    pub fn include(&mut self, samples: &[f32]) {
        let (whole, rest) = samples.as_chunks::<LANES>();
        let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(f32::NAN));
        // Each lane sums a sixteenth of one trace, which single precision holds well.
        dispatch!(Level::new(), simd => {
            let [zero, one, lowest] = [f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0), f32x16::splat(simd, f32::MIN)];
            let (mut counts, mut sums, mut squares, mut greatest) = (zero, zero, zero, lowest);
            for rows in [whole, &[last]] {
                for row in rows {
                    let row = f32x16::load_array_ref(simd, row);
                    let is_finite = row.is_finite();
                    let values = is_finite.select(row, zero);
                    counts += is_finite.select(one, zero);
                    sums += values;
                    squares = values.mul_add(values, squares);
                    greatest = greatest.max(is_finite.select(row, lowest));
                }
            }
            self.count += counts.reduce_sum() as u64;
            self.sum += f64::from(sums.reduce_sum());
            self.squares += f64::from(squares.reduce_sum());
            self.greatest = self.greatest.max(greatest.reduce_max());
        });
    }
}

impl Balance {
    /// The level of one trace.
    pub fn level_of(self, samples: &[f32], scratch: &mut Vec<i32>) -> f32 {
        if let Self::Quantile { share, .. } = self {
            return quantile(samples, share, scratch);
        }
        let mut moments = Moments::NONE;
        moments.include(samples);
        self.level_from(moments)
    }

    /// The level, for any balance but a quantile.
    pub fn level_from(self, Moments { count, sum, squares, greatest }: Moments) -> f32 {
        match self {
            _ if count == 0 => 0.0,
            Self::Rms => (squares / count as f64).sqrt() as f32,
            Self::Mean => (sum / count as f64) as f32,
            _ => greatest,
        }
    }

    pub fn apply(self, level: f32, samples: &mut [f32]) {
        match self {
            Self::Quantile { divides: false, .. } => clip(samples, -level, level),
            _ if level == 0.0 => {}
            Self::Quantile { .. } => map(samples, move |sample| (sample / level).clamp(-1.0, 1.0)),
            Self::Rms => map(samples, move |sample| sample / level),
            Self::Mean | Self::Greatest => map(samples, move |sample| sample - level),
        }
    }
}

pub fn clip(samples: &mut [f32], least: f32, greatest: f32) {
    map(samples, move |sample| {
        let raised = if sample < least { least } else { sample };
        if raised > greatest { greatest } else { raised }
    });
}

/// The bits of a magnitude, which order as the magnitudes do.
#[inline(always)]
pub fn magnitude_bits(sample: f32) -> i32 {
    sample.abs().to_bits() as i32
}

/// How many of `count` values lie before their quantile.
pub fn rank(share: f32, count: u64) -> u64 {
    // Single precision decides SU's rank on a tie, but cannot count a large panel.
    let exact = f64::from(share) * count as f64;
    let position = if count < 1 << f32::MANTISSA_DIGITS { f64::from(exact as f32) } else { exact };
    ((position - 0.5) as u64).min(count.saturating_sub(1))
}

/// Finds the quantile's bits from the top, by counting. That is all in vectors, where partitioning is not.
fn quantile(samples: &[f32], share: f32, magnitudes: &mut Vec<i32>) -> f32 {
    magnitudes.resize(samples.len().next_multiple_of(4 * LANES), 0);
    magnitudes[samples.len()..].fill(i32::MAX);
    vectorised(
        #[inline(always)]
        || {
            let (mut finite, mut greatest) = (0, 0);
            for (bits, &sample) in magnitudes.iter_mut().zip(samples) {
                *bits = magnitude_bits(sample);
                finite += u32::from(sample.is_finite());
                greatest = greatest.max(if sample.is_finite() { *bits } else { 0 });
            }
            let rank = rank(share, finite.into()) as u32;
            if rank + 1 >= finite || greatest == 0 {
                return f32::from_bits(greatest as u32);
            }
            let (mut floor, mut below, mut up_to) = (0, 0, finite);
            for bit in (0..31).rev() {
                if up_to - below <= 1 {
                    break;
                }
                let limit = floor | 1 << bit;
                let count = if limit > greatest { finite } else { count_below(magnitudes, limit) };
                if count <= rank {
                    (floor, below) = (limit, count);
                } else {
                    up_to = count;
                }
            }
            // Those below the floor wrap around, so the least of the rest is the least of all.
            let excess = magnitudes.iter().fold(u32::MAX, |least, &bits| least.min((bits - floor) as u32));
            f32::from_bits(floor as u32 + excess)
        },
    )
}

#[inline(always)]
fn count_below(magnitudes: &[i32], limit: i32) -> u32 {
    magnitudes.iter().map(|&bits| u32::from(bits < limit)).sum()
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{run, shaped};

    fn balanced(stage: &str, samples: &[f32]) -> Vec<f32> {
        run(stage, shaped(1, samples.len(), |index| samples[index])).trace(0).samples.to_vec()
    }

    #[test]
    fn each_balance_brings_its_own_level_to_one_or_zero() {
        let samples = [1.0, -5.0, 7.0, 5.0];
        assert_eq!(balanced("sugain qclip=0.5", &samples), [1.0, -5.0, 5.0, 5.0]);
        assert_eq!(balanced("sugain qclip=0.5 qbal=1", &samples), [0.2, -1.0, 1.0, 1.0]);
        assert_eq!(balanced("sugain pbal=1", &samples), [0.2, -1.0, 1.4, 1.0]);
        assert_eq!(balanced("sugain mbal=1", &samples), [-1.0, -7.0, 5.0, 3.0]);
        assert_eq!(balanced("sugain maxbal=1", &samples), [-6.0, -12.0, 0.0, -2.0]);
    }

    #[test]
    fn dead_traces_stay_dead_and_a_nan_spoils_no_level() {
        for stage in ["sugain qbal=1", "sugain pbal=1", "sugain qbal=1 panel=1", "sugain pbal=1 panel=1"] {
            assert_eq!(balanced(stage, &[0.0; 3]), [0.0; 3]);
            assert_eq!(balanced(stage, &[f32::NAN, 4.0, -4.0])[1..], [1.0, -1.0]);
        }
    }
}
