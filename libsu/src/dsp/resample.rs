//! Reading a trace at given times.

use super::sinc::Interpolator;
use super::vectorised;
use crate::TimeAxis;

/// SU counts positions from this many samples before the trace, and rounds them there.
const ORIGIN: f32 = 8.0;

/// Reads traces at a list of times, by sinc interpolation.
#[derive(Default)]
pub struct Resampler {
    interpolator: Interpolator,
    positions: Vec<f32>,
}

impl Resampler {
    /// Sets the times to read at, in traces that lie on `axis`.
    #[inline(always)]
    pub fn aim(&mut self, axis: TimeAxis, count: usize, times: impl Iterator<Item = f32>) {
        let rate = 1.0 / axis.dt;
        let at_time_zero = ORIGIN - axis.start * rate;
        self.positions.resize(count, 0.0);
        vectorised(
            #[inline(always)]
            || {
                for (position, time) in self.positions.iter_mut().zip(times) {
                    *position = at_time_zero + time * rate;
                }
            },
        );
    }

    /// Copies in the trace to read from.
    pub fn load(&mut self, samples: &[f32]) {
        self.interpolator.load(samples);
    }

    /// Sets a sample for each of the times.
    pub fn read(&mut self, output: &mut [f32]) {
        self.interpolator.read(ORIGIN, &self.positions, output);
    }
}
