//! Interpolation between samples, with the 8-point least-squares sinc that SU's results rest on.

use std::array;
use std::f64::consts::PI;
use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f32x16, i32x16};

use super::toeplitz;

const TAPS: usize = 8;
/// The fractions of a sample are rounded to this many steps.
const STEPS: usize = 512;
const LANES: usize = 16;
/// The zeros on each side of a trace, which let the taps run off its ends.
const MARGIN: usize = TAPS;
/// Room for the longest trace. Any 16-bit index is then inside it, and the inner loop needs no bounds checks.
const WINDOW: usize = (1 << 16) + 2 * MARGIN + TAPS;

/// A row of taps for each step. The length is a power of two, so that masking an index bounds it.
#[repr(align(32))]
struct Table([[f32; TAPS]; 2 * STEPS]);

static TABLE: LazyLock<Box<Table>> = LazyLock::new(|| {
    // The taps best match an ideal sinc up to this share of the Nyquist frequency (Larner's rule).
    let band = 0.066 + 0.265 * (TAPS as f64).ln();
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * band * x).sin() / (PI * band * x) };
    let row = array::from_fn(|lag| sinc(lag as f64));
    let mut table = Box::new(Table([[0.0; TAPS]; _]));
    for step in 1..STEPS {
        let target = (TAPS / 2 - 1) as f64 + step as f64 / STEPS as f64;
        table.0[step] =
            toeplitz::solve(&row, &array::from_fn(|tap| sinc(target - tap as f64))).map(|tap| tap as f32);
    }
    table.0[0][TAPS / 2 - 1] = 1.0;
    table.0[STEPS][TAPS / 2] = 1.0;
    table
});

/// A trace that can be read between its samples. It is zero beyond its ends.
pub struct Interpolator {
    padded: Box<[f32; 2 * WINDOW]>,
    ns: usize,
    /// For each output, where its taps start in `padded` and in the table.
    starts: Vec<[i32; LANES]>,
    rows: Vec<[i32; LANES]>,
}

impl Default for Interpolator {
    fn default() -> Self {
        let padded = vec![0.0; 2 * WINDOW].try_into().expect("the length is the array's");
        Self { padded, ns: 0, starts: Vec::new(), rows: Vec::new() }
    }
}

impl Interpolator {
    /// Copies in the trace to read from.
    pub fn load(&mut self, samples: &[f32]) {
        self.ns = samples.len();
        self.padded[MARGIN..][..self.ns].copy_from_slice(samples);
        self.padded[MARGIN + self.ns..][..MARGIN].fill(0.0);
    }

    /// Sets `output[i]` to the trace's value at `positions[i]`, on an axis where sample `k` is at `origin + k`.
    pub fn read(&mut self, origin: f32, positions: &[f32], output: &mut [f32]) {
        dispatch!(Level::new(), simd => {
            self.locate(simd, origin, &positions[..output.len()]);
            self.convolve(simd, output);
        });
    }

    #[inline(always)]
    fn locate<S: Simd>(&mut self, simd: S, origin: f32, positions: &[f32]) {
        let groups = positions.len().div_ceil(LANES);
        self.starts.resize(groups, [0; LANES]);
        self.rows.resize(groups, [0; LANES]);
        let (whole, rest) = positions.as_chunks::<LANES>();
        let last = array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));

        // SU rounds each position after adding this shift, and that decides which step it falls on.
        let shift = TAPS as f32 - origin;
        let (low, high) = ((TAPS / 2 - 1) as f32, (self.ns + TAPS + TAPS / 2 - 1) as f32);
        for (group, (starts, rows)) in self.starts.iter_mut().zip(&mut self.rows).enumerate() {
            let shifted = f32x16::load_array_ref(simd, whole.get(group).unwrap_or(&last)) + shift;
            let shifted = shifted.max_precise(low).min(high);
            let sample: i32x16<S> = shifted.to_int();
            let step: i32x16<S> = ((shifted - sample.to_float::<f32x16<S>>()) * STEPS as f32 + 0.5).to_int();
            (sample - (TAPS / 2 - 1) as i32).store_array(starts);
            (step * TAPS as i32).store_array(rows);
        }
    }

    #[inline(always)]
    fn convolve<S: Simd>(&self, simd: S, output: &mut [f32]) {
        let (table, padded) = (TABLE.0.as_flattened(), &*self.padded);
        let (whole, rest) = output.as_chunks_mut::<LANES>();
        let mut last = [0.0; LANES];
        for (values, (starts, rows)) in
            whole.iter_mut().chain([&mut last]).zip(self.starts.iter().zip(&self.rows))
        {
            macro_rules! products {
                ($lane:expr) => {{
                    let (start, row) = (starts[$lane] as usize & 0x1_ffff, rows[$lane] as usize & 0x1ff8);
                    f32x8::from_slice(simd, &padded[start..][..TAPS])
                        * f32x8::from_slice(simd, &table[row..][..TAPS])
                }};
            }
            macro_rules! four {
                ($lane:expr) => {
                    add_pairs(
                        products!($lane).combine(products!($lane + 1)),
                        products!($lane + 2).combine(products!($lane + 3)),
                    )
                };
            }
            add_pairs(add_pairs(four!(0), four!(4)), add_pairs(four!(8), four!(12))).store_array(values);
        }
        let left = rest.len();
        rest.copy_from_slice(&last[..left]);
    }
}

/// The sums of neighbouring lanes, of `a` and then of `b`. Three rounds of it add up each output's taps.
#[inline(always)]
fn add_pairs<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
    a.unzip_low(b) + a.unzip_high(b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(samples: &[f32], positions: &[f32]) -> Vec<f32> {
        let (mut interpolator, mut output) = (Interpolator::default(), vec![9.0; positions.len()]);
        interpolator.load(samples);
        interpolator.read(0.0, positions, &mut output);
        output
    }

    #[test]
    fn whole_positions_give_the_samples_themselves() {
        let samples: Vec<f32> = (0..65_535).map(|index| (index as f32).sin()).collect();
        assert_eq!(read(&samples, &Vec::from_iter((0..65_535).map(|index| index as f32))), samples);
    }

    #[test]
    fn a_tone_below_six_tenths_of_nyquist_is_met_to_one_percent() {
        let tone = |position: f32| (0.55 * std::f32::consts::PI * position).cos();
        let samples: Vec<f32> = (0..100).map(|index| tone(index as f32)).collect();
        let positions: Vec<f32> = (0..203).map(|index| 10.0 + 0.37 * index as f32).collect();
        for (value, position) in read(&samples, &positions).into_iter().zip(positions) {
            assert!((value - tone(position)).abs() < 0.01, "at {position}");
        }
    }

    #[test]
    fn the_trace_is_zero_far_beyond_its_ends() {
        assert_eq!(read(&[1.0; 5], &[-1e30, -4.5, 8.5, 1e30, f32::NAN]), [0.0; 5]);
    }
}
