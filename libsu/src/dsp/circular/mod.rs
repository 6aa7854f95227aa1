//! Circular convolution with a real, even response.
//!
//! The result depends on the length, so a slow one cannot be padded to a quick one. Instead there are two methods.
//! In neither do two traces share a transform, or their roundings would mix.

mod folded;
mod paired;

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use folded::Folded;
use num_complex::Complex32;
use paired::Paired;
use rustfft::{Fft, FftDirection, FftPlanner};

/// A response, with the memory to apply it in.
pub trait Circular {
    /// Filters `samples`, as if zeros followed them up to the length of the transform.
    fn filter(&mut self, samples: &mut [f32]);
}

/// The quicker method for a response with these gains, at each frequency from zero to Nyquist's.
pub fn plan(gains: &[f64], planner: &mut FftPlanner<f32>) -> Box<dyn Circular> {
    // `rustfft` has no vectors for a factor of 13, nor for a length with few twos, and then takes twice as long.
    match 2 * (gains.len() - 1) {
        length if length.is_multiple_of(13) => Box::new(Folded::<6>::new(gains, planner)),
        length if length.is_multiple_of(7) && !length.is_multiple_of(8) => {
            Box::new(Folded::<3>::new(gains, planner))
        }
        _ => Box::new(Paired::new(gains, planner)),
    }
}

/// Complex transforms of one length, on floats in which real and imaginary parts alternate.
struct Transforms {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    scratch: Vec<Complex32>,
}

impl Transforms {
    fn new(length: usize, planner: &mut FftPlanner<f32>) -> Self {
        let (forward, inverse) = (planner.plan_fft_forward(length), planner.plan_fft_inverse(length));
        let scratch = forward.get_outofplace_scratch_len().max(inverse.get_outofplace_scratch_len());
        Self { forward, inverse, scratch: vec![Complex32::ZERO; scratch] }
    }

    /// Transforms each stretch of that length, and spoils `from`.
    fn run(&mut self, direction: FftDirection, from: &mut [f32], to: &mut [f32]) {
        let fft = if direction == FftDirection::Forward { &self.forward } else { &self.inverse };
        let to = cast_slice_mut(&mut to[..from.len()]);
        fft.process_outofplace_with_scratch(cast_slice_mut(from), to, &mut self.scratch);
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    #[test]
    fn either_method_gives_the_convolution() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [2, 6, 8, 22, 26, 56, 70, 96, 252, 364, 728, 1008, 1260] {
            let gains = Vec::from_iter((0..=length / 2).map(|_| random.f64()));
            let wave = |bin: usize, lag: usize| (TAU * (bin * lag) as f64 / length as f64).cos();
            let tap = |lag| (0..length).map(|bin| gains[bin.min(length - bin)] * wave(bin, lag)).sum::<f64>();
            let taps = Vec::from_iter((0..length).map(|lag| tap(lag) / length as f64));
            let mut circular = plan(&gains, &mut FftPlanner::new());

            // Nothing of one trace may stay behind for the next.
            circular.filter(&mut vec![f32::NAN; length]);
            let input = Vec::from_iter((0..length - length / 9).map(|_| random.f32() - 0.5));
            let mut output = input.clone();
            circular.filter(&mut output);
            for (at, &found) in output.iter().enumerate() {
                let terms = input.iter().enumerate().map(|(from, &x)| f64::from(x) * taps[at.abs_diff(from)]);
                assert!((terms.sum::<f64>() - f64::from(found)).abs() < 1e-6, "sample {at} of {length}");
            }
        }
    }
}
